# The settings of docker-compose.yml. Paths start at this file's folder, which is /srv/millrace in the containers.
tables:
  - name: readings
    location: data/lake/readings
    partition_by: ["ts_hour=hour(timestamp)", "sensor=sensor_name"]
    ingest: {source: data/landing, every: 10s, min_age: 10s, concurrency: 6, memory: 768MB}
    compact: {cron: "0 * * * *"}
