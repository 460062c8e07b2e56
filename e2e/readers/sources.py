"""Writes Avro files for the tests."""

import fastavro


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


MILLIS = logical("long", "timestamp-millis")


def write_avro(path, types, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    schema = {"type": "record", "name": "R", "fields": [{"name": k, "type": v} for k, v in types.items()]}
    with path.open("wb") as file:
        fastavro.writer(file, schema, [dict(zip(types, row, strict=True)) for row in rows])
