package ingest_test

import (
	"testing"

	"github.com/millrace-io/millrace/internal/format"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

func TestTheReaderThatSettlesAColumnFirstDecidesItsType(t *testing.T) {
	table := store.Open(t.TempDir())
	job := protocol.Job{Transforms: []string{"any"}, Records: &format.Options{RecordsPath: "mistake"}}
	load := func(shape protocol.Shape, sampled string) *ingest.SourceColumns {
		if sampled != "" {
			columns, err := schema.ParseDDL(sampled)
			require.NoError(t, err)
			shape.Sampled = &columns
		}
		columns, err := ingest.LoadColumns(t.Context(), table, job, shape, nil)
		require.NoError(t, err)
		return columns
	}
	require.NoError(t, load(protocol.Shape{}, "mistake INT").Keep(t.Context()))
	job.Records = &format.Options{}
	require.NoError(t, load(protocol.Shape{}, "id BIGINT").Keep(t.Context()))
	assert.Equal(t, "id BIGINT", load(protocol.Shape{}, "").Known.DDL(), "another reader of the first rows")

	hasRows := protocol.Shape{Base: "schema"}
	first, second := load(hasRows, "x STRING"), load(hasRows, "x BIGINT, y DATE")
	require.NoError(t, first.Keep(t.Context()))
	require.NoError(t, second.Keep(t.Context()))
	assert.Equal(t, "id BIGINT, x STRING, y DATE", second.Known.DDL())
	assert.Equal(t, "id BIGINT, x STRING, y DATE", load(hasRows, "").Known.DDL())
}
