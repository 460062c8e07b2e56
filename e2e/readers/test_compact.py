"""Compaction of tables that other tools wrote, judged by those tools."""

import bz2
import datetime as dt
import decimal
import gzip
import itertools
import json
import os
import random
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from values import rows_of

CORPUS = os.environ.get("MILLRACE_CORPUS")
PARTITIONS = [f"dt=20240520/hour={hour}" for hour in range(10, 14)]


def data_files(folder):
    return sorted(p for p in folder.iterdir() if p.is_file() and p.name[0] not in "._")


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def test_600_parquet_files_a_partition_become_one(tmp_path, compact, spark):
    for i in range(2400):
        folder = tmp_path / PARTITIONS[i // 600]
        folder.mkdir(parents=True, exist_ok=True)
        rows = [{"seq": i * 20 + k, "url": f"/p/{k % 7}", "tags": ["a", None][: k % 3], "amount": k / 8 or None} for k in range(20)]
        pq.write_table(pa.Table.from_pylist(rows), folder / f"part-{i % 10}-{i // 10}")

    def by_duckdb():
        return duckdb.sql(f"FROM read_parquet('{tmp_path}/dt=*/hour=*/*') ORDER BY seq").fetchall()

    def by_spark():
        return spark.read.parquet(str(tmp_path)).orderBy("seq").toArrow().to_pylist()

    before = by_duckdb(), by_spark()
    assert len(before[0]) == len(before[1]) == 48_000
    compact(tmp_path)
    assert (by_duckdb(), by_spark()) == before
    for partition in PARTITIONS:
        (merged,) = data_files(tmp_path / partition)
        footer = pq.read_metadata(merged)
        assert footer.num_row_groups == 1
        chunks = [footer.row_group(0).column(i) for i in range(4)]
        assert all(c.compression == "SNAPPY" and c.statistics.has_min_max for c in chunks)
        assert {e for c in chunks for e in c.encodings} <= {"PLAIN", "RLE", "RLE_DICTIONARY"}


def test_600_hive_text_files_a_partition_become_one(tmp_path, compact, spark):
    codecs = [("", bytes), ("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress)]
    for i in range(2400):
        ending, encode = codecs[i // 600]
        lines = [b"%d\x01%s\x01a\x02b" % (i * 5 + k, [b"\\N", "grüß".encode(), b"", b"caf\xe9"][k % 4]) for k in range(5)]
        newline = b"\r\n" if i // 600 == 1 else b"\n"
        put(tmp_path / PARTITIONS[i // 600] / f"{i:06d}_0{ending}", encode(newline.join(lines) + newline * (i % 2)))
    spark.sql(f"""CREATE EXTERNAL TABLE lines (seq BIGINT, word STRING, tags ARRAY<STRING>) PARTITIONED BY (dt STRING, hour INT)
        STORED AS TEXTFILE LOCATION '{tmp_path}'""")
    spark.sql("MSCK REPAIR TABLE lines")

    def by_spark():
        return spark.sql("SELECT seq, hex(word), tags, dt, hour FROM lines ORDER BY seq").collect()

    before = by_spark()
    assert len(before) == 12_000
    compact(tmp_path, "--format=text")
    assert by_spark() == before
    assert [[p.suffix for p in data_files(tmp_path / partition)] for partition in PARTITIONS] == [[ending] for ending, _ in codecs]


def stored(path):
    """The schema and the footer's keys, as pyarrow shows them."""
    footer = pq.read_metadata(path)
    return str(footer.schema).split("\n", 1)[1], [repr(footer.schema.column(i)) for i in range(footer.num_columns)], footer.metadata


def lasting_keys(path: Path) -> dict[bytes, object]:
    """The footer's keys, less the length of pandas' range index and the copy of that in the Arrow schema."""
    keys = dict(pq.read_metadata(path).metadata or {})
    if b"pandas" in keys:
        pandas = json.loads(keys[b"pandas"])
        pandas["index_columns"] = [level | {"stop": None} if isinstance(level, dict) else level for level in pandas["index_columns"]]
        keys[b"pandas"] = pandas
        keys[b"ARROW:schema"] = b"ARROW:schema" in keys
    return keys


def check_bounds(path):
    footer, table = pq.read_metadata(path), pq.ParquetFile(path).read()
    for i in range(footer.num_columns if footer.num_row_groups == 1 else 0):
        chunk = footer.row_group(0).column(i)
        if chunk.path_in_schema in table.column_names and chunk.is_stats_set and chunk.statistics.has_min_max:
            values = table[chunk.path_in_schema]
            if pa.types.is_float16(values.type) or pa.types.is_nested(values.type) or pa.types.is_temporal(values.type):
                continue
            bounds = pc.min_max(values).as_py()
            assert (chunk.statistics.min, chunk.statistics.max) == (bounds["min"], bounds["max"]), chunk.path_in_schema


@pytest.mark.skipif(not CORPUS, reason="MILLRACE_CORPUS is not set")
def test_each_public_file_is_merged_unchanged_or_left_with_a_reason(tmp_path, compact):
    files = sorted(Path(CORPUS, "parquet").rglob("*.parquet"))
    for path in files:
        for copy in range(3):
            put(tmp_path / f"file={path.stem}" / f"{copy}.parquet", path.read_bytes())
    result = json.loads(compact(tmp_path, "--json", status=3).stdout)
    reasons = {trouble["path"]: trouble["cause"] for trouble in result["leftAlone"]["named"]}
    merged = 0
    for path in files:
        left = data_files(tmp_path / f"file={path.stem}")
        if len(left) == 3:
            assert all(p.read_bytes() == path.read_bytes() and reasons[f"file={path.stem}/{p.name}"] for p in left)
            print(path.name, reasons[f"file={path.stem}/0.parquet"])
            continue
        (output,) = left
        assert stored(output)[:2] == stored(path)[:2], path.name
        assert lasting_keys(output) == lasting_keys(path), path.name
        got, want = (pq.ParquetFile(p, coerce_int96_timestamp_unit="us").read() for p in (output, path))
        assert got.schema.remove_metadata().equals(want.schema.remove_metadata(), check_metadata=True), path.name
        assert rows_of(got) == rows_of(want) * 3, path.name
        check_bounds(output)
        merged += 1
    print(merged, "of", len(files), "merged")
    assert merged >= 62


def test_sparks_old_forms_and_calendar_markers_are_kept(tmp_path, compact, spark):
    query = """SELECT id, DATE '1500-03-01' AS day, TIMESTAMP '1500-03-01 10:00:00.123456' AS ts, CAST(id / 4 AS DECIMAL(7, 2)) AS price,
        array(id, id + 1) AS items, map('k', named_struct('x', id)) AS pairs FROM range({}, {}, 1, 3)"""
    try:
        spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
        for i, mode in enumerate(["LEGACY", "CORRECTED"]):
            spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", mode)
            spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", mode)
            spark.sql(query.format(i * 30, i * 30 + 30)).write.parquet(str(tmp_path), "append")
    finally:
        for key in ("writeLegacyFormat", "datetimeRebaseModeInWrite", "int96RebaseModeInWrite"):
            spark.conf.unset(f"spark.sql.parquet.{key}")

    def look():
        table = spark.read.parquet(str(tmp_path))
        rows = table.selectExpr(*(f"CAST({c} AS STRING)" for c in table.columns)).collect()
        return sorted(rows), {repr((stored(p), pq.read_metadata(p).created_by)) for p in data_files(tmp_path)}

    before = look()
    assert len(before[1]) == 2
    compact(tmp_path)
    assert look() == before
    assert sorted(p.name for p in tmp_path.iterdir() if p not in data_files(tmp_path)) == ["._SUCCESS.crc", "_SUCCESS", "_millrace"]
    assert len(data_files(tmp_path)) == 2


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "lz4_raw"])
def test_sparks_codec_is_kept(codec, tmp_path, compact, spark):
    spark.sql("SELECT id, sha2(CAST(id % 50000 AS STRING), 256) AS hash FROM range(0, 90000, 1, 3)").write.parquet(
        str(tmp_path), "append", compression=codec
    )

    def look():
        codecs = duckdb.sql(f"SELECT DISTINCT compression FROM parquet_metadata('{tmp_path}/*.parquet')").fetchall()
        by_spark = spark.read.parquet(str(tmp_path)).orderBy("id").toArrow()
        return codecs, by_spark, ds.dataset(tmp_path).to_table().sort_by("id")

    before = look()
    compact(tmp_path)
    assert len(data_files(tmp_path)) == 1
    assert look() == before


def test_a_page_that_fails_sparks_checksum_is_left_alone(tmp_path, compact, spark):
    spark.sql("SELECT id * 1000003 AS id FROM range(0, 3000, 1, 3)").write.parquet(str(tmp_path), "append", compression="none")
    damaged = data_files(tmp_path)[1]
    data = bytearray(damaged.read_bytes())
    data[1000] ^= 1
    damaged.write_bytes(data)
    assert (
        f"left alone {damaged.name}: " + 'column "id": page 1 is damaged: it does not match its checksum'
        in compact(tmp_path, status=3).stderr
    )
    assert damaged.read_bytes() == data
    assert sorted(pq.read_metadata(p).num_rows for p in data_files(tmp_path)) == [1000, 2000]


def test_files_of_pandas_polars_and_duckdb_merge_whatever_their_length(tmp_path, compact):
    for tool in ("pandas", "polars", "duckdb", "ids"):
        (tmp_path / f"tool={tool}").mkdir()
    for i in range(1, 4):
        frame = pd.DataFrame({"n": range(i * 10, i * 11), "kind": pd.Categorical(["a"] * i)})
        frame["at"] = pd.Timestamp("2024-05-20 10:00", tz="Europe/Berlin")
        frame.to_parquet(tmp_path / f"tool=pandas/{i}.parquet")
        pl.from_pandas(frame).write_parquet(tmp_path / f"tool=polars/{i}.parquet")
        duckdb.sql(f"COPY (SELECT range AS n, uuid() AS id, INTERVAL 3 DAY AS d FROM range({i})) TO '{tmp_path}/tool=duckdb/{i}.parquet'")
        schema = pa.schema([pa.field("n", pa.int64(), metadata={"PARQUET:field_id": "7"})], {"job": "nightly", "batch": str(i)})
        pq.write_table(pa.table({"n": [i]}, schema), tmp_path / f"tool=ids/{i}.parquet")

    def look():
        return (
            pd.read_parquet(tmp_path / "tool=pandas"),
            pl.read_parquet(tmp_path / "tool=polars/*"),
            duckdb.sql(f"FROM '{tmp_path}/tool=duckdb/*.parquet'").fetchall(),
        )

    before = look()
    compact(tmp_path)
    after = look()
    assert [len(data_files(folder)) for folder in tmp_path.glob("tool=*")] == [1] * 4
    pd.testing.assert_frame_equal(after[0], before[0])
    assert after[1].equals(before[1]) and after[1].schema == before[1].schema and after[2] == before[2]
    schema, _, keys = stored(*data_files(tmp_path / "tool=ids"))
    assert "field_id=7" in schema and keys[b"job"] == b"nightly" and b"batch" not in keys


def test_ordered_categories_are_left_alone(tmp_path, compact):
    for i in range(2):
        pd.DataFrame({"size": pd.Categorical(["L", "S"], ["S", "M", "L"], ordered=True)}).to_parquet(tmp_path / f"{i}.parquet")
    assert 'the column "size" has ordered categories' in compact(tmp_path, status=3).stderr
    assert len(data_files(tmp_path)) == 2


def test_readers_that_prune_still_find_nan(tmp_path, compact, readers):
    for i, values in enumerate([[1.0, 2.0] * 50, [float("nan"), 2.0] * 50]):
        pq.write_table(pa.table({"x": values}), tmp_path / f"{i}.parquet")
    compact(tmp_path)
    for name in ("duckdb", "datafusion", "spark"):
        assert readers[name](tmp_path, where="x > 5").num_rows == 50, name


def test_times_and_counters_in_zstandard_are_read_by_all(tmp_path, compact, readers):
    steps = random.Random(1).choices([0, 1, 1, 2, 3, 300, 4000, 2**33], [1, 30, 30, 20, 10, 5, 3, 0.01], k=300_000)
    numbers = list(itertools.accumulate(steps))
    for i in range(3):
        seqs = range(i * 100_000, (i + 1) * 100_000)
        pq.write_table(pa.table({"seq": seqs, "n": [numbers[s] if s % 50 else None for s in seqs]}), tmp_path / f"{i}.parquet")
    before = pq.read_table(tmp_path).sort_by("seq").to_pydict()
    compact(tmp_path, "--compression=zstd")
    for name, read in readers.items():
        assert read(tmp_path).sort_by("seq").to_pydict() == before, name
    assert pl.read_parquet(data_files(tmp_path)).sort("seq").to_dict(as_series=False) == before


SORTABLE = {
    "bool": pa.array([True, None, False]),
    "int": pa.array([5, -(2**31), None, -1, 256], pa.int32()),
    "unsigned": pa.array([2**63 + 1, 0, None, 7], pa.uint64()),
    "double": pa.array([1.5, float("nan"), -2.5, None, float("-inf"), -0.5, float("inf"), 0.0, -0.0]),
    "text": pa.array(["b", "", "a\0", "a", None, "é", "a\0b", "a\1"]),
    "decimal": pa.array([decimal.Decimal(d) for d in ("-2.57", "-2.56", "-0.01", "0", "2.56", "1e20")] + [None], pa.decimal128(30, 2)),
    "int96": pa.array([dt.datetime(2024, 5, 20, 1), dt.datetime(1960, 1, 1, 23), None, dt.datetime(2024, 5, 19, 23)]),
}


@pytest.mark.parametrize("direction", ["asc", "desc"])
def test_sorting_agrees_with_duckdb(direction, tmp_path, compact):
    for name, values in SORTABLE.items():
        (tmp_path / f"type={name}").mkdir()
        for i in range(3):
            n = len(values)
            table = pa.table({"key": values, "seq": range(i * n, i * n + n), "list": [[k] * k for k in range(n)]})
            pq.write_table(table, tmp_path / f"type={name}/{i}.parquet", use_deprecated_int96_timestamps=True)
    query = "SELECT seq, list FROM '{}/type={}/*.parquet' {}"
    want = {name: duckdb.sql(query.format(tmp_path, name, f"ORDER BY key {direction} NULLS LAST, seq")).fetchall() for name in SORTABLE}
    compact(tmp_path, "--sort-by", f"KEY {direction}")
    assert {name: duckdb.sql(query.format(tmp_path, name, "")).fetchall() for name in SORTABLE} == want


def test_sparks_bucketed_and_streamed_tables_are_refused(tmp_path, compact, spark):
    rows = spark.range(0, 100, 1, 3)
    rows.write.bucketBy(2, "id").option("path", str(tmp_path / "bucketed")).saveAsTable("bucketed")
    rows.write.parquet(str(tmp_path / "source"))
    stream = spark.readStream.schema(rows.schema).parquet(str(tmp_path / "source")).writeStream.trigger(availableNow=True)
    stream.start(str(tmp_path / "streamed"), "parquet", checkpointLocation=str(tmp_path / "checkpoint")).awaitTermination()
    shutil.rmtree(tmp_path / "checkpoint")
    before = sorted(tmp_path.rglob("*"))
    assert "a bucketed Spark table" in compact(tmp_path / "bucketed", status=2).stderr
    assert "the output of a Spark stream" in compact(tmp_path / "streamed", status=2).stderr
    assert sorted(tmp_path.rglob("*")) == before
