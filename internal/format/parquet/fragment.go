package parquet

import (
	"encoding/binary"

	"github.com/millrace-io/millrace/internal/data/column"
)

// Fragment is some rows, shredded. It never leaves the process that made it, so its form is no stored format.
//
// Each column in turn has four uint32 (levels, values, bytes of data, flags), then its
// definition levels unless all are the highest, its repetition levels if it is repeated, the end of each value if
// they are byte arrays that differ, and the data. Each part is padded to 8 bytes, so that it can be viewed in place.
type Fragment []byte

// chunk is one column of a fragment.
type chunk struct {
	levels, values int
	def, rep       []uint8
	ends           []uint32
	data           []byte
	same           bool // all its byte arrays are the one that is its data, as in a column that the table is partitioned by

	// In a batch, byte arrays may be given by these instead. See [chunk.flatten].
	entries  *entries
	indices  []uint32
	referred int // about the size that they would then take, and never under half of it
}

const (
	hasDef = 1 << iota
	isSame
)

const chunkHeaderSize = 16

func padded(n int) int { return (n + 7) &^ 7 }

func (f Fragment) appendChunk(c *chunk) Fragment {
	flags := min(len(c.def), hasDef)
	if c.same {
		flags |= isSame
	}
	for _, n := range [...]int{c.levels, c.values, len(c.data), flags} {
		f = binary.LittleEndian.AppendUint32(f, uint32(n))
	}
	var zeros [8]byte
	for _, part := range [...][]byte{c.def, c.rep, column.Bytes(c.ends), c.data} {
		f = append(append(f, part...), zeros[:padded(len(part))-len(part)]...)
	}
	return f
}

// cutChunk takes the first column off a fragment.
func (f Fragment) cutChunk(l *leaf) (chunk, Fragment) {
	header := column.View[uint32](f[:chunkHeaderSize])
	c := chunk{levels: int(header[0]), values: int(header[1]), same: header[3]&isSame != 0}
	f = f[chunkHeaderSize:]
	cut := func(n int) []byte {
		part := f[:n]
		f = f[padded(n):]
		return part
	}
	if header[3]&hasDef != 0 {
		c.def = cut(c.levels)
	}
	if l.maxRep > 0 {
		c.rep = cut(c.levels)
	}
	if l.width == 0 && !c.same {
		c.ends = column.View[uint32](cut(4 * c.values))
	}
	c.data = cut(int(header[2]))
	return c, f
}

// value returns the bytes of value i.
func (c *chunk) value(l *leaf, i int) []byte {
	switch {
	case l.width > 0:
		return c.data[i*l.width:][:l.width]
	case c.same:
		return c.data
	case i == 0:
		return c.data[:c.ends[0]]
	default:
		return c.data[c.ends[i-1]:c.ends[i]]
	}
}
