package parquet

import (
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// maxShared is the size of the largest dictionary that batches refer to, and so keep in memory.
const maxShared = 4 << 20

// entries is a dictionary that was read. A chunk of its byte arrays holds only their indices, so that each is hashed
// once, however many rows have it, and copied only if the merged file does not have it yet.
type entries struct {
	id      uint64 // never used again, as its address is
	users   atomic.Int32
	data    []byte // with slack
	count   int
	spans   []span   // of byte arrays
	hashes  []uint64 // likewise, if it is shared
	longest int
}

type span struct{ start, length uint32 }

var (
	spareEntries = sync.Pool{New: func() any { return new(entries) }}
	entriesMade  atomic.Uint64
)

func newEntries() *entries {
	e := spareEntries.Get().(*entries)
	e.id, e.count, e.spans, e.hashes, e.longest = entriesMade.Add(1), 0, e.spans[:0], e.hashes[:0], 0
	return e.hold()
}

func (e *entries) hold() *entries {
	e.users.Add(1)
	return e
}

func (e *entries) release() {
	if e != nil && e.users.Add(-1) == 0 {
		spareEntries.Put(e)
	}
}

func hashOf(value []byte) uint64 { return xxh3.Hash(value) }

// index finds the values in the data.
func (e *entries) index(l *leaf, count int) error {
	c, shared := cursor{data: e.data}, l.maxRep == 0 && len(e.data) <= maxShared
	c.take(uint64(count * l.width))
	for i := 0; l.width == 0 && i < count && c.err == nil; i++ {
		length := c.uint32()
		e.spans, e.longest = append(e.spans, span{uint32(len(e.data) - len(c.data)), length}), max(e.longest, int(length))
		if value := c.take(uint64(length)); shared {
			e.hashes = append(e.hashes, hashOf(value))
		}
	}
	e.count = count
	return c.err
}

func (e *entries) value(index uint32) []byte {
	s := e.spans[index]
	return e.data[s.start:][:s.length]
}

// appendTo copies byte arrays to a chunk.
func (e *entries) appendTo(out *chunk, indices []uint32) error {
	var ends []uint32
	out.ends, ends = extend(out.ends, len(indices))
	at, end := len(out.data), len(out.data)
	for i, index := range indices {
		end += int(e.spans[index].length)
		ends[i] = uint32(end)
	}
	if end > maxBatchSize {
		return errHugeRows
	}
	data, _ := extend(out.data, end-at+slack)
	from := e.data[:len(e.data)+slack]
	for _, index := range indices {
		s := e.spans[index]
		copyShort(data[at:], from[s.start:], int(s.length))
		at += int(s.length)
	}
	out.data = data[:end]
	return nil
}

// sizeOf measures values only if the mean could mislead: a few long ones may be in most rows.
func (e *entries) sizeOf(indices []uint32) (size int) {
	if mean := len(e.data) / e.count; e.longest+4 <= 2*mean {
		return mean * len(indices)
	}
	for _, index := range indices {
		size += 4 + int(e.spans[index].length)
	}
	return size
}

// canRefer reports whether a chunk can take more of the entries by their indices, and still be flattened.
func (c *chunk) canRefer(e *entries, more int) bool {
	return len(e.hashes) > 0 && (c.values == 0 || c.entries == e) && (c.values+more)*e.longest <= maxBatchSize
}

// flatten makes a chunk that refers to entries hold its values itself.
func (c *chunk) flatten() {
	if c.entries != nil {
		_ = c.entries.appendTo(c, c.indices) // canRefer has seen to the size
		c.entries.release()
		c.entries, c.indices, c.referred = nil, c.indices[:0], 0
	}
}

// copyShort copies between slices that have slack, and may copy that too, which spares most values a call.
func copyShort(dst, src []byte, length int) {
	if length > slack {
		copy(dst, src[:length])
		return
	}
	*(*[16]byte)(dst) = [16]byte(src)
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
}
