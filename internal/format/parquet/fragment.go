package parquet

import (
	"encoding/binary"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// Fragment is some rows, shredded. It never leaves the process that made it, so its form is no stored format.
//
// Each column in turn has four uint32 (levels, values, bytes of data, flags), then its
// definition levels unless all are the highest, its repetition levels if it is repeated, the end of each value if
// they are byte arrays that differ, and the data. Each part is padded to 8 bytes, so that it can be viewed in place.
type Fragment []byte

const (
	hasDef = 1 << iota
	isSame
)

const chunkHeaderSize = 16

func padded(n int) int { return (n + 7) &^ 7 }

func (f Fragment) appendChunk(c *chunk.Chunk) Fragment {
	flags := min(len(c.Def), hasDef)
	if c.Same {
		flags |= isSame
	}
	for _, n := range [...]int{c.Levels, c.Values, len(c.Data), flags} {
		f = binary.LittleEndian.AppendUint32(f, uint32(n))
	}
	var zeros [8]byte
	for _, part := range [...][]byte{c.Def, c.Rep, column.Bytes(c.Ends), c.Data} {
		f = append(append(f, part...), zeros[:padded(len(part))-len(part)]...)
	}
	return f
}

// cutChunk takes the first column off a fragment.
func (f Fragment) cutChunk(l *chunk.Leaf) (chunk.Chunk, Fragment) {
	header := column.View[uint32](f[:chunkHeaderSize])
	c := chunk.Chunk{Levels: int(header[0]), Values: int(header[1]), Same: header[3]&isSame != 0}
	f = f[chunkHeaderSize:]
	cut := func(n int) []byte {
		part := f[:n]
		f = f[padded(n):]
		return part
	}
	if header[3]&hasDef != 0 {
		c.Def = cut(c.Levels)
	}
	if l.MaxRep > 0 {
		c.Rep = cut(c.Levels)
	}
	if l.Width == 0 && !c.Same {
		c.Ends = column.View[uint32](cut(4 * c.Values))
	}
	c.Data = cut(int(header[2]))
	return c, f
}
