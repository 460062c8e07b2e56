"""Parquet as a source: the files of many writers must load with the values that pyarrow reads from them."""

import datetime as dt
import decimal
import os
import shutil
import uuid
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from values import rows_of

CORPUS = os.environ.get("MILLRACE_CORPUS")

# The public files that are refused, each with a part of the reason. All others must load.
REFUSED = {}

# pyarrow does not undo the overflow in Spark's writer, and misreads this file's last value, of the year 290,000.
INT96_FROM_SPARK = [1704141296123456, 1704070800000000, 253402225200000000, 1735599600000000, None, 9089380393200000000]


@pytest.fixture
def load(ingest):
    def run(source, *flags, status=0):
        table = source.with_name(f"{source.name}-table")
        done = ingest(source, table, "--format=parquet", *flags, status=status)
        return table, done.stdout + done.stderr

    return run


@pytest.fixture
def source(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def read_source(path):
    if path.name == "int96_from_spark.parquet":
        return pa.table({"a": pa.array(INT96_FROM_SPARK, pa.timestamp("us"))})
    return pq.read_table(path, coerce_int96_timestamp_unit="us")


def that_share_a_table(paths):
    """Groups files whose columns do not clash, so that a few runs of the command load them all."""
    groups = []
    for path in paths:
        columns = {field.name.lower(): (field.name, field.type) for field in read_source(path).schema}
        for known, members in groups:
            if all(known.get(name, column) == column for name, column in columns.items()):
                known.update(columns)
                members.append(path)
                break
        else:
            groups.append((columns, [path]))
    return [members for _, members in groups]


def check_files(load, folder, paths):
    """Loads some files into one table, and compares the rows that came from each."""
    folder.mkdir()
    for path in paths:
        shutil.copy(path, folder)
    table, _ = load(folder, "--source-column=_from")
    parts = [pq.read_table(part) for part in sorted(table.glob("*.parquet"))]
    for path in paths:
        want = read_source(path)
        own = [part.filter(pc.field("_from") == path.name) for part in parts]
        got = [rows.select(want.column_names) for rows in own if rows.num_rows]
        assert sum(rows.num_rows for rows in got) == want.num_rows, path.name
        if got:
            want = want.cast(got[0].schema)  # which fails if a value would change
            assert pa.concat_tables(got).equals(want) or rows_of(pa.concat_tables(got)) == rows_of(want), path.name


@pytest.mark.skipif(not CORPUS, reason="MILLRACE_CORPUS names no folder of public test files")
def test_public_files(tmp_path, source, load):
    paths = sorted(Path(CORPUS).glob("parquet/**/*.parquet"))
    assert paths
    for i, group in enumerate(that_share_a_table(path for path in paths if path.name not in REFUSED)):
        check_files(load, tmp_path / str(i), group)
    for path in paths:
        if path.name in REFUSED:
            shutil.copy(path, source)
            assert REFUSED[path.name] in load(source, status=3)[1]


def test_what_pandas_polars_and_duckdb_write(tmp_path, load):
    count = 150_000
    frame = pl.select(n=pl.int_range(count)).with_columns(
        text=pl.when(pl.col("n") % 7 > 0).then(pl.format("é{}", pl.col("n") % 5000)),
        items=pl.int_ranges(pl.col("n") % 4),
        pair=pl.when(pl.col("n") % 3 > 0).then(pl.struct(a=pl.col("n") / 4, b=pl.col("n") % 2 == 0)),
        at=pl.col("n").cast(pl.Datetime("us", "UTC")),
        price=(pl.col("n") - 500).cast(pl.Decimal(20, 2)),
    )
    rows = frame.to_arrow()
    frame.write_parquet(tmp_path / "polars.parquet", row_group_size=count)
    rows.to_pandas(types_mapper=pd.ArrowDtype).to_parquet(tmp_path / "pandas.parquet", compression="brotli")
    for version in ("v1", "v2"):
        duckdb.from_arrow(rows).query("t", f"COPY t TO '{tmp_path}/duckdb-{version}.parquet' (PARQUET_VERSION {version})")
    pq.write_table(rows.slice(0, 0), tmp_path / "no-rows.parquet")
    pq.write_table(pa.table({}), tmp_path / "no-columns.parquet")
    check_files(load, tmp_path / "in", sorted(tmp_path.glob("*.parquet")))


AT = dt.datetime(2024, 5, 20, 10, 0, 0, 123456, dt.UTC)
WIDE = "-" + "9" * 55 + ".00001"

# A source's column, and what a table has for it.
TYPES = {
    "i8": (pa.scalar(-128, pa.int8()), pa.scalar(-128, pa.int32())),
    "u32": (pa.scalar(2**32 - 1, pa.uint32()), pa.scalar(2**32 - 1)),
    "u64": (pa.scalar(2**64 - 1, pa.uint64()), pa.scalar(decimal.Decimal(2**64 - 1), pa.decimal128(20))),
    "half": (pa.scalar(1.5).cast(pa.float16()), pa.scalar(1.5, pa.float32())),
    "wide": (pa.scalar(decimal.Decimal(WIDE), pa.decimal256(60, 5)), pa.scalar(WIDE)),
    "id": (pa.scalar(uuid.UUID(int=1).bytes, pa.uuid()), pa.scalar(str(uuid.UUID(int=1)))),
    "time": (pa.scalar(5, pa.time64("ns")), pa.scalar(5)),
    "nanos": (pa.scalar(1, pa.timestamp("ns")), pa.scalar(1)),
    "zoned": (pa.scalar(AT, pa.timestamp("us", "Asia/Tokyo")), pa.scalar(AT)),
    "span": (pa.scalar(5, pa.duration("ms")), pa.scalar(5)),
    "fixed": (pa.scalar(b"ab", pa.binary(2)), pa.scalar(b"ab")),
}


def test_a_new_table_has_the_types_that_all_readers_take(source, load, readers):
    pq.write_table(pa.table({name: pa.repeat(given, 1) for name, (given, _) in TYPES.items()}), source / "a.parquet")
    table, said = load(source)
    want = pa.table({name: pa.repeat(stored, 1) for name, (_, stored) in TYPES.items()})
    assert readers["pyarrow"](table).equals(want)
    for name, read in readers.items():
        assert rows_of(read(table)) == rows_of(want), name
    assert 'column "wide": decimals of over 38 digits' in said
    assert 'column "span": a duration is read as BIGINT, in the unit ms' in said


def test_types_gives_the_ways_out_that_messages_name(source, load):
    columns = {
        "u64": pa.array([5], pa.uint64()),
        "nanos": pa.array([AT], pa.timestamp("ns", "UTC")),
        "local": pa.array([1000], pa.timestamp("ns")),
        "wide": pa.array([decimal.Decimal("1.5")], pa.decimal256(60, 5)),
        "text": pa.array([b"a"]),
        "broken": pa.array([b"\xff"]).view(pa.string()),
    }
    pq.write_table(pa.table(columns), source / "a.parquet")
    table, _ = load(source, "--types=u64 BIGINT, nanos TIMESTAMP, local TIMESTAMP_NTZ, wide DECIMAL(5,1), text STRING, broken BINARY")
    local = dt.datetime.fromisoformat("1970-01-01 00:00:00.000001")
    assert pq.read_table(table).to_pylist() == [
        {"u64": 5, "nanos": AT, "local": local, "wide": decimal.Decimal("1.5"), "text": "a", "broken": b"\xff"}
    ]


@pytest.mark.parametrize("mode", ["CORRECTED", "LEGACY"])
def test_a_folder_of_spark_loads_as_spark_reads_it(mode, tmp_path, load, spark):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    session.conf.set("spark.sql.parquet.writeLegacyFormat", mode == "LEGACY")
    for kind in ("datetime", "int96"):
        session.conf.set(f"spark.sql.parquet.{kind}RebaseModeInWrite", mode)
    session.sql(
        """SELECT date(t) AS d, timestamp(t) AS at, array(named_struct('t', t), NULL) AS items, map(t, 1.5) AS prices
        FROM VALUES ('0001-01-01'), ('1500-03-01 12:00:00'), ('1850-06-01'), ('2024-05-20 10:00:00.123456'), ('9999-12-31') AS v(t)"""
    ).write.parquet(str(tmp_path / "in"))
    assert (tmp_path / "in/_SUCCESS").exists()
    assert list(tmp_path.glob("in/.*.crc"))

    table, said = load(tmp_path / "in")  # whose status would be 3 if it took either for data
    want = session.read.parquet(str(tmp_path / "in"))
    got = session.read.parquet(str(table))
    assert got.toJSON().collect() == want.toJSON().collect()
    assert ("legacy calendar" in said) == (mode == "LEGACY")
