package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestJSONFilesInEachMode(t *testing.T) {
	w := newWorld(t)
	w.write("in/a.JSON", `[{"seq": 0, "ts": "2024-05-20T10:00:00Z"}, {"SEQ": 1, "ts": 1716285600000, "new": 1}]`)
	w.write("in/b.ndjson", "{\"seq\": 2}\n{\"seq\": \"three\"}\n")
	w.write("in/c.jsonl", "seq,ts\n")
	w.write("in/d.avro", "")
	w.write("schema.ddl", "\ufeffseq BIGINT,\r\nts TIMESTAMP\r\n")
	flags := []string{"--format=jsonl", "--schema=schema.ddl", "--partition-by=dt=day(ts)"}
	w.ingest("--format=jsonl", "--schema=seq BIGNIT").exits(2).warns(`at "BIGNIT"`)
	w.ingest(append(flags, "--dry-run")...).exits(0).says("_corrupt_record: string").says("dt=2024-05-21")

	w.ingest(flags...).exits(3).says("ingested 2 files, 4 rows").says("1 bad record kept in _corrupt_record").says("the schema lacks (`new` 1)").
		warns(`bad records in b.ndjson, the first at line 2: field "seq"`).warns("dead-lettered c.jsonl: line 1")
	rows := kit.ReadTable(t, w.path("out"))
	assert.Equal(t, `{"seq": "three"}`, rows[3]["_corrupt_record"])
	assert.Equal(t, 2, w.status("out").Files.Consumed)

	w.remove("out")
	w.ingest(append(flags, "--mode=DROPMALFORMED")...).exits(3).says("1 bad record dropped")
	w.holdsOnce(3)

	w.remove("out")
	w.ingest(append(flags, "--mode=failfast")...).exits(3).warns("dead-lettered b.ndjson: line 2")
	w.holdsOnce(2)
	assert.Contains(t, w.lines("out/_millrace/dead-letter/b.ndjson.error.json"), `  "line": 2,`)

	w.remove("out")
	w.do("adopt", "in", "out", "--format=jsonl", "--before=2023-01-01")
	w.ingest(flags...).exits(0).says("3 consumed before")
}
