# Append lines such as {"ts": "2024-05-20T10:00:00Z", "page": "/"} to clicks.log in the working folder.
tables:
  - location: clicks
    partition_by: dt=day(ts)
    stream:
      source: tail
      options: {path: clicks.log}
      schema: ts TIMESTAMP, page STRING
      every: 2s
