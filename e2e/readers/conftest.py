"""Fixtures: the millrace command and four readers. The Go test TestIntegrationSmokeReaders sets the environment."""

import os
import subprocess

import datafusion
import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from pyspark.sql import SparkSession


@pytest.fixture(scope="session")
def millrace(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")

    def run(*arguments, status=0):
        done = subprocess.run([os.environ["E2E_MILLRACE"], *arguments, "--state-dir", state], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def ingest(millrace):
    return lambda source, table, *flags, status=0: millrace("ingest", source, table, "--min-age=0", *flags, status=status)


@pytest.fixture(scope="session")
def compact(millrace):
    return lambda table, *flags, status=0: millrace("compact", table, "--min-age=0", *flags, status=status)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    metastore = tmp_path_factory.mktemp("metastore")
    settings = {
        "spark.hadoop.javax.jdo.option.ConnectionURL": f"jdbc:derby:{metastore}/db;create=true",
        "spark.hadoop.hive.exec.scratchdir": f"{metastore}/scratch",
        # The queries are too short to repay the optimising compiler.
        "spark.driver.extraJavaOptions": f"-Dderby.system.home={metastore} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR", "SPARK_HOME"):  # they may lead to the developer's cluster
        os.environ.pop(name, None)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = SparkSession.builder.master("local[1]").config(map=settings).enableHiveSupport().getOrCreate()
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def readers(spark):
    """Each reader's way to read a table's root, with no option beyond its partition keys, as an Arrow table."""
    duck = duckdb.connect(config={"autoinstall_known_extensions": False})

    def with_duckdb(table, where="true", **_):
        return duck.sql(f"FROM '{table}/**/*.parquet' WHERE {where}").to_arrow_table()

    def with_datafusion(table, where="true", keys=(), schema=None, **_):
        context = datafusion.SessionContext()
        context.register_parquet("t", f"{table}/", table_partition_cols=[(k, pa.string()) for k in keys], schema=schema)
        return context.sql(f"SELECT * FROM t WHERE {where}").to_arrow_table()

    def with_pyarrow(table, expression=None, **_):
        return ds.dataset(table, partitioning="hive").to_table(filter=expression)

    def with_spark(table, where="true", **_):
        return spark.read.parquet(str(table)).where(where).toArrow()

    return {"duckdb": with_duckdb, "datafusion": with_datafusion, "pyarrow": with_pyarrow, "spark": with_spark}
