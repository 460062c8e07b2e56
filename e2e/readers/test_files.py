"""Single files of many writers: each must convert to its own values, as all four readers see them."""

import datetime as dt
import decimal
import json
import os
import shutil
from pathlib import Path

import fastavro
import polars as pl
import pyarrow.parquet as pq
import pytest

from sources import logical
from values import fastavro_rows, rows_of

CORPUS = os.environ.get("MILLRACE_CORPUS")
PUBLIC = sorted(Path(CORPUS).glob("avro/**/*.avro")) if CORPUS else []
needs_corpus = pytest.mark.skipif(not CORPUS, reason="MILLRACE_CORPUS names no folder of public test files")


@pytest.fixture
def check(tmp_path, ingest, readers):
    def convert_and_compare(path, want=None):
        (tmp_path / "in").mkdir()
        shutil.copy(path, tmp_path / "in/file.avro")
        ingest(tmp_path / "in", tmp_path / "out")
        want = fastavro_rows(path) if want is None else want
        files = list(tmp_path.glob("out/*.parquet"))
        assert bool(files) == bool(want)
        for name, read in readers.items() if want else ():
            assert want == rows_of(read(tmp_path / "out")), name
        for file in files:
            check_statistics(pq.ParquetFile(file))

    return convert_and_compare


def check_statistics(file):
    """A reader that prunes by wrong statistics loses rows without a word."""
    for g in range(file.num_row_groups):
        group, values = file.metadata.row_group(g), file.read_row_group(g)
        for chunk in map(group.column, range(group.num_columns)):
            if chunk.path_in_schema in values.column_names and chunk.is_stats_set and chunk.statistics.has_min_max:
                column = values[chunk.path_in_schema]
                present = column.drop_null().to_pylist()
                stats = chunk.statistics
                assert (stats.min, stats.max, stats.null_count) == (min(present), max(present), column.null_count)


def java_rows(spark, path):
    jvm = spark._jvm
    avro = jvm.org.apache.avro
    reader = avro.file.DataFileReader(jvm.java.io.File(str(path)), avro.generic.GenericDatumReader())
    return [json.loads(reader.next().toString()) for _ in iter(reader.hasNext, False)]


@needs_corpus
@pytest.mark.parametrize("path", PUBLIC, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_public_file(path, check, spark):
    # fastavro cannot read the header of syncInMeta.avro.
    check(path, java_rows(spark, path) if path.name == "syncInMeta.avro" else None)


@needs_corpus
def test_the_format_before_1_3_is_refused(tmp_path, ingest):
    assert PUBLIC
    done = ingest(Path(CORPUS, "avro/apache-avro"), tmp_path, "--include=*.avro12", status=3)
    assert "before 1.3" in done.stderr


@pytest.mark.parametrize("path", sorted(Path(os.environ["E2E_RANDOM"]).iterdir()), ids=lambda p: p.name)
def test_random_schema(path, check):
    check(path)


AT = dt.datetime(2024, 5, 20, 10, 0, 0, 123000, dt.UTC)
EVERY_TYPE = {
    "nothing": ("null", None),
    "day": (logical("int", "date"), dt.date(1, 1, 1)),
    "time_ms": (logical("int", "time-millis"), AT.time()),
    "time_us": (logical("long", "time-micros"), dt.time.max),
    "at_ms": (logical("long", "timestamp-millis"), AT.replace(year=9999)),
    "at_us": (logical("long", "timestamp-micros"), AT.replace(year=1500, microsecond=1)),
    "at_ns": (logical("long", "timestamp-nanos"), 1716199200123456789),
    "local_ms": (logical("long", "local-timestamp-millis"), AT.replace(tzinfo=None)),
    "local_us": (logical("long", "local-timestamp-micros"), AT.replace(tzinfo=None)),
    "local_ns": (logical("long", "local-timestamp-nanos"), -1),
    "id": (logical("fixed", "uuid", name="Id", size=16), bytes(range(16))),
    "span": (logical("fixed", "duration", name="Span", size=12), b"\xff" * 12),
    "wide": (logical("bytes", "decimal", precision=60, scale=5), decimal.Decimal("-" + "9" * 55 + ".00001")),
    "empty": ({"type": "record", "name": "Empty", "fields": []}, {}),
    "nulls": ({"type": "array", "items": "null"}, [None, None]),
}


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
@pytest.mark.parametrize("writer", ["fastavro", "java"])
def test_every_logical_type_and_codec(writer, codec, tmp_path, check, spark):
    fields = [{"name": name, "type": kind} for name, (kind, _) in EVERY_TYPE.items()]
    row, path = {name: value for name, (_, value) in EVERY_TYPE.items()}, tmp_path / "fastavro.avro"
    with path.open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "All", "fields": fields}, [row] * 50, codec, sync_interval=1000)
    if writer == "java":
        jvm = spark._jvm
        avro = jvm.org.apache.avro
        source = avro.file.DataFileReader(jvm.java.io.File(str(path)), avro.generic.GenericDatumReader())
        path = tmp_path / "java.avro"
        out = avro.file.DataFileWriter(avro.generic.GenericDatumWriter()).setCodec(avro.file.CodecFactory.fromString(codec))
        out.create(source.getSchema(), jvm.java.io.File(str(path))).appendAllFrom(source, True)
        out.close()
    check(path)


@pytest.mark.parametrize("codec", ["uncompressed", "snappy", "deflate"])
def test_polars_writes_one_large_block(codec, tmp_path, ingest):
    frame = pl.select(n=pl.int_range(400_000)).with_columns(text=pl.col("n").cast(pl.String).str.pad_start(100, "é"))
    (tmp_path / "in").mkdir()
    frame.write_avro(tmp_path / "in/a.avro", codec)
    ingest(tmp_path / "in", tmp_path / "out", "--memory=32MB")
    assert pl.read_parquet(tmp_path / "out/*.parquet").equals(frame)
