package chunk

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
)

const (
	firstSlotBits = 8

	// Values are looked up so many at a time. Where the table is too large for a core's cache, all that they need is first
	// loaded in loops that do nothing else, so that the waits for memory overlap.
	lookups    = 128
	coldValues = 2048
)

// spread is random, so that no input can be made to fall into few slots.
var spread = rand.Uint64() | 1

// Dictionary numbers distinct values, which are the same if their bytes are: each NaN stays the one that it was.
type Dictionary struct {
	Chunk
	Leaf   *Leaf
	slots  []uint32 // a value's index plus one, and above that a tag from its hash; at most half are taken
	shift  uint     // that makes a slot of a hash
	hashes []uint64 // of the values, where these are not their own

	// The indices here, plus one, of the values in the dictionary page that a chunk referred to last; 0 for those that
	// no row has yet.
	source uint64
	mapped []uint32
	warmed uint32
}

// Reset empties the dictionary, for a column's values.
func (d *Dictionary) Reset(l *Leaf) {
	d.Chunk.Reset()
	d.Leaf = l
	d.hashes = d.hashes[:0]
	d.source = 0
	d.resize(firstSlotBits)
}

// Size is about that of its page, but never less than a third of its memory.
func (d *Dictionary) Size() int { return max(len(d.Data)+4*len(d.Ends), 8*d.Values) }

// Subset copies the values whose indices are marked.
func (d *Dictionary) Subset(marked []bool) *Chunk {
	var values Chunk
	for i, wanted := range marked {
		if wanted {
			values.AppendValue(d.Leaf, d.Value(d.Leaf, i))
		}
	}
	return &values
}

func (d *Dictionary) resize(slotBits uint) {
	d.slots, _ = codec.Extend(d.slots[:0], 1<<slotBits)
	clear(d.slots)
	d.shift = 64 - slotBits
	switch d.Leaf.Width {
	case 4:
		refill(d, column.View[uint32](d.Data))
	case 8:
		refill(d, column.View[uint64](d.Data))
	default:
		refill(d, d.hashes)
	}
}

// place returns the first slot to try for a key, and its tag, which spares looking at most values in the way.
func (d *Dictionary) place(key uint64) (slot, tag uint32) {
	mixed := (key ^ key>>32) * spread
	return uint32(mixed >> (d.shift & 63)), uint32(mixed>>8) &^ d.mask()
}

func (d *Dictionary) mask() uint32 { return uint32(len(d.slots) - 1) }

// probe goes on to a slot that is free or has a tag, and returns the index in it plus one, or 0.
func (d *Dictionary) probe(slot, tag uint32) (at, found uint32) {
	for mask := d.mask(); ; slot++ {
		if found = d.slots[slot&mask]; found == 0 || found&^mask == tag {
			return slot & mask, found & mask
		}
	}
}

func refill[T uint32 | uint64](d *Dictionary, keys []T) {
	for i, key := range keys {
		at, tag := d.place(uint64(key))
		for d.slots[at] != 0 {
			at = (at + 1) & d.mask()
		}
		d.slots[at] = tag | uint32(i+1)
	}
}

// claim gives a free slot to the value that was appended last.
func (d *Dictionary) claim(slot, tag uint32) uint32 {
	d.slots[slot] = tag | uint32(d.Values)
	if 2*d.Values > len(d.slots) {
		d.resize(64 - d.shift + 1)
	}
	return uint32(d.Values)
}

// Add appends the indices of a chunk's values.
func (d *Dictionary) Add(dst []uint32, c *Chunk) []uint32 {
	dst, indices := codec.Extend(dst, c.Values)
	switch {
	case d.Leaf.Width == 4:
		addNumbers(d, indices, column.View[uint32](c.Data))
	case d.Leaf.Width == 8:
		addNumbers(d, indices, column.View[uint64](c.Data))
	case c.Same:
		codec.Fill(indices, d.indexOf(c.Data, HashOf(c.Data), 0))
	case c.Dictionary != nil:
		d.addEntries(indices, c)
	default:
		var hashes [lookups]uint64
		var guesses [lookups]uint32
		for from := 0; from < c.Values; from += lookups {
			some := hashes[:min(lookups, c.Values-from)]
			for i := range some {
				some[i] = HashOf(c.Value(d.Leaf, from+i))
			}
			guess(d, &guesses, some)
			for i, hash := range some {
				indices[from+i] = d.indexOf(c.Value(d.Leaf, from+i), hash, guesses[i])
			}
		}
	}
	return dst
}

