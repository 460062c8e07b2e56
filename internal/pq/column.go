package pq

import (
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-io/millrace/internal/column"
)

// stepSize is about how many levels go to the encoder at once.
const stepSize = 2048

// scratch holds levels and values in the form that the encoders take.
type scratch struct {
	def, rep []int16
	data     []byte
	arrays   []parquet.ByteArray
	fixed    []parquet.FixedLenByteArray
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// writeColumn joins small chunks, since each call of an encoder has a price. Chunks end between rows, as pages must.
func writeColumn(out file.ColumnChunkWriter, l *leaf, chunks []chunk) error {
	s := scratches.Get().(*scratch)
	for i := range chunks {
		s.add(l, &chunks[i])
		if len(s.def) < stepSize && i < len(chunks)-1 {
			continue
		}
		if err := s.write(out, l); err != nil {
			return err
		}
		s.reset()
	}
	s.release()
	return nil
}

func (s *scratch) reset() {
	clear(s.arrays) // or the pool would keep the fragments alive
	clear(s.fixed)
	s.def, s.rep, s.data, s.arrays, s.fixed = s.def[:0], s.rep[:0], s.data[:0], s.arrays[:0], s.fixed[:0]
}

func (s *scratch) release() {
	s.reset()
	scratches.Put(s)
}

func (s *scratch) add(l *leaf, c *chunk) {
	if len(c.def) == 0 {
		start := len(s.def)
		s.def = slices.Grow(s.def, c.levels)[:start+c.levels]
		all := s.def[start:]
		all[0] = int16(l.maxDef)
		for n := 1; n < len(all); n *= 2 {
			copy(all[n:], all[:n])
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
		if c.data == nil {
			c.data = []byte{} // statistics take a nil value for none, and would leave the empty string out of their bounds
		}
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
