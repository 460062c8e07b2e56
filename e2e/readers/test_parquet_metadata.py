"""What a Parquet footer says of its rows stays true in a merged file, as the tools that write and read it judge."""

import json
import struct
from collections.abc import Callable
from pathlib import Path

import datafusion
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet_files(table: Path) -> list[Path]:
    return sorted(table.rglob("*.parquet"))


def names(prefix: object, count: int) -> list[str]:
    return [f"{prefix}-{k}" for k in range(count)]


@pytest.fixture
def read_with_all(readers):
    """Each reader's rows in the order of the column seq, and its schema."""

    def read(table: Path) -> dict[str, tuple[list[dict], str]]:
        tables = {name: reader(table) for name, reader in readers.items()}
        tables["polars"] = pl.read_parquet(parquet_files(table)).to_arrow()
        tables["pandas"] = pa.Table.from_pandas(pd.read_parquet(table), preserve_index=False)
        return {name: (sorted(rows.to_pylist(), key=lambda row: row["seq"]), str(rows.schema.types)) for name, rows in tables.items()}

    return read


def write_with_pandas(path: Path, seq: range, values: list[str | None]) -> None:
    pd.DataFrame({"seq": seq, "c": pd.Categorical(values)}).to_parquet(path)


def write_with_pyarrow(path: Path, seq: range, values: list[str | None]) -> None:
    pq.write_table(pa.table({"seq": seq, "c": pa.array(values, pa.dictionary(pa.int8(), pa.string()))}), path, row_group_size=100)


def write_with_polars(path: Path, seq: range, values: list[str | None]) -> None:
    pl.DataFrame({"seq": seq, "c": pl.Series(values, dtype=pl.Categorical)}).write_parquet(path)


def write_parts(table: Path, write: Callable[[Path, range, list[str | None]], None], parts: list[list[str | None]]) -> None:
    start = 0
    for i, values in enumerate(parts):
        write(table / f"{i:03d}.parquet", range(start, start + len(values)), values)
        start += len(values)


def groups_by_datafusion(path: Path) -> int:
    context = datafusion.SessionContext()
    context.register_parquet("t", str(path))
    return context.sql("SELECT c, count(*) FROM t WHERE c IS NOT NULL GROUP BY c").to_arrow_table().num_rows


@pytest.mark.parametrize("flags", [[], ["--sort-by=c desc"]], ids=["unsorted", "sorted"])
@pytest.mark.parametrize(
    ("write", "status", "categories"),
    [(write_with_pandas, 3, [70, 127, 127]), (write_with_pyarrow, 3, [70, 127, 127]), (write_with_polars, 0, [324])],
)
def test_files_merge_only_as_far_as_their_index_can_number_their_categories(
    write, status, categories, flags, tmp_path, compact, read_with_all
):
    write_parts(tmp_path, write, [[*names(i, count), None] * 3 for i, count in enumerate([70, 70, 57, 1, 126])])
    before = read_with_all(tmp_path)
    messages = compact(tmp_path, *flags, status=status).stderr
    assert ('the column "c" more than the 127 categories' in messages) == (status == 3)
    assert read_with_all(tmp_path) == before
    assert sorted(groups_by_datafusion(path) for path in parquet_files(tmp_path)) == categories


def test_an_int16_has_its_limit_too(tmp_path, compact, read_with_all):
    write_parts(tmp_path, write_with_pandas, [names(i, 12_000) for i in range(3)])
    before = read_with_all(tmp_path)
    assert "more than the 32767 categories" in compact(tmp_path, status=3).stderr
    assert len(parquet_files(tmp_path)) == 2
    assert read_with_all(tmp_path) == before


def test_more_categories_than_memory_holds_keep_their_values(tmp_path, compact):
    write_parts(tmp_path, write_with_polars, [names(str(i) * 40, 40_000) * 2 for i in range(4)])
    before = pl.read_parquet(parquet_files(tmp_path))
    compact(tmp_path, "--memory=64MB")
    (merged,) = parquet_files(tmp_path)
    assert pl.read_parquet(merged).equals(before)
    assert list(pd.read_parquet(merged)["c"]) == before["c"].to_list()
    assert groups_by_datafusion(merged) == 160_000


def test_each_row_groups_categories_start_as_those_of_the_one_before(tmp_path, compact):
    for i in range(4):
        frame = pd.DataFrame({"c": pd.Categorical(names(i, 20) * 500), "wide": names("x" * 1000, 10_000)})
        frame.to_parquet(tmp_path / f"{i}.parquet")
    before = pd.read_parquet(tmp_path)
    compact(tmp_path, "--memory=64MB", "--compression=none")
    (merged,) = parquet_files(tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(merged), before)
    file = pq.ParquetFile(merged)
    assert file.num_row_groups > 1
    for group in range(file.num_row_groups):
        found = file.read_row_group(group, ["c"])["c"].chunk(0).dictionary.to_pylist()
        assert found == list(before["c"].cat.categories[: len(found)])


