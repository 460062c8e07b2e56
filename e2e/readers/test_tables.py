"""Whole tables: partitions, pruning, evolved schemas, and tables that other tools began."""

import datetime as dt
import decimal
import math

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from sources import MILLIS, write_avro
from values import rows_of

AT = dt.datetime(2024, 5, 20, 10, tzinfo=dt.UTC)


def in_order(table):
    return sorted(rows_of(table), key=lambda row: row["seq"])


def column(table, name):
    return [row[name] for row in in_order(table)]


def test_readers_see_every_row_and_prune_by_partition(tmp_path, ingest, readers):
    rows = [(AT + dt.timedelta(hours=seq % 3), f"s{seq % 2}", seq) for seq in range(600)]
    for i in range(3):
        write_avro(tmp_path / f"in/{i}.avro", {"ts": MILLIS, "sensor": "string", "seq": "long"}, rows[i::3])
    (tmp_path / "in/dt=1").mkdir()
    (tmp_path / "in/dt=1/bad.avro").write_text("a dead letter must not disturb a reader")
    table, keys = tmp_path / "out", ("ts_hour", "sensor")
    ingest(tmp_path / "in", table, "--partition-by=ts_hour=hour(ts),sensor", status=3)
    for name, read in readers.items():
        got = read(table, keys=keys)
        assert column(got, "seq") == list(range(600)), name
        assert column(got, "sensor") == [sensor for _, sensor, _ in rows], name
        assert column(got, "ts") == [int(ts.timestamp()) * 10**9 for ts, _, _ in rows], name

    # A reader that opened a file outside the partition would now fail.
    wanted = next(table.glob("ts_hour=2024-05-20-10/sensor=s0/*.parquet"))
    for file in set(table.glob("**/*.parquet")) - {wanted}:
        file.write_text("not Parquet")
    expression = (ds.field("ts_hour") == "2024-05-20-10") & (ds.field("sensor") == "s0")
    for name, read in readers.items():
        options = {"keys": keys, "schema": pq.read_schema(wanted)}
        got = read(table, where="ts_hour = '2024-05-20-10' AND sensor = 's0'", expression=expression, **options)
        assert column(got, "seq") == list(range(0, 600, 6)), name
        with pytest.raises(Exception, match=r"(?i)parquet"):
            read(table, **options)


@pytest.mark.parametrize("encodings", ["auto", "classic"])
def test_each_encoding_is_read_and_pruned_by_its_bounds(encodings, tmp_path, ingest, readers):
    fields = {"seq": "long", "small": "int", "word": "string", "same": "string", "flag": "boolean", "x": ["null", "double"]}
    rows = [(seq, seq * 3 - 2**31, f"w{seq * 7 % 900}", "a", seq % 3 == 0, seq / 7 if seq % 5 else None) for seq in range(60_000)]
    write_avro(tmp_path / "in/a.avro", fields, rows)
    ingest(tmp_path / "in", tmp_path / "out", f"--encodings={encodings}", "--file-size=40KB")
    for name, read in readers.items():
        assert sorted(tuple(row.values()) for row in read(tmp_path / "out").to_pylist()) == rows, name
        expression = (ds.field("word") == "w899") & (ds.field("seq") >= 59_000)
        got = read(tmp_path / "out", where="word = 'w899' AND seq >= 59000", expression=expression)
        assert got["seq"].to_pylist() == [r[0] for r in rows[59_000:] if r[2] == "w899"], name


def test_folders_are_named_as_spark_names_them(tmp_path, ingest, readers, spark):
    values = ["a/b", "../..", "50% +x=y", "q?#[]{}^*:'\"\\", "tab\tnew\nline\x7f", "", None]
    write_avro(tmp_path / "in/a.avro", {"k": ["null", "string"], "seq": "long"}, zip(values, range(7), strict=True))
    ingest(tmp_path / "in", tmp_path / "out", "--partition-by=k")
    spark.createDataFrame(pa.table({"k": values, "seq": range(7)})).write.partitionBy("k").parquet(str(tmp_path / "spark"))
    assert {p.name for p in tmp_path.glob("out/k=*")} == {p.name for p in tmp_path.glob("spark/k=*")}
    for name in ("spark", "pyarrow", "duckdb"):
        assert column(readers[name](tmp_path / "out"), "k") == [*values[:5], None, None], name


def test_a_nan_is_not_pruned_away(tmp_path, ingest, readers):
    write_avro(tmp_path / "in/a.avro", {"x": "double"}, [(1.0,), (math.nan,), (2.0,)])
    ingest(tmp_path / "in", tmp_path / "out")
    for name in ("spark", "duckdb", "datafusion"):
        assert readers[name](tmp_path / "out", where="x > 100").num_rows == 1, name


@pytest.mark.parametrize("tool", ["spark", "spark-legacy", "pyarrow", "polars"])
def test_a_table_that_another_tool_began(tool, tmp_path, ingest, readers, spark):
    table = tmp_path / "out"
    begun = pa.table({
        "seq": pa.array([1], pa.int32()), "k": ["a"], "ts": pa.array([AT], pa.timestamp("us", "UTC")), "name": ["x"],
        "price": pa.array([decimal.Decimal("1.50")], pa.decimal128(7, 2)), "tags": [["t"]],
    })  # fmt: skip
    if tool == "pyarrow":
        pq.write_to_dataset(begun.set_column(3, "name", begun["name"].dictionary_encode()), table, partition_cols=["k"])
    elif tool == "polars":
        pl.from_arrow(begun).write_parquet(table, partition_by="k")
    else:
        spark.conf.set("spark.sql.parquet.writeLegacyFormat", tool == "spark-legacy")
        spark.createDataFrame(begun).write.partitionBy("k").parquet(str(table))
    price = {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1}
    types = {"k": "string", "name": "string", "price": price, "seq": "long", "tags": {"type": "array", "items": "string"}, "ts": MILLIS}
    write_avro(tmp_path / "in/a.avro", types, [("b", "y", decimal.Decimal("-2.5"), 2, ["u", "v"], AT.replace(year=1969))])

    def readable(read):
        try:
            return read(table, keys=() if tool == "polars" else ("k",)).num_rows == 1
        except pa.ArrowException:  # pyarrow cannot merge a key with the column of that name which Polars leaves in
            return False

    able = {name: read for name, read in readers.items() if readable(read)}
    assert len(able) >= 3
    ingest(tmp_path / "in", table)

    def stored(folder):
        schema = pq.ParquetFile(next(table.glob(f"{folder}/*.parquet"))).schema
        return [(c.physical_type, c.length, str(c.logical_type)) for c in map(schema.column, range(len(schema)))]

    assert stored("k=b") == stored("k=a")
    for name, read in able.items():
        got = read(table, keys=() if tool == "polars" else ("k",))
        assert column(got, "k") == ["a", "b"], name
        assert column(got, "name") == ["x", "y"], name
        assert column(got, "price") == ["1.50", "-2.50"], name
        assert column(got, "tags") == [["t"], ["u", "v"]], name
        assert column(got, "ts") == [int(t.timestamp()) * 10**9 for t in (AT, AT.replace(year=1969))], name
