package input

import (
	"unsafe"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
)

// scratch has the buffers of one batch's arrays. The next batch asks for much the same, in the same order.
type scratch struct {
	buffers [][]uint64
	used    int
}

// take returns room for values that have no pointers. It holds anything.
func take[T any](s *scratch, count int) []T {
	if s.used == len(s.buffers) {
		s.buffers = append(s.buffers, nil)
	}
	var zero T
	words, _ := codec.Extend(s.buffers[s.used][:0], count*int(unsafe.Sizeof(zero))/8+2)
	s.buffers[s.used] = words
	s.used++
	return column.View[T](column.Bytes(words))[:count]
}
