package pq

import (
	"bytes"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/millrace-io/millrace/internal/column"
)

const firstSlotBits = 8

// spread is random, so that no input can be made to fall into few slots.
var spread = rand.Uint64() | 1

// dictionary numbers distinct values, which are the same if their bytes are: each NaN stays the one that it was.
type dictionary struct {
	chunk
	leaf   *leaf
	slots  []uint32 // a value's index plus one; at most half are taken
	shift  uint     // that makes a slot of a hash
	hashes []uint64 // of the values, where these are not their own
}

func (d *dictionary) reset(l *leaf) {
	d.chunk.reset()
	d.leaf, d.hashes = l, d.hashes[:0]
	d.resize(firstSlotBits)
}

// size is about that of its page, but never less than a third of its memory.
func (d *dictionary) size() int { return max(len(d.data)+4*len(d.ends), 8*d.values) }

func (d *dictionary) resize(slotBits uint) {
	d.slots, _ = extend(d.slots[:0], 1<<slotBits)
	clear(d.slots)
	d.shift = 64 - slotBits
	switch d.leaf.width {
	case 4:
		refill(d, column.View[uint32](d.data))
	case 8:
		refill(d, column.View[uint64](d.data))
	default:
		refill(d, d.hashes)
	}
}

func (d *dictionary) slotOf(key uint64) int {
	return int((key ^ key>>32) * spread * spread >> (d.shift & 63))
}

func refill[T uint32 | uint64](d *dictionary, keys []T) {
	for i, key := range keys {
		at := d.slotOf(uint64(key))
		for d.slots[at] != 0 {
			at = (at + 1) & (len(d.slots) - 1)
		}
		d.slots[at] = uint32(i + 1)
	}
}

// claim gives a free slot to the value that was appended last.
func (d *dictionary) claim(slot int) uint32 {
	if d.slots[slot] = uint32(d.values); 2*d.values > len(d.slots) {
		d.resize(64 - d.shift + 1)
	}
	return uint32(d.values)
}

// add appends the indices of a chunk's values.
func (d *dictionary) add(dst []uint32, c *chunk) []uint32 {
	dst, indices := extend(dst, c.values)
	switch {
	case d.leaf.width == 4:
		addNumbers(d, indices, column.View[uint32](c.data))
	case d.leaf.width == 8:
		addNumbers(d, indices, column.View[uint64](c.data))
	case c.same:
		fill(indices, d.indexOf(c.value(d.leaf, 0)))
	default:
		for i := range indices {
			indices[i] = d.indexOf(c.value(d.leaf, i))
		}
	}
	return dst
}

func addNumbers[T uint32 | uint64](d *dictionary, indices []uint32, values []T) {
	known := column.View[T](d.data)
	for i, v := range values {
		at := d.slotOf(uint64(v))
		found := d.slots[at]
		for found != 0 && known[found-1] != v {
			at = (at + 1) & (len(d.slots) - 1)
			found = d.slots[at]
		}
		if found == 0 {
			d.appendValue(d.leaf, column.Bytes(values[i:i+1]))
			found, known = d.claim(at), column.View[T](d.data)
		}
		indices[i] = found - 1
	}
}

func (d *dictionary) indexOf(value []byte) uint32 {
	hash := xxh3.Hash(value)
	for at := d.slotOf(hash); ; at = (at + 1) & (len(d.slots) - 1) {
		switch found := d.slots[at]; {
		case found == 0:
			d.appendValue(d.leaf, value)
			d.hashes = append(d.hashes, hash)
			return d.claim(at) - 1
		case bytes.Equal(d.value(d.leaf, int(found-1)), value):
			return found - 1
		}
	}
}
