"""Compaction of text that Spark wrote, judged by Spark."""

from pathlib import Path

import pyarrow as pa
import pytest
from pyspark.sql import DataFrame, SparkSession

ENDINGS = {"none": "", "gzip": ".gz", "bzip2": ".bz2", "deflate": ".deflate", "snappy": ".snappy", "lz4": ".lz4"}


def data_files(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.name[0] not in "._")


def lines(spark: SparkSession, rows: int, files: int) -> DataFrame:
    """The first line is longer than Hadoop's buffer, which then writes a block of several chunks."""
    line = "concat(id, ' grüß ', repeat(sha2(string(id), 256), if(id = 0, 10000, 1))) AS value"
    return spark.range(rows, numPartitions=files).selectExpr(line)


def read_lines(spark: SparkSession, table: Path) -> list[str]:
    return sorted(spark.read.text(str(table)).toArrow()["value"].to_pylist())


@pytest.mark.parametrize("codec", ["deflate", "snappy", "lz4"])
def test_sparks_text_is_merged_in_its_codec(codec, tmp_path, compact, spark):
    table = tmp_path / "table"
    lines(spark, 20_000, 3).write.text(str(table), compression=codec)
    lines(spark, 0, 1).write.mode("append").text(str(table), compression=codec)
    before = read_lines(spark, table)
    assert len(before) == 20_000
    assert len(data_files(table)) == 4

    compact(table, "--format=text")
    [merged] = data_files(table)
    assert merged.name.endswith("-merged.txt" + ENDINGS[codec])
    assert read_lines(spark, table) == before


def test_spark_reads_merged_zstd(tmp_path, compact, spark):
    """Spark writes zstd only with Hadoop's native library, so pyarrow writes the inputs."""
    written = [f"{i} grüß {i * 7919:x}" for i in range(300_000)]
    for part in range(3):
        with pa.CompressedOutputStream(str(tmp_path / f"{part}.txt.zst"), "zstd") as out:
            out.write("\n".join(written[part::3]).encode())

    compact(tmp_path, "--format=text")
    [merged] = data_files(tmp_path)
    assert merged.name.endswith("-merged.txt.zst")
    assert read_lines(spark, tmp_path) == sorted(written)


def test_all_codecs_become_one(tmp_path, compact, spark):
    table = tmp_path / "table"
    for codec in ENDINGS:
        spark.range(10, numPartitions=1).selectExpr(f"concat(id, ' {codec}')").write.mode("append").text(str(table), compression=codec)
    before = read_lines(spark, table)
    assert len(before) == 10 * len(ENDINGS)

    compact(table, "--format=text", "--compression=lz4")
    assert [p.suffix for p in data_files(table)] == [".lz4"]
    assert read_lines(spark, table) == before


def test_sparks_csv_with_a_header_waits_for_header_lines(tmp_path, compact, spark):
    table = tmp_path / "table"
    spark.range(30, numPartitions=3).write.csv(str(table), header=True, compression="snappy")
    written = data_files(table)
    assert "--header-lines" in compact(table, "--format=text", status=3).stderr
    assert data_files(table) == written

    compact(table, "--format=text", "--header-lines=1")
    assert len(data_files(table)) == 1
    assert sorted(int(row.id) for row in spark.read.csv(str(table), header=True).collect()) == list(range(30))
