package settings_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/limits"
	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
)

func TestLimitsReachTheJobs(t *testing.T) {
	const common = "max_record_size: 1, max_row_size: 2, max_value_size: 3, max_items: 4, max_schema_size: 5, max_schema_depth: 6, max_partitions: 7"
	name := filepath.Join(t.TempDir(), "m.yaml")
	kit.Put(t, name, 0, []byte(`tables:
  - {location: a, stream: {source: list, `+common+`}}
  - {location: b, ingest: {source: in, max_block_size: 1KB, max_decompressed_size: 9, max_expansion: 10, max_window_size: 11, `+common+`}}`))
	loaded, err := pipeline.Load(name)
	require.NoError(t, err)
	want := limits.Limits{RecordSize: 1, RowSize: 2, ValueSize: 3, Items: 4, SchemaSize: 5, SchemaDepth: 6, Partitions: 7}
	stream, err := settings.StreamJob(t.Context(), loaded.Tables[0])
	require.NoError(t, err)
	assert.Equal(t, want, stream.Limits)
	want.BlockSize, want.DecompressedSize, want.Expansion, want.WindowSize = 1024, 9, 10, 11
	job, err := settings.Job(t.Context(), loaded.Tables[1])
	require.NoError(t, err)
	assert.Equal(t, want, job.Limits)
}

func TestLimitsThatCannotBeKept(t *testing.T) {
	for want, l := range map[string]pipeline.Limits{
		"max-row-size must be above 0 and at most 1GB":     {MaxRowSize: 2 << 30},
		"max-schema-depth must be above 0 and at most 125": {MaxSchemaDepth: 126},
		"max-items must be above 0":                        {MaxItems: -1},
	} {
		_, err := settings.Job(t.Context(), table("/no/t", pipeline.Ingest{Limits: l}))
		assert.ErrorContains(t, err, want)
		_, err = settings.StreamJob(t.Context(), pipeline.Table{Location: "/no/t", Stream: &pipeline.Stream{Source: "list", Limits: l}})
		assert.ErrorContains(t, err, want)
	}
}
