"""Feeds as they really come, each loaded by one command with no schema, and judged by what DuckDB reads from the source."""

import bz2
import datetime as dt
import decimal
import gzip
import json
import lzma
import random
import uuid

import cramjam
import duckdb
import pyarrow as pa
import pytest

from values import rows_of

START = dt.datetime(2024, 5, 20, 10, tzinfo=dt.UTC)
NAMES = ["Ada", "Zoë", "李雷", 'the "boss"', "two\nlines", "semi;colon", "back\\slash", "🙂"]


@pytest.fixture
def duck():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute("SET TimeZone = 'UTC'")
        yield db


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def loads_as(duck, ingest, source, tmp_path):
    """Ingests the source, and compares the table with a query's rows."""

    def check(query, *flags, key, count):
        ingest(source, tmp_path / "table", *flags)
        table = duck.sql(f"FROM read_parquet('{tmp_path}/table/**/*.parquet', union_by_name = true, hive_partitioning = false)")
        found = rows_of(table.order(key).to_arrow_table())
        expected = rows_of(duck.sql(query).order(key).to_arrow_table())
        assert len(found) == len(expected) == count
        for ours, theirs in zip(found, expected, strict=True):
            assert without_nulls(ours) == without_nulls(theirs)  # so _rescued and _corrupt_record are null too

    return check


