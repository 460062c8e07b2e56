package pq

import (
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-io/millrace/internal/parallel"
)

const (
	// A row group's columns are encoded side by side if it is large enough to gain by it, and narrow enough that an
	// encoder for each column takes little room.
	parallelFromSize    = 4 << 20
	parallelUpToColumns = 200
)

// Writer writes one Parquet file. It never closes its sink: the caller decides whether the file is kept.
type Writer struct {
	layout *Layout
	sink   sink
	file   *file.Writer
}

// sink remembers the first error, because the Parquet library turns some into panics and text.
type sink struct {
	out     io.Writer
	written int64
	err     error
}

func (s *sink) Write(p []byte) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	var n int
	n, s.err = s.out.Write(p)
	s.written += int64(n)
	return n, s.err
}

// NewWriter starts a file of the layout's schema.
func (l *Layout) NewWriter(out io.Writer) *Writer { return &Writer{layout: l, sink: sink{out: out}} }

// Size is the number of bytes written so far.
func (w *Writer) Size() int64 { return w.sink.written }

// ErrNeedsNewFile says that a row group brings a column's first NaN, and so cannot join a file that has statistics for
// that column. Nothing was written, and the file can be closed.
var ErrNeedsNewFile = errors.New("the row group needs a file of its own")

// WriteRowGroup writes fragments, at least one, as a row group.
func (w *Writer) WriteRowGroup(fragments []Fragment) error {
	return w.sink.guard(func() error { return w.writeRowGroup(fragments) })
}

// Close writes the footer, after at least one row group.
func (w *Writer) Close() error { return w.sink.guard(w.file.Close) }

// guard prefers the sink's own error, so that a full disk is never taken for a fault of the rows.
func (s *sink) guard(write func() error) error {
	err := parallel.Catch(write)
	if s.err != nil {
		return s.err
	}
	return err
}

func (w *Writer) writeRowGroup(fragments []Fragment) (err error) {
	leaves, size := w.layout.leaves, 0
	columns := make([][]chunk, len(leaves))
	for _, f := range fragments {
		size += len(f)
		for i := range leaves {
			var c chunk
			c, f = f.cutChunk(&leaves[i])
			columns[i] = append(columns[i], c)
		}
	}
	if w.file == nil {
		w.file, err = file.NewParquetWriterWithError(&w.sink, w.layout.root,
			file.WithWriterProps(w.layout.properties(columns)), file.WithWriteMetadata(slices.Clone(w.layout.footer)))
		if err != nil {
			return err
		}
	} else if w.meetsFirstNaN(columns) {
		return ErrNeedsNewFile
	}
	if size >= parallelFromSize && len(leaves) <= parallelUpToColumns && runtime.GOMAXPROCS(0) > 1 {
		return w.writeSideBySide(columns)
	}
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for i := range leaves {
		out, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := writeColumn(out, &leaves[i], columns[i]); err != nil {
			return err
		}
	}
	return group.Close()
}

func (w *Writer) meetsFirstNaN(columns [][]chunk) bool {
	for i := range columns {
		if hasNaN(&w.layout.leaves[i], columns[i]) && w.file.Properties().StatisticsEnabledFor(w.file.Schema.Column(i).Path()) {
			return true
		}
	}
	return false
}

func (w *Writer) writeSideBySide(columns [][]chunk) error {
	group, err := w.file.AppendBufferedRowGroupChecked()
	if err != nil {
		return err
	}
	err = parallel.For(len(columns), runtime.GOMAXPROCS(0), func(i int) error {
		out, err := group.Column(i)
		if err != nil {
			return err
		}
		return writeColumn(out, &w.layout.leaves[i], columns[i])
	})
	if err != nil {
		return err
	}
	return group.Close()
}
