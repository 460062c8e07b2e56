package input

import (
	"math/bits"
	"slices"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// shape is what the levels of one stored column say of a node above it, or of the column itself.
type shape struct {
	length  int
	nulls   int
	valid   []uint64 // nil if there is no null
	offsets []int32  // of a list or a map
}

func (s shape) equal(o shape) bool {
	return s.length == o.length && slices.Equal(s.valid, o.valid) && slices.Equal(s.offsets, o.offsets)
}

func (s shape) validity() []byte {
	if s.valid == nil {
		return nil
	}
	return column.Bytes(s.valid)[:(s.length+7)/8]
}

// shapeOf reports false for levels that no rows have.
func shapeOf(n *node, c *chunk.Chunk, room *scratch) (shape, bool) {
	if n.typ.Kind == schema.List || n.typ.Kind == schema.Map {
		return listShape(n.levels, c, room)
	}
	if len(c.Rep) == 0 || c.Values == c.Levels && len(n.kids) == 0 {
		if c.Values == c.Levels || n.present == 0 {
			return shape{length: c.Levels}, true
		}
		return withNulls(c.Def, n.present, room), true
	}
	own := take[uint8](room, c.Levels)
	count := 0
	for i, def := range c.Def {
		own[count] = def
		count += bit(def >= n.slot) & bit(c.Rep[i] <= n.rep)
	}
	return withNulls(own[:count], n.present, room), true
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func listShape(l levels, c *chunk.Chunk, room *scratch) (shape, bool) {
	own := take[uint8](room, c.Levels)
	offsets := take[int32](room, c.Levels+1)
	var count, items, broken, hadItem int
	for i, def := range c.Def {
		rep := c.Rep[i]
		starts := bit(rep <= l.rep)
		hasItem := bit(def > l.present)
		own[count] = def
		offsets[count] = int32(items)
		count += starts & bit(def >= l.slot)
		items += hasItem & bit(rep <= l.rep+1)
		broken |= (starts | hasItem&hadItem) ^ 1 // it goes on within a list that is null or empty
		hadItem = hasItem
	}
	offsets[count] = int32(items)
	s := withNulls(own[:count], l.present, room)
	s.offsets = offsets[:count+1]
	return s, broken == 0
}

// withNulls takes the definition level of each value of a node.
func withNulls(defs []uint8, present uint8, room *scratch) shape {
	s := shape{length: len(defs), nulls: len(defs), valid: take[uint64](room, (len(defs)+63)/64)}
	for w := range s.valid {
		var word uint64
		for i, def := range defs[64*w : min(64*w+64, len(defs))] {
			word |= uint64(bit(def >= present)) << (i & 63)
		}
		s.valid[w] = word
		s.nulls -= bits.OnesCount64(word)
	}
	if s.nulls == 0 {
		s.valid = nil
	}
	return s
}

// spread puts values in their places, with zeros under the nulls.
func spread[T any](s shape, dense []byte, room *scratch) []byte {
	if s.nulls == 0 {
		return dense
	}
	from := column.View[T](dense)
	out := take[T](room, s.length)
	clear(out)
	next := 0
	for w, word := range s.valid {
		for ; word != 0; word &= word - 1 {
			out[64*w+bits.TrailingZeros64(word)] = from[next]
			next++
		}
	}
	return column.Bytes(out)
}

// spreadEnds returns the offsets of strings, among which a null has no length.
func spreadEnds(s shape, v *values, room *scratch) []int32 {
	dense := take[int32](room, v.count+1)
	dense[0] = 0
	copy(column.Bytes(dense[1:]), column.Bytes(v.ends))
	for i := 1; v.width > 0 && i < len(dense); i++ {
		dense[i] = int32(i * v.width)
	}
	if s.nulls == 0 {
		return dense
	}
	offsets := take[int32](room, s.length+1)
	offsets[0] = 0
	next := uint64(0)
	for i := range s.length {
		next += s.valid[i>>6] >> (i & 63) & 1
		offsets[i+1] = dense[next]
	}
	return offsets
}
