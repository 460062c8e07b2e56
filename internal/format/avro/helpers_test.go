package avro_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	batches "github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func decodeFrom(in io.ReaderAt, size int, emit func(batches.Batch) error) (schema.Type, error) {
	r, err := avro.NewReader(in, int64(size), limits.Limits{})
	if err != nil {
		return schema.Type{}, err
	}
	d := r.Program.Decoder()
	defer d.Release()
	for err == nil {
		var block avro.Block
		if block, err = r.Next(); err == nil {
			err = d.Decode([]avro.Block{block}, 256, emit)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return r.Program.Schema(), err
}

func decode(file []byte) (row schema.Type, rows []any, err error) {
	row, err = decodeFrom(bytes.NewReader(file), len(file), func(b batches.Batch) error {
		rows = append(rows, kit.Values(b.Rows)...)
		return nil
	})
	return row, rows, err
}

func faultOf(t *testing.T, file []byte) *fault.File {
	t.Helper()
	_, _, err := decode(file)
	require.NotNil(t, fault.AsFile(err), "got %v", err)
	return fault.AsFile(err)
}