def test_indexes_of_different_widths_merge_into_the_widest(tmp_path, compact, read_with_all):
    parts = [names("a", 5), names("b", 300), names("c", 100)]
    write_parts(tmp_path, write_with_pandas, parts)
    compact(tmp_path)
    (merged,) = parquet_files(tmp_path)
    assert pq.read_schema(merged).field("c").type.index_type == pa.int16()
    for name, (rows, _) in read_with_all(tmp_path).items():
        assert [row["c"] for row in rows] == [value for part in parts for value in part], name


CATEGORY = pa.dictionary(pa.int8(), pa.string())
NESTED = {
    "list": (pa.list_(CATEGORY), lambda value: [value, value]),
    "struct": (pa.struct({"n": pa.int32(), "inner": CATEGORY}), lambda value: {"n": 1, "inner": value}),
    "map": (pa.map_(pa.string(), CATEGORY), lambda value: [("key", value)]),
}


@pytest.mark.parametrize("shape", NESTED)
def test_nested_categories_merge_only_as_far_as_their_index_goes(shape, tmp_path, compact, readers):
    kind, wrap = NESTED[shape]

    def write(path, seq, values):
        pq.write_table(pa.table({"seq": seq, "c": pa.array([wrap(value) for value in values], kind)}), path)

    def look():
        rows = {name: read(tmp_path).to_pylist() for name, read in readers.items()}
        rows["polars"] = pl.read_parquet(parquet_files(tmp_path)).to_dicts()
        return {name: sorted(found, key=lambda row: row["seq"]) for name, found in rows.items()}

    write_parts(tmp_path, write, [names(i, 60) for i in range(4)])
    before = look()
    assert 'the column "c" more than the 127 categories' in compact(tmp_path, status=3).stderr
    assert [pq.read_metadata(path).num_rows for path in parquet_files(tmp_path)] == [120, 120]
    assert look() == before


@pytest.mark.parametrize("flags", [[], ["--sort-by=seq"]], ids=["unsorted", "sorted"])
def test_categories_keep_their_order_even_if_unused(flags, tmp_path, compact, readers):
    categories = ["small", "unused", "medium", "large", "a-unused"]

    def write(path, seq, values):
        pd.DataFrame({"seq": seq, "c": pd.Categorical(values, categories)}).to_parquet(path)

    write_parts(tmp_path, write, [[None, None], ["large", "small"], ["medium", None]])
    before = pd.read_parquet(tmp_path)
    compact(tmp_path, *flags)
    (merged,) = parquet_files(tmp_path)
    pd.testing.assert_frame_equal(pd.read_parquet(merged), before)
    assert list(before["c"].cat.categories) == categories
    statistics = pq.read_metadata(merged).row_group(0).column(1).statistics
    assert (statistics.min, statistics.max) == ("large", "small")


def test_polars_enums_keep_their_order_for_pandas_too(tmp_path, compact):
    size = pl.Enum(["S", "M", "L", "XL"])

    def write(path, seq, values):
        frame = pl.DataFrame({"seq": seq, "c": pl.Series(values, dtype=size)})
        frame.with_columns(nested=pl.concat_list("c")).write_parquet(path)

    write_parts(tmp_path, write, [["L", "S"], ["M", None]])
    by_polars = pl.read_parquet(parquet_files(tmp_path))
    by_pandas = pd.read_parquet(tmp_path, columns=["c"])
    compact(tmp_path)
    (merged,) = parquet_files(tmp_path)
    assert pl.read_parquet(merged).equals(by_polars)
    assert pl.read_parquet(merged).schema == by_polars.schema
    pd.testing.assert_frame_equal(pd.read_parquet(merged, columns=["c"]), by_pandas)
    assert pd.read_parquet(merged)["c"].max() == "L"


def test_different_polars_enums_stay_apart(tmp_path, compact):
    for i, categories in enumerate([["a", "b"], ["b", "a"]] * 2):
        pl.DataFrame({"c": pl.Series(["a"], dtype=pl.Enum(categories))}).write_parquet(tmp_path / f"{i}.parquet")
    compact(tmp_path)
    frames = [pl.read_parquet(path) for path in parquet_files(tmp_path)]
    assert sorted((frame["c"].dtype.categories.to_list(), frame.height) for frame in frames) == [(["a", "b"], 2), (["b", "a"], 2)]


