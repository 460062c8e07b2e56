package formattest

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
)

// smallBatch is a size in bytes that cuts a chunk into many batches.
const smallBatch = 8 << 10

func (s suite) config() format.Config { return format.Config{Options: s.Options} }

func (s suite) open(t *testing.T, data []byte) format.File {
	t.Helper()
	f, err := s.Format.Open(bytes.NewReader(data), int64(len(data)), s.config())
	require.NoError(t, err)
	return f
}

func (s suite) readBytes(data []byte) ([]Row, error) {
	return s.read(bytes.NewReader(data), len(data), s.config())
}

// read returns all rows of a file. If damage has given it other columns than the suite's, its rows are only decoded.
func (s suite) read(in io.ReaderAt, size int, config format.Config) ([]Row, error) {
	f, err := s.Format.Open(in, int64(size), config)
	if err != nil {
		return nil, err
	}
	var all []Row
	err = eachChunk(f, func(c rows.Chunk) error {
		return c.Decode(smallBatch, func(b rows.Batch) error {
			if c.Schema().String() == columns {
				all = appendRows(all, b)
			}
			return nil
		})
	})
	return all, err
}

// eachChunk goes through a file as a job does, up to its verdict.
func eachChunk(f format.File, decode func(rows.Chunk) error) error {
	for {
		chunk, readErr := f.Chunk()
		if chunk != nil {
			if err := decode(chunk); err != nil {
				return err
			}
		}
		if readErr == io.EOF { //nolint:errorlint // an error that wraps it is no end
			return f.Verdict()
		}
		if readErr != nil {
			return readErr
		}
	}
}

func appendRows(all []Row, b rows.Batch) []Row {
	ids := column.Values[int64](b.Rows.Children()[0])
	names := b.Rows.Children()[1]
	for i, id := range ids {
		row := Row{ID: id}
		if column.ValidityOf(names).Has(i) {
			row.Name = new(string(column.StringsOf(names).At(i)))
		}
		all = append(all, row)
	}
	return all
}

// requireRows names the first row that differs, where comparing the lists would print thousands.
func requireRows(t *testing.T, want, got []Row) {
	t.Helper()
	require.Equal(t, len(want), len(got), "the number of rows")
	for i := range want {
		require.Equal(t, want[i], got[i], "row %d", i)
	}
}

// requireFault returns the fault of the file in an error, which must name a cause.
func requireFault(t *testing.T, err error) *fault.File {
	t.Helper()
	bad := fault.AsFile(err)
	require.NotNil(t, bad, "want a fault of the file, got %v", err)
	require.NotEmpty(t, bad.Cause)
	return bad
}

// brokenStore has the first bytes of a file, and an error in place of the others.
type brokenStore struct {
	data []byte
	err  error
}

func (s brokenStore) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, s.data[min(int(offset), len(s.data)):])
	if n < len(p) {
		return n, s.err
	}
	return n, nil
}
