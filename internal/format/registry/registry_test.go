package registry_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format/registry"
)

func TestAFormatIsFoundByItsNames(t *testing.T) {
	for given, want := range map[string]string{"": "avro", "Avro": "avro", "jsonl": "jsonl", "JSON": "jsonl", "ndjson": "jsonl"} {
		f, err := registry.Named(given)
		require.NoError(t, err)
		assert.Equal(t, want, f.Name())
	}
	_, err := registry.Named("ORC")
	assert.EqualError(t, err, `format "ORC" is not supported: it can be avro, jsonl, csv or parquet`)
	assert.True(t, fault.IsSettings(err))
}

func TestNoFormatHidesAnother(t *testing.T) {
	taken := map[string]bool{}
	for _, name := range registry.Names() {
		f, err := registry.Named(name)
		require.NoError(t, err)
		for _, spelling := range append(f.Aliases(), name) {
			assert.False(t, taken[spelling], spelling)
			taken[spelling] = true
		}
	}
}

func TestAFormatIsFoundByAFilesEnding(t *testing.T) {
	for path, want := range map[string]string{"a/b.AVRO": "avro", "a.json.zst": "jsonl", "a.TSV": "csv", "a.parquet": "parquet", "a.avro/b.ndjson.gz": "jsonl"} {
		f, found := registry.Matching(path)
		require.True(t, found, path)
		assert.Equal(t, want, f.Name())
	}
	for _, path := range []string{"a", "a.avro.gz", "a.json/b"} {
		_, found := registry.Matching(path)
		assert.False(t, found, path)
	}
}