def test_a_named_range_index_is_continued_or_its_files_are_left(tmp_path, compact):
    frame = pd.DataFrame({"n": range(9)}, pd.RangeIndex(100, 118, 2, name="id"))
    for table, parts in {"continued": [frame[:4], frame[4:5], frame[5:]], "repeated": [frame, frame]}.items():
        (tmp_path / table).mkdir()
        for i, part in enumerate(parts):
            part.to_parquet(tmp_path / table / f"{i}.parquet")
    assert "sorting would lose" in compact(tmp_path / "continued", "--sort-by=n desc", status=3).stderr
    compact(tmp_path / "continued")
    (merged,) = parquet_files(tmp_path / "continued")
    pd.testing.assert_frame_equal(pd.read_parquet(merged), frame)
    assert 'the pandas index "id" is stored as a range' in compact(tmp_path / "repeated", status=3).stderr
    assert [path.name for path in parquet_files(tmp_path / "repeated")] == ["0.parquet", "1.parquet"]


def test_a_stored_index_and_a_frames_attributes_are_kept(tmp_path, compact):
    for i in range(3):
        index = pd.MultiIndex.from_product([pd.Categorical(names(i, 25)), [7, 9, 11, 13]], names=["group", "n"])
        frame = pd.DataFrame({"x": range(100)}, index)
        frame.attrs = {"unit": "<kg>"}
        frame.to_parquet(tmp_path / f"{i}.parquet")
    before = pd.read_parquet(tmp_path)
    compact(tmp_path)
    (merged,) = parquet_files(tmp_path)
    after = pd.read_parquet(merged)
    pd.testing.assert_frame_equal(after, before)
    assert after.attrs == {"unit": "<kg>"}


def test_geoparquets_box_and_types_cover_all_inputs(tmp_path, compact):
    shapes = [
        ("Point", [1, 2, 1, 2], struct.pack("<BIdd", 1, 1, 1, 2)),
        ("LineString", [-5, 0, 0, 9], struct.pack("<BIIdddd", 1, 2, 2, -5, 0, 0, 9)),
    ]
    for i, (kind, box, wkb) in enumerate(shapes):
        column = {"encoding": "WKB", "geometry_types": [kind], "bbox": box}
        geo = {"version": "1.1.0", "primary_column": "shape", "columns": {"shape": column}}
        pq.write_table(pa.table({"shape": [wkb]}, metadata={"geo": json.dumps(geo)}), tmp_path / f"{i}.parquet")
    before = duckdb.sql(f"FROM '{tmp_path}/*.parquet'").fetchall()
    compact(tmp_path)
    (merged,) = parquet_files(tmp_path)
    want = {"encoding": "WKB", "geometry_types": ["LineString", "Point"], "bbox": [-5, 0, 1, 9]}
    for keys in (pq.read_metadata(merged).metadata, pq.read_schema(merged).metadata):
        assert json.loads(keys[b"geo"])["columns"]["shape"] == want
    assert duckdb.sql(f"FROM '{merged}'").fetchall() == before


@pytest.mark.parametrize(("flags", "want"), [([], ()), (["--sort-by=n desc"], (pq.SortingColumn(0, descending=True),))])
def test_a_merged_file_claims_only_the_order_that_it_has(flags, want, tmp_path, compact):
    for i in range(2):
        pq.write_table(pa.table({"n": range(5)}), tmp_path / f"{i}.parquet", sorting_columns=[pq.SortingColumn(0)])
    compact(tmp_path, *flags)
    (merged,) = parquet_files(tmp_path)
    assert pq.read_metadata(merged).row_group(0).sorting_columns == want


def test_spark_versions_merge_if_spark_reads_their_calendars_alike(tmp_path, compact, spark):
    versions = ["2.4.7", "2.4.8", "3.0.1", "3.0.3", "3.1.1", "3.5.3", "4.0.0"]
    for i, version in enumerate(versions):
        columns = {"seq": [i], "day": pa.array([-171_600], pa.date32()), "ts": pa.array([-171_600 * 86_400], pa.timestamp("s"))}
        table = pa.table(columns, metadata={"org.apache.spark.version": version})
        pq.write_table(table, tmp_path / f"{i}.parquet", use_deprecated_int96_timestamps=True)

    def look():
        rows = spark.read.parquet(str(tmp_path)).orderBy("seq").selectExpr("CAST(day AS STRING)", "CAST(ts AS STRING)").collect()
        return [tuple(row) for row in rows]

    before = look()
    assert len(set(before)) == 3  # the same bytes, read in three ways
    compact(tmp_path, "--files=1")
    assert look() == before
    assert sorted(pq.read_table(path)["seq"].to_pylist() for path in parquet_files(tmp_path)) == [[0, 1], [2, 3], [4, 5, 6]]
