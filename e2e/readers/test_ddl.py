"""What `millrace ddl` prints, run by the tools that it is for."""

import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sources import MILLIS, logical, write_avro


def read_all(described, spark):
    """Runs each reader's lines, and returns its rows."""
    lines = {reader["name"]: reader["lines"] for reader in described["readers"]}
    tables = {"duckdb": duckdb.sql(lines.pop("duckdb")).to_arrow_table()}
    for name, fetch in {"spark": "toArrow", "datafusion": "to_arrow_table", "pyarrow": "to_table"}.items():
        scope = {"spark": spark}
        exec(lines.pop(name), scope)  # noqa: S102
        tables[name] = getattr(scope["table"], fetch)()
    assert not lines
    return tables


def create(spark, printed):
    for statement in printed.split(";\n")[:-1]:
        spark.sql(statement)


def test_an_evolved_and_compacted_table(tmp_path, ingest, compact, millrace, spark):
    source, table = tmp_path / "in", tmp_path / "evolved"
    point = {"type": "record", "name": "Point", "fields": [{"name": "x", "type": "int"}]}
    types = {
        "seq": "int",
        "ts": MILLIS,
        "shard": "int",
        "select": "string",
        "price": logical("bytes", "decimal", precision=20, scale=2),
        "day": logical("int", "date"),
        "clock": logical("int", "time-millis"),
        "local": logical("long", "local-timestamp-micros"),
        "nothing": "null",
        "points": {"type": "map", "values": {"type": "array", "items": point}},
        "raw": "bytes",
    }

    def row(seq):
        return [seq, 1716195600000, 7, "a", b"\x01", 1, 5, 6, None, {"k": [{"x": 1}]}, b"\0"]

    for i in range(2):
        write_avro(source / f"{i}.avro", types, [row(i)])
    ingest(source, table, "--partition-by=dt=format(ts, yyyyMMdd),hour=format(ts, HH),shard")
    write_avro(source / "2.avro", types | {"seq": "long", "added": "double"}, [[*row(2**40), 0.5]])
    ingest(source, table, "--widen")
    compact(table)
    assert len(list(table.glob("dt=*/*/*/*"))) == 2

    spark.sql("CREATE DATABASE lake")
    create(spark, millrace("ddl", "evolved", "--as=lake.evolved").stdout)
    tables = read_all(json.loads(millrace("ddl", table, "--json").stdout), spark)
    tables["hive"] = spark.sql("SELECT * FROM lake.evolved WHERE hour = '09' AND shard = 7").toArrow()
    for name, got in tables.items():
        assert sorted(got.column_names) == sorted({*types, "added", "dt", "hour"} - {"nothing"}), name
        rows = sorted(got.select(["seq", "added", "select", "dt", "hour", "shard"]).to_pylist(), key=lambda r: r["seq"])
        assert [list(r.values()) for r in rows] == [[s, a, "a", "20240520", "09", 7] for s, a in [(0, None), (1, None), (2**40, 0.5)]], name


@pytest.mark.parametrize("folder", ["", "dt=1/"])
def test_a_foreign_table_with_odd_names_and_no_endings(folder, tmp_path, millrace, compact, spark):
    table = tmp_path / ("it's a; table" + " ${x}" * bool(folder))  # Spark takes braces for a pattern if there are no partitions
    (table / folder).mkdir(parents=True)
    (table / folder / ".part-0-3.inprogress.1").write_bytes(b"PAR1")
    for i in range(3):
        columns = {"seq": pa.array([i], pa.int16()), "a `b` 'c\"": ["x"]} | ({"late": [True]} if i == 2 else {})
        pq.write_table(pa.table(columns), table / folder / f"part-0-{i}")
    compact(table)
    name = "odd" + folder[:2]
    create(spark, millrace("ddl", table, "--as", name).stdout)
    tables = read_all(json.loads(millrace("ddl", table, "--json").stdout), spark) | {"hive": spark.table(name).toArrow()}
    for reader, got in tables.items():
        rows = sorted(got.select(["seq", "a `b` 'c\"", "late"]).to_pylist(), key=lambda r: r["seq"])
        assert [list(r.values()) for r in rows] == [[0, "x", None], [1, "x", None], [2, "x", True]], reader


def test_partitions_of_a_key_with_capitals_are_added_one_by_one(tmp_path, ingest, millrace, spark):
    source, table = tmp_path / "in", tmp_path / "capitals"
    kinds = ["a b", "it's/100%", "ü", None]
    write_avro(source / "a.avro", {"seq": "int", "eventType": "string"}, [[i, kind or ""] for i, kind in enumerate(kinds)])
    ingest(source, table, "--partition-by=eventType")
    printed = millrace("ddl", table).stdout
    assert "MSCK" not in printed
    create(spark, printed)
    assert [row[0] for row in spark.sql("SELECT eventType FROM capitals ORDER BY seq").collect()] == kinds