// addEntries adds only those that a row has, since the bounds are taken from the dictionary.
func (d *Dictionary) addEntries(indices []uint32, c *Chunk) {
	e := c.Dictionary
	if d.source != e.id {
		d.source = e.id
		d.mapped, _ = codec.Extend(d.mapped[:0], e.Count)
		clear(d.mapped)
	}
	var room, guesses [lookups]uint32
	var hashes [lookups]uint64
	for some := range slices.Chunk(c.Indices, lookups) {
		fresh := room[:0]
		for _, index := range some {
			if d.mapped[index] == 0 {
				hashes[len(fresh)], fresh = e.hashes[index], append(fresh, index)
			}
		}
		guess(d, &guesses, hashes[:len(fresh)])
		for i, index := range fresh {
			d.mapped[index] = d.indexOf(e.value(index), hashes[i], guesses[i]) + 1
		}
	}
	for i, index := range c.Indices {
		indices[i] = d.mapped[index] - 1
	}
}

// guess finds each key's likely index, plus one, and loads its value. It finds 0 for most new keys, and for a few old ones.
// No branch here depends on what is loaded, so no load waits for the one before.
func guess[T uint32 | uint64](d *Dictionary, guesses *[lookups]uint32, keys []T) {
	if d.Values < coldValues {
		return
	}
	found, slots, mask := guesses[:len(keys)], d.slots, d.mask()
	for i, key := range keys {
		at, tag := d.place(uint64(key))
		first, second, third := slots[at]^tag, slots[(at+1)&mask]^tag, slots[(at+2)&mask]^tag
		best := min(first, second, third) // only the same tag leaves nothing above the mask
		if best > mask {
			best = 0
		}
		found[i] = best
	}
	data, sum := d.Data, uint32(0)
	if width := uint32(d.Leaf.Width); width > 0 {
		for _, index := range found {
			sum += uint32(data[max(index*width, 1)-1])
		}
	} else {
		var ends [lookups]uint32
		for i, index := range found {
			ends[i] = d.Ends[max(index, 1)-1]
		}
		for _, end := range ends[:len(found)] {
			sum += uint32(data[max(end, 1)-1]) + uint32(data[max(end, 32)-32])
		}
	}
	d.warmed = sum // or the loads would be compiled away
}

func addNumbers[T uint32 | uint64](d *Dictionary, indices []uint32, values []T) {
	known := column.View[T](d.Data)
	var guesses [lookups]uint32
	for i, v := range values {
		if i%lookups == 0 {
			guess(d, &guesses, values[i:min(i+lookups, len(values))])
		}
		if likely := guesses[i%lookups]; likely != 0 && known[likely-1] == v {
			indices[i] = likely - 1
			continue
		}
		at, tag := d.place(uint64(v))
		at, found := d.probe(at, tag)
		for found != 0 && known[found-1] != v {
			at, found = d.probe(at+1, tag)
		}
		if found == 0 {
			d.AppendValue(d.Leaf, column.Bytes(values[i:i+1]))
			found, known = d.claim(at, tag), column.View[T](d.Data)
		}
		indices[i] = found - 1
	}
}

func (d *Dictionary) indexOf(value []byte, hash uint64, likely uint32) uint32 {
	if likely != 0 && bytes.Equal(d.Value(d.Leaf, int(likely-1)), value) {
		return likely - 1
	}
	at, tag := d.place(hash)
	at, found := d.probe(at, tag)
	for found != 0 && !bytes.Equal(d.Value(d.Leaf, int(found-1)), value) {
		at, found = d.probe(at+1, tag)
	}
	if found == 0 {
		d.AppendValue(d.Leaf, value)
		d.hashes = append(d.hashes, hash)
		found = d.claim(at, tag)
	}
	return found - 1
}
