// Package input is Parquet as an input format. It turns the levels and values that package read decodes into rows of
// Millrace's usual types, whatever form the source stores them in.
//
// tree.go maps a file's schema to nodes, and types.go each stored column to a type and a converter. file.go cuts the file
// into chunks. assemble.go builds a batch's arrays from its levels, and the converters give the values.
package input

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// Format is Parquet as a [format.Format].
type Format struct{}

// Name implements [format.Format].
func (Format) Name() string { return "parquet" }

// Aliases implements [format.Format].
func (Format) Aliases() []string { return nil }

// Match implements [format.Format].
func (Format) Match(name string) bool {
	return slices.Contains([]string{".parquet", ".parq", ".pq"}, strings.ToLower(path.Ext(name)))
}

// Check implements [format.Format].
func (f Format) Check(given format.Options) error { return given.Only(f.Name(), "types") }

// Infer implements [format.Format]. The schema is in the file's footer.
func (f Format) Infer(file io.ReaderAt, size int64, config format.Config) (*schema.Type, error) {
	opened, err := f.Open(file, size, config)
	if err != nil {
		return nil, err
	}
	return opened.Schema(), nil
}

// ReadsAtRandom implements [format.RandomAccess].
func (Format) ReadsAtRandom() {}

// Open implements [format.Format].
func (Format) Open(file io.ReaderAt, size int64, config format.Config) (format.File, error) {
	config.Limits = config.Limits.Filled()
	f, err := open(markedReader{file}, size, config)
	if err != nil {
		return nil, classify(err)
	}
	return f, nil
}

// storeError is an error of the reader, on its way through code that takes all others for damage.
type storeError struct{ error }

// markedReader marks its errors. Its reads must lie within the file.
type markedReader struct{ in io.ReaderAt }

func (r markedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.in.ReadAt(p, offset)
	switch {
	case n == len(p):
		return n, nil
	case err == nil, errors.Is(err, io.EOF):
		return n, storeError{io.ErrUnexpectedEOF}
	}
	return n, storeError{err}
}

// classify says whose fault an error in reading a file is.
func classify(err error) error {
	if failed, ok := errors.AsType[storeError](err); ok {
		return failed.error
	}
	if fault.IsSettings(err) {
		return err
	}
	kind := fault.Corrupt
	switch known := fault.AsFile(err); {
	case known != nil:
		known.Cause = err.Error()
		return known
	case errors.Is(err, errors.ErrUnsupported):
		kind = fault.Unsupported
	case errors.Is(err, chunk.ErrHugeRows):
		kind = fault.Limit
	}
	return fault.Filef(kind, "the file cannot be read as Parquet: %v", err)
}
