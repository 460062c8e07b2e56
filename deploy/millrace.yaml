# The settings of docker-compose.yml, whose environment says where the bucket is.
tables:
  - name: readings
    location: s3://lake/readings
    partition_by: ["ts_hour=hour(timestamp)", "sensor=sensor_name"]
    ingest: {source: s3://lake/landing, every: 10s, min_age: 0s, concurrency: 6, memory: 768MB}
    compact: {cron: "0 * * * *"}
