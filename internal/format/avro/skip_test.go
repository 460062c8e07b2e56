package avro_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	batches "github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// decodeOnly reads one column of a file of one chunk.
func decodeOnly(t *testing.T, file []byte, name string) (rows []any, err error) {
	config := format.Config{Wanted: func(column string) bool { return column == name }}
	opened, err := avro.Format{}.Open(bytes.NewReader(file), int64(len(file)), config)
	require.NoError(t, err)
	chunk, err := opened.Chunk()
	require.ErrorIs(t, err, io.EOF)
	err = chunk.Decode(256, func(b batches.Batch) error {
		rows = append(rows, kit.Values(b.Rows)...)
		return nil
	})
	return rows, err
}

func TestSkippingAColumnFindsTheSameDamageAsReadingIt(t *testing.T) {
	for seed := range uint64(100) {
		shape := kit.RandomRecord(seed)
		schema := kit.Record("Top", "unused:"+shape.Schema, "id:long")
		value := shape.Draw()
		rows, err := decodeOnly(t, kit.File(schema, kit.Encode(value, 1), kit.Encode(shape.Draw(), 2)), "id")
		require.NoError(t, err)
		require.Equal(t, []any{kit.Row{"id": 1}, kit.Row{"id": 2}}, rows)

		for i := range min(len(value), 20) {
			damaged := kit.Raw(bytes.Clone(value))
			damaged[i] ^= 0x85
			file := kit.File(schema, kit.Encode(damaged, 1))
			_, _, want := decode(file)
			_, got := decodeOnly(t, file, "id")
			require.Equal(t, want, got, "seed %d, byte %d", seed, i)
		}
	}
}

func TestWhichColumnsAreWanted(t *testing.T) {
	file := kit.File(`{"type":"record","name":"R","fields":[{"name":"a","type":"int"},{"name":"b","type":"int","aliases":["old"]}]}`, kit.Encode(1, 2))
	for name, want := range map[string]kit.Row{"a": {"a": 1}, "old": {"b": 2}, "none": {}} {
		rows, err := decodeOnly(t, file, name)
		require.NoError(t, err)
		assert.Equal(t, []any{want}, rows)
	}
}
