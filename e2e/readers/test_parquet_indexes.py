"""Bloom filters and page indexes of merged files. If one is wrong, a reader that trusts it drops rows in silence."""

import datetime as dt
import decimal
import re
from pathlib import Path

import datafusion
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROWS = 90_000
LONG = "é" * 100  # past the length at which a page's bounds are cut


def rows_between(start: int, stop: int) -> pa.Table:
    seq = range(start, stop)
    return pa.table(
        {
            "seq": seq,
            "even": pa.array([2 * (n * 7919 % ROWS) for n in seq], pa.int32()),
            "falling": [-n for n in seq],
            "unsigned": pa.array([2**31 - ROWS // 2 + n for n in seq], pa.uint32()),
            "real": [float("nan") if n == 70_001 else (n - 30_000) / 4 for n in seq],
            "word": [f"w{n // 900:03d}" for n in seq],
            "spills": [f"{max(n, 25_000):060d}" for n in seq],  # it starts in a dictionary and outgrows it
            "long": [f"{n // 30_000}{LONG}{n}" for n in seq],
            "sparse": pa.array([n if n > 50_000 and n % 3 else None for n in seq], pa.int64()),
            "price": pa.array([decimal.Decimal(n - 45_000) / 100 for n in seq], pa.decimal128(20, 2)),
            "day": [dt.date(1969, 1, 1) + dt.timedelta(n // 100) for n in seq],
            "flag": [n > 61_000 for n in seq],
            "items": [None if n % 5 == 0 else [n] * (n % 3) for n in seq],
        }
    )


BLOOMS = ["even", "unsigned", "real", "word", "spills", "long", "sparse", "price", "day"]
EDGES = [0, 19_999, 20_000, 59_999, 60_001, ROWS - 1]  # of pages and of inputs
PREDICATES = [
    *(f"seq = {n}" for n in EDGES),
    *(f"even = {2 * n}" for n in EDGES[:3]),
    *(f"spills = '{n:060d}'" for n in (25_000, 25_001, ROWS - 1)),
    *(f"long = '{n // 30_000}{LONG}{n}'" for n in (9, 59_999, ROWS - 1)),
    "falling BETWEEN -40010 AND -39990",
    f"unsigned = {2**31 + 30_000}",
    f"unsigned BETWEEN {2**31 - 5} AND {2**31 + 5}",
    "real = 0",
    "real > 14999",
    "word = 'w022'",
    "word >= 'w099'",
    "sparse = 50002",
    "sparse IS NULL AND seq > 89990",
    "sparse IS NULL AND seq < 10",
    "price = -0.01",
    "price < -449.9",
    "day = DATE '1970-01-01'",
    "flag AND seq < 61010",
    "NOT flag AND seq > 60990",
]


@pytest.fixture(scope="module", params=[[], ["--memory=64MB", "--compression=none"]], ids=["one row group", "little memory"])
def merged(request, tmp_path_factory, compact):
    table = tmp_path_factory.mktemp("indexed")
    for start in range(0, ROWS, 30_000):
        blooms = {name: {"ndv": 30_000} for name in BLOOMS}
        pq.write_table(
            rows_between(start, start + 30_000), table / f"{start:05d}.parquet", write_page_index=True, bloom_filter_options=blooms
        )
    compact(table, *request.param)
    (path,) = table.glob("*.parquet")
    return path


def test_readers_that_skip_by_the_indexes_find_every_row(merged, readers):
    duck = duckdb.connect()
    duck.from_arrow(rows_between(0, ROWS)).create("source")
    for where in PREDICATES:
        want = duck.sql(f"SELECT seq, items, long FROM source WHERE {where} ORDER BY seq").to_arrow_table().to_pylist()
        assert want, where
        for name in ("duckdb", "datafusion", "spark"):
            got = readers[name](merged.parent, where=where).select(["seq", "items", "long"])
            assert sorted(got.to_pylist(), key=lambda row: row["seq"]) == want, (name, where)


def test_the_same_columns_have_filters_and_all_have_a_page_index(merged):
    filtered = duckdb.sql(f"SELECT DISTINCT path_in_schema FROM parquet_metadata('{merged}') WHERE bloom_filter_length > 0").fetchall()
    assert {name for (name,) in filtered} == set(BLOOMS)
    footer = pq.read_metadata(merged)
    chunks = [footer.row_group(g).column(i) for g in range(footer.num_row_groups) for i in range(footer.num_columns)]
    assert all(chunk.has_offset_index for chunk in chunks)
    assert [chunk.path_in_schema for chunk in chunks if not chunk.has_column_index] == ["real"]  # the one with the NaN


def is_excluded(path: Path, column: str, value: object) -> bool:
    query = "SELECT bool_and(bloom_filter_excludes) FROM parquet_bloom_probe(?, ?, ?)"
    return duckdb.execute(query, [str(path), column, value]).fetchall()[0][0]


def test_the_filters_exclude_only_what_is_absent(merged):
    assert not any(is_excluded(merged, "even", 2 * n) for n in range(0, ROWS, 450))
    assert sum(is_excluded(merged, "even", 2 * n + 1) for n in range(0, ROWS, 450)) >= 180
    assert not any(is_excluded(merged, "word", f"w{n:03d}") for n in range(100))
    assert sum(is_excluded(merged, "word", f"x{n:03d}") for n in range(100)) >= 85


def left_after_pruning(path: Path, where: str, metric: str) -> str:
    """What DataFusion still has to read after one step of pruning, as its plan prints it."""
    context = datafusion.SessionContext(datafusion.SessionConfig().with_target_partitions(1))
    context.register_parquet("t", str(path))
    plan = str(context.sql(f"EXPLAIN ANALYZE SELECT * FROM t WHERE {where}").to_pydict())
    return re.search(rf"{metric}=[^,]* total → ([^,]*?) matched", plan)[1]


def test_datafusion_does_skip_by_them(merged):
    assert left_after_pruning(merged, "even = 1001", "row_groups_pruned_bloom_filter") == "0"
    rows = left_after_pruning(merged, "seq = 5", "page_index_rows_pruned")
    assert 0 < float(rows.removesuffix(" K")) <= 20 and rows.endswith(" K")


def test_sparks_own_filters_and_page_index_are_kept(tmp_path, compact, spark):
    rows = spark.sql("SELECT id, sha2(CAST(id AS STRING), 256) AS hash FROM range(0, 60000, 1, 3)")
    rows.write.option("parquet.bloom.filter.enabled#hash", "true").parquet(str(tmp_path), "append")
    wanted = rows.where("id % 9999 = 0").orderBy("id").collect()
    compact(tmp_path)
    (path,) = tmp_path.glob("*.parquet")
    assert pq.read_metadata(path).row_group(0).column(0).has_column_index
    assert sum(is_excluded(path, "hash", f"absent-{n}") for n in range(20)) >= 15
    for row in wanted:
        assert spark.read.parquet(str(path)).where(f"hash = '{row.hash}' AND id = {row.id}").collect() == [row]
