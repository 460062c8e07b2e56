package pq

import (
	"fmt"
	"io"
	"runtime"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-io/millrace/internal/column"
	"github.com/millrace-io/millrace/internal/parallel"
)

const (
	// stepSize is about how many levels go to the encoder at once.
	stepSize = 8192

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

// WriteRowGroup writes fragments, at least one, as a row group.
func (w *Writer) WriteRowGroup(fragments []Fragment) error {
	return w.guard(func() error { return w.writeRowGroup(fragments) })
}

// Close writes the footer, after at least one row group.
func (w *Writer) Close() error { return w.guard(w.file.Close) }

// guard prefers the sink's own error, so that a full disk is never taken for a fault of the rows.
func (w *Writer) guard(write func() error) error {
	err := parallel.Catch(write)
	if w.sink.err != nil {
		return w.sink.err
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
		options := file.WithWriterProps(w.layout.properties(columns))
		if w.file, err = file.NewParquetWriterWithError(&w.sink, w.layout.root, options); err != nil {
			return err
		}
	}
	if size >= parallelFromSize && len(leaves) <= parallelUpToColumns && runtime.GOMAXPROCS(0) > 1 {
		return w.writeSideBySide(columns)
	}
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	var s scratch
	for i := range leaves {
		out, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := s.writeColumn(out, &leaves[i], columns[i]); err != nil {
			return err
		}
	}
	return group.Close()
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
		return new(scratch).writeColumn(out, &w.layout.leaves[i], columns[i])
	})
	if err != nil {
		return err
	}
	return group.Close()
}

// scratch holds levels and values in the form that the encoders take.
type scratch struct {
	def, rep []int16
	data     []byte
	arrays   []parquet.ByteArray
	fixed    []parquet.FixedLenByteArray
}

// writeColumn joins small chunks, since each call of an encoder has a price. Chunks end between rows, as pages must.
func (s *scratch) writeColumn(out file.ColumnChunkWriter, l *leaf, chunks []chunk) error {
	for i := range chunks {
		s.add(l, &chunks[i])
		if len(s.def) < stepSize && i < len(chunks)-1 {
			continue
		}
		if err := s.write(out, l); err != nil {
			return err
		}
		s.def, s.rep, s.data, s.arrays, s.fixed = s.def[:0], s.rep[:0], s.data[:0], s.arrays[:0], s.fixed[:0]
	}
	return nil
}

func (s *scratch) add(l *leaf, c *chunk) {
	if c.def == nil {
		start := len(s.def)
		s.def = append(s.def, make([]int16, c.levels)...)
		for i, all := 0, s.def[start:]; i < len(all); i++ {
			all[i] = int16(l.maxDef)
		}
	}
	for _, level := range c.def {
		s.def = append(s.def, int16(level))
	}
	for _, level := range c.rep {
		s.rep = append(s.rep, int16(level))
	}
	switch l.physical {
	case parquet.Types.ByteArray:
		for i := range c.values {
			s.arrays = append(s.arrays, c.value(l, i))
		}
	case parquet.Types.FixedLenByteArray:
		for i := range c.values {
			s.fixed = append(s.fixed, c.value(l, i))
		}
	default:
		s.data = append(s.data, c.data...)
	}
}

func (s *scratch) write(out file.ColumnChunkWriter, l *leaf) (err error) {
	def, rep := s.def, s.rep
	if l.maxRep == 0 {
		rep = nil
	}
	switch out := out.(type) {
	case *file.BooleanColumnChunkWriter:
		_, err = out.WriteBatch(column.View[bool](s.data), def, rep)
	case *file.Int32ColumnChunkWriter:
		_, err = out.WriteBatch(column.View[int32](s.data), def, rep)
	case *file.Int64ColumnChunkWriter:
		_, err = out.WriteBatch(column.View[int64](s.data), def, rep)
	case *file.Int96ColumnChunkWriter:
		_, err = out.WriteBatch(column.View[parquet.Int96](s.data), def, rep)
	case *file.Float32ColumnChunkWriter:
		_, err = out.WriteBatch(column.View[float32](s.data), def, rep)
	case *file.Float64ColumnChunkWriter:
		_, err = out.WriteBatch(column.View[float64](s.data), def, rep)
	case *file.ByteArrayColumnChunkWriter:
		_, err = out.WriteBatch(s.arrays, def, rep)
	case *file.FixedLenByteArrayColumnChunkWriter:
		_, err = out.WriteBatch(s.fixed, def, rep)
	default:
		err = fmt.Errorf("no encoder for the Parquet type %s", l.physical)
	}
	return err
}