def without_nulls(value):
    """A field that is null in every record gives a tool no type, and so may have no column."""
    if isinstance(value, dict):
        return {name: without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def as_json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def as_lines(records):
    return b"".join(as_json(record) + b"\n" for record in records)


def moment(n, spelling="%Y-%m-%dT%H:%M:%SZ"):
    return (START + dt.timedelta(seconds=37 * n, microseconds=1001 * n)).strftime(spelling)


def trail_record(n):
    record = {
        "eventVersion": "1.08",
        "userIdentity": {"type": "IAMUser", "accountId": "012345678901", "userName": NAMES[n % len(NAMES)]},
        "eventTime": moment(n),
        "eventID": f"event-{n:05}",
        "sourceIPAddress": f"192.0.2.{n % 256}",
        "readOnly": n % 3 == 0,
        "requestParameters": None,
        "responseElements": None,
    }
    if n % 3 == 0:
        record["eventName"] = "GetObject"
        record["requestParameters"] = {"bucketName": "logs", "key": f"2024/{n}.txt"}
        record["resources"] = [{"type": "AWS::S3::Object", "ARN": f"arn:aws:s3:::logs/{n}"}, {"type": "AWS::S3::Bucket"}]
    elif n % 3 == 1:
        record["eventName"] = "RunInstances"
        record["requestParameters"] = {"instancesSet": {"items": [{"imageId": f"ami-{n:x}", "minCount": 1 + n % 4}]}}
        record["responseElements"] = {"reservationId": f"r-{n:x}"}
        record["userIdentity"]["sessionContext"] = {"attributes": {"creationDate": moment(n - 9)}}
    else:
        record["eventName"] = "ConsoleLogin"
        record["errorMessage"] = "Failed authentication"
    return record


def test_cloudtrail(source, loads_as):
    for part in range(5):
        records = [trail_record(n) for n in range(part * 60, part * 60 + 60)]
        put(source / f"us-east-1/2024/05/20/trail_{part}.json.gz", gzip.compress(as_json({"Records": records})))
    query = f"SELECT r.* FROM (SELECT unnest(Records) AS r FROM read_json('{source}/**/*.gz'))"
    flags = ("--format=json", "--records=Records", "--partition-by=dt=day(eventTime)")
    loads_as(query, *flags, key="eventID", count=300)


def github_event(n):
    user = {"id": 9_000_000_000 + n, "login": f"user{n}", "site_admin": False}
    commits = [{"sha": f"c{n * 7919 + i:039x}", "author": {"name": name}, "distinct": i == 0} for i, name in enumerate(NAMES[: n % 5])]
    issue = {"number": n, "user": user, "labels": [{"name": "bug"}] * (n % 3), "closed_at": moment(n + 5) if n % 8 == 1 else None}
    kind, payload = [
        ("PushEvent", {"push_id": 18_000_000_000 + n, "ref": "refs/heads/main", "commits": commits}),
        ("IssuesEvent", {"action": "opened", "issue": issue | {"reactions": {"+1": n % 7, "-1": 0}}}),
        ("WatchEvent", {"action": "started"}),
        ("PublicEvent", {}),
    ][n % 4]
    event = {"id": str(38_000_000_000 + n), "type": kind, "actor": user, "payload": payload, "public": True, "created_at": moment(n)}
    return event | ({"org": {"id": n, "login": "acme"}} if n % 10 == 0 else {})


def test_github_events(source, loads_as):
    for hour in range(3):
        put(source / f"2024-05-20-{hour}.json.gz", gzip.compress(as_lines(github_event(hour * 200 + n) for n in range(200))))
    loads_as(f"FROM read_json('{source}/*.gz')", "--format=json", key="id", count=600)


def test_firehose(source, loads_as):
    draw = random.Random(1)
    for part in range(3):
        numbers = range(part * 100, part * 100 + 100)
        records = [as_json({"seq": n, "ticker": draw.choice(NAMES), "price": draw.uniform(0, 500), "at": moment(n)}) for n in numbers]
        members = gzip.compress(b"".join(records[:40])) + gzip.compress(b"".join(records[40:]))
        put(source / f"2024/05/20/10/quotes-1-2024-05-20-10-0{part}-00-{uuid.UUID(int=part)}", members)
    query = f"FROM read_json('{source}/**/quotes-*', compression = 'gzip', format = 'unstructured')"
    loads_as(query, "--format=json", "--include=*", key="seq", count=300)


def bigquery_row(n):
    """An export quotes 64-bit integers and decimals, ends times with UTC, and leaves nulls out."""
    row = {
        "order_id": str(2**62 + n),
        "placed": moment(n, "%Y-%m-%d %H:%M:%S.%f UTC"),
        "due": moment(n * 500, "%Y-%m-%d"),
        "total": f"{n * 3}.{n % 100:02}",
        "weight": n / 8,
        "gift": n % 2 == 0,
        "items": [{"sku": f"{i:05}", "quantity": str(i + 1)} for i in range(n % 4)],
    }
    return row | ({"note": NAMES[n % len(NAMES)]} if n % 3 else {})


def test_bigquery_export(source, loads_as):
    for part in range(2):
        put(source / f"orders-{part:012}.json", as_lines(bigquery_row(part * 150 + n) for n in range(150)))
    query = f"SELECT * REPLACE (placed::TIMESTAMPTZ AS placed) FROM read_json('{source}/*.json')"
    loads_as(query, "--format=json", key="order_id", count=300)


def test_a_spreadsheets_csv(source, loads_as):
    lines = ["Umsätze Mai 2024;;;;;", "Nr;Kunde;PLZ;Datum;Betrag;Menge"]
    for n in range(200):
        customer = NAMES[n % len(NAMES)].replace('"', '""')
        quantity = n % 9 or ""
        lines.append(f'{n};"{customer}";{n * 431:05};{n % 28 + 1:02}.05.2024;{n * 13 - 500},{n % 100:02};{quantity}')
    put(source / "Umsätze.csv", "\r\n".join([*lines, ""]).encode("utf-8-sig"))
    query = f"FROM read_csv('{source}/*.csv', skip = 1, delim = ';', decimal_separator = ',', dateformat = '%d.%m.%Y')"
    loads_as(query, "--format=csv", key="Nr", count=200)


def test_sparks_parquet(source, loads_as, spark):
    schema = "id long, name string, at timestamp, day date, price decimal(20, 4), tags array<string>, seen map<string, int>, "
    schema += "place struct<lat: double, floor: short>, raw binary"
    rows = [
        (
            n,
            NAMES[n % len(NAMES)] if n % 5 else None,
            START + dt.timedelta(microseconds=n * 1_000_003),
            dt.date(1960 + n % 90, 2, 28),
            decimal.Decimal(n * 10**13 + 1) / 10_000,
            [*NAMES[: n % 3], None] if n % 7 else None,
            {name: n for name in NAMES[: n % 4]},
            (n / 7, n) if n % 2 else None,
            bytes([n % 256, 0, 255]),
        )
        for n in range(300)
    ]
    spark.createDataFrame(rows, schema).repartition(3).write.parquet(str(source))
    loads_as(f"FROM '{source}/*.parquet'", "--format=parquet", key="id", count=300)


def by_pyarrow(codec):
    return lambda data: pa.compress(data, codec, asbytes=True)


COMPRESSORS = [
    ("gz", gzip.compress),
    ("bz2", bz2.compress),
    ("xz", lzma.compress),
    ("zst", by_pyarrow("zstd")),
    ("lz4", by_pyarrow("lz4")),
    ("snappy", lambda data: bytes(cramjam.snappy.compress(data))),
]


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_each_compression(ending, source, tmp_path, loads_as, spark):
    """Each file has two streams, which part in the middle of a record. Spark writes Hadoop's framings."""
    plain = tmp_path / "plain"
    count = 5000

    def text(part):
        rows = [(part * count + n, f"grüß {n * 7919:x}") for n in range(count)]
        if ending == "json":
            data = as_lines({"id": number, "word": word} for number, word in rows)
        else:
            data = "".join(f"{number},{word}\n" for number, word in [("id", "word"), *rows]).encode()
        put(plain / f"{part}.{ending}", data)
        return data

    for part, (suffix, compress) in enumerate(COMPRESSORS):
        data = text(part)
        put(source / f"{part}.{ending}.{suffix}", compress(data[:1001]) + compress(data[1001:]))
    for part, codec in enumerate(["snappy", "lz4"], len(COMPRESSORS)):
        text(part)
        spark.read.text(str(plain / f"{part}.{ending}")).write.text(str(tmp_path / codec), compression=codec)
        [written] = (tmp_path / codec).glob("part-*")
        written.rename(source / f"{part}.{ending}.{codec}")
    loads_as(f"FROM '{plain}/*.{ending}'", f"--format={ending}", key="id", count=count * (len(COMPRESSORS) + 2))
