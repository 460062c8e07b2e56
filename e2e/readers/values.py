"""One plain spelling for values, so that those of different tools can be compared."""

import datetime as dt
import decimal
import json
import math
import struct
import uuid

import fastavro
import pyarrow as pa

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
MICROSECOND = dt.timedelta(microseconds=1)

# fastavro would take a month for 30 days.
del fastavro.read.LOGICAL_READERS["fixed-duration"]


def scalar(value):
    if isinstance(value, float) and math.isnan(value):
        return "NaN"
    return format(value, "f") if isinstance(value, decimal.Decimal) else value


def from_arrow(value):
    if not value.is_valid:
        return None
    kind = value.type
    if pa.types.is_timestamp(kind):
        return value.value * NANOS[kind.unit]
    if pa.types.is_struct(kind):
        return {name: from_arrow(value[name]) for name in value if name != "_empty"}
    if pa.types.is_map(kind):
        return {pair[0].as_py(): from_arrow(pair[1]) for pair in value.values}
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [from_arrow(item) for item in value.values]
    return scalar(value.as_py())


def rows_of(table):
    columns = {name: table[name] for name in table.column_names if name != "_empty"}
    return [{name: from_arrow(column[i]) for name, column in columns.items()} for i in range(table.num_rows)]


class Recursive:
    """Equal to the JSON text of a value."""

    def __init__(self, value):
        self.value = value

    def __eq__(self, text):
        return json.loads(text) == self.value


class Member:
    """Equal to a union's struct in which just one member is set, and holds the value as that branch spells it."""

    def __init__(self, value, branches, spell):
        self.value, self.branches, self.spell = value, branches, spell

    def __eq__(self, members):
        (index,) = [i for i in range(len(self.branches)) if members[f"member{i}"] is not None]
        return self.spell(self.value, self.branches[index]) == members[f"member{index}"]


def fastavro_rows(path):
    """The rows that fastavro reads, spelt as docs/avro.md says that they are stored."""
    with open(path, "rb") as file:
        reader = fastavro.reader(file)
        rows, named = list(reader), {}
    schema = fastavro.parse_schema(json.loads(reader.metadata["avro.schema"]), named, _write_hint=False, _ignore_default_error=True)

    def spell(value, schema, inside=()):
        if value is None:
            return None
        if isinstance(schema, list):
            branches = [b for b in schema if b != "null"]
            if len(branches) == 1 or sorted(map(str, branches)) in (["int", "long"], ["double", "float"]):
                return spell(value, branches[0], inside)
            return Member(value, branches, lambda v, branch: spell(v, branch, inside))
        schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        match schema["type"]:
            case "record" | "error" if schema["name"] in inside:
                return Recursive(value)
            case "record" | "error":
                typed = [f for f in schema["fields"] if f["type"] not in ("null", ["null"], {"type": "null"})]
                return {f["name"]: spell(value[f["name"]], f["type"], (*inside, schema["name"])) for f in typed}
            case "array":
                return [spell(item, schema["items"], inside) for item in value]
            case "map":
                return {key: spell(item, schema["values"], inside) for key, item in value.items()}
        return logical(value, schema.get("logicalType"))

    is_record = isinstance(schema, dict) and schema["type"] in ("record", "error")
    return [spell(row, schema) if is_record else {"value": spell(row, schema)} for row in rows]


def logical(value, name):
    match value:
        case dt.datetime():
            return (value.replace(tzinfo=dt.UTC) - EPOCH) // MICROSECOND * 1000
        case dt.time():
            micros = (dt.datetime.combine(EPOCH, value, dt.UTC) - EPOCH) // MICROSECOND
            return micros // 1000 if name == "time-millis" else micros
        case uuid.UUID():
            return str(value)
        case bytes() if name == "uuid":
            return str(uuid.UUID(bytes=value))
        case bytes() if name == "duration":
            return dict(zip(("months", "days", "milliseconds"), struct.unpack("<III", value), strict=True))
    return scalar(value)
