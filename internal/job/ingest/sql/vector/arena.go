package vector

import (
	"unsafe"

	"github.com/millrace-io/millrace/internal/data/column"
)

// Arena hands out the buffers of one batch, and reuses their memory for the next. The nil arena allocates as usual.
type Arena struct {
	words []uint64
	asked int // words, since the last reset
}

// maxArenaWords bounds what an arena keeps after a batch that was unusually large.
const maxArenaWords = 8 << 20 / 8

// Reset takes back all buffers.
func (a *Arena) Reset() {
	if a.asked > len(a.words) && len(a.words) < maxArenaWords {
		a.words = make([]uint64, min(a.asked+a.asked/4, maxArenaWords))
	}
	a.asked = 0
}

// Make returns n zero values, and never nil. T must hold no pointer, unless it is string.
func Make[T any](a *Arena, n int) []T {
	_, isText := any((*T)(nil)).(*string)
	if a == nil || n == 0 || isText {
		return make([]T, n)
	}
	var zero T
	start := a.asked
	a.asked += (n*int(unsafe.Sizeof(zero)) + 7) / 8
	if a.asked > len(a.words) {
		return make([]T, n)
	}
	words := a.words[start:a.asked]
	clear(words)
	return column.View[T](column.Bytes(words))[:n:n]
}
