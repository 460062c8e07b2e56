package stream

import (
	"cmp"
	"testing"

	"github.com/millrace-io/millrace/internal/format"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/source"
)

func decodeRecord(t *testing.T, r source.Record, mode string, l limits.Limits) (count int, _ format.Tally, err error) {
	job := protocol.StreamJob{Job: protocol.Job{Limits: l, Records: &format.Options{Schema: "s STRING, a ARRAY<INT>", Mode: mode}}}
	chunks := make(chan rows.Chunk, 1)
	out := newOutput(t.Context(), protocol.SplitInput{Job: job}, nil, chunks)
	if err = cmp.Or(out.Record(r), out.flush()); err == nil {
		err = (<-chunks).Decode(1<<20, func(b rows.Batch) error {
			count += b.Rows.Len()
			return nil
		})
	}
	return count, out.reading.Tally(), err
}

func TestARecordPastALimitIsBad(t *testing.T) {
	for _, r := range []source.Record{
		{Offset: 7, Value: []byte(`{"s":"abcdef","a":[1,2,3,4]}`)},
		{Offset: 7, Value: kit.Encode("abcdef", 4, 0), Avro: kit.Record("R", "s:string", "a:"+kit.Array(`"null"`))},
	} {
		size := int64(len(r.Value))
		count, _, err := decodeRecord(t, r, format.FailFast, limits.Limits{RecordSize: size, ValueSize: 6, Items: 4, RowSize: 100})
		require.NoError(t, err)
		assert.Equal(t, 1, count)
		for key, l := range map[string]limits.Limits{
			"max_record_size": {RecordSize: size - 1}, "max_value_size": {ValueSize: 5}, "max_items": {Items: 3}, "max_row_size": {RowSize: 30},
		} {
			_, _, err := decodeRecord(t, r, format.FailFast, l)
			require.ErrorContains(t, err, key)
			assert.Equal(t, "0/7", fault.AsFile(err).Record)
			_, tally, err := decodeRecord(t, r, format.Permissive, l)
			require.NoError(t, err)
			assert.EqualValues(t, 1, tally.Corrupt)
			assert.Contains(t, tally.Example.Cause, key)
		}
	}
}

func TestASchemaPastALimitStopsTheStream(t *testing.T) {
	r := source.Record{Value: kit.Encode(0), Avro: kit.Nested(3)}
	for key, l := range map[string]limits.Limits{"max_schema_depth": {SchemaDepth: 3}, "max_schema_size": {SchemaSize: 20}} {
		_, _, err := decodeRecord(t, r, format.Permissive, l)
		assert.ErrorContains(t, err, key)
	}
	count, _, err := decodeRecord(t, r, format.FailFast, limits.Limits{SchemaDepth: 4})
	require.NoError(t, err)
	assert.Equal(t, 1, count)
}
