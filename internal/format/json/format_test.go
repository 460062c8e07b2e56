package json_test

import (
	stdjson "encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/formattest"
	"github.com/millrace-io/millrace/internal/format/json"
)

func writeLines(rows []formattest.Row) []byte {
	var text []byte
	for _, row := range rows {
		line, _ := stdjson.Marshal(map[string]any{"id": row.ID, "name": row.Name}) // which can be encoded
		text = append(append(text, line...), '\n')
	}
	return text
}

func TestConformance(t *testing.T) {
	options := format.Options{Schema: "id BIGINT, name STRING", Mode: format.FailFast}
	for ending, write := range map[string]func([]formattest.Row) []byte{
		".jsonl":   writeLines,
		".json.gz": func(rows []formattest.Row) []byte { return []byte(zipped(string(writeLines(rows)))) },
	} {
		t.Run(ending, func(t *testing.T) {
			formattest.Run(t, formattest.Subject{Format: json.Format{}, Options: options, Ending: ending, Write: write})
		})
	}
}

func TestTheOptionsOfOtherFormatsAreRefused(t *testing.T) {
	assert.NoError(t, json.Format{}.Check(format.Options{Mode: format.FailFast, RecordsPath: "Records"}))
	assert.ErrorContains(t, json.Format{}.Check(format.Options{Delimiter: ";"}), "takes no --delimiter")
}

func TestCompressedFilesMatch(t *testing.T) {
	for path, want := range map[string]bool{"a.json.zst": true, "a.NDJSON.BZ2": true, "a.csv.gz": false, "a.json.txt": false} {
		assert.Equal(t, want, json.Format{}.Match(path), path)
	}
}
