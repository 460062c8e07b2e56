package input

import (
	"bytes"
	"fmt"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// assembler builds arrays of a batch's rows, some at a time, in the form that package column describes. They share the
// batch's values wherever those need no change.
//
// The Row of a fault is first the number of a node's value, and becomes that of a row on its way up.
type assembler struct {
	batch   *chunk.Batch
	limits  limits.Limits
	at      []chunk.Position // in each column, after the rows at hand
	columns []chunk.Chunk    // of the rows at hand
	room    *scratch
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newAssembler(batch *chunk.Batch, l limits.Limits) *assembler {
	count := len(batch.Columns)
	return &assembler{
		batch: batch, limits: l, at: make([]chunk.Position, count), columns: make([]chunk.Chunk, count), room: scratches.Get().(*scratch),
	}
}

func (a *assembler) release() { scratches.Put(a.room) }

// next returns the next rows, which are good until it is called again.
func (a *assembler) next(root *node, rows int) (arrow.ArrayData, *fault.File) {
	a.room.used = 0
	for i := range a.columns {
		whole := &a.batch.Columns[i]
		if rows == a.batch.Rows {
			a.columns[i] = *whole
			continue
		}
		from := a.at[i]
		a.at[i] = from.AfterRows(&a.batch.Leaves[i], whole, rows)
		a.columns[i] = whole.Slice(&a.batch.Leaves[i], from, a.at[i])
	}
	return a.nested(root, shape{length: rows})
}

func (n *node) blame(bad *fault.File) *fault.File {
	bad.Cause = fmt.Sprintf("column %.200q: %s", n.path, bad.Cause)
	return bad.In(n.path, bad.Row)
}

func (n *node) damaged() *fault.File {
	return n.blame(fault.Filef(fault.Corrupt, "its levels, in this row or a later one, contradict each other"))
}

func (a *assembler) array(n *node) (arrow.ArrayData, *fault.File) {
	s, ok := shapeOf(n, &a.columns[n.leaf], a.room)
	if !ok || !a.agree(n, s) {
		return nil, n.damaged()
	}
	if len(n.kids) == 0 {
		return a.plain(n, s)
	}
	return a.nested(n, s)
}

// agree reports whether all that a node holds gives it the same shape. Each stored column has levels of its own.
func (a *assembler) agree(n *node, s shape) bool {
	if n.typ.Kind == schema.Struct && n.present == n.slot { // it is never null, and lengths are compared later
		return true
	}
	first := &a.columns[n.leaf]
	for leaf := n.leaf + 1; leaf < n.endLeaf; leaf++ {
		c := &a.columns[leaf]
		if bytes.Equal(c.Def, first.Def) && bytes.Equal(c.Rep, first.Rep) {
			continue
		}
		used := a.room.used
		other, ok := shapeOf(n, c, a.room)
		if !ok || !other.equal(s) {
			return false
		}
		a.room.used = used
	}
	return true
}

func (a *assembler) nested(n *node, s shape) (arrow.ArrayData, *fault.File) {
	buffers := [][]byte{s.validity()}
	items := s.length
	if s.offsets != nil {
		buffers = append(buffers, column.Bytes(s.offsets))
		items = int(s.offsets[s.length])
		if i, size := firstOver(s.offsets, a.limits.Items); i >= 0 {
			return nil, n.blame(a.limits.Past(limits.Items, "a list or a map has %d items", size).In("", i))
		}
	}
	children := make([]arrow.ArrayData, len(n.kids))
	for i, kid := range n.kids {
		child, bad := a.array(kid)
		if bad == nil && n.typ.Kind == schema.Map && i == 0 {
			bad = checkKeys(n, child)
		}
		if bad != nil {
			return nil, s.lift(bad)
		}
		if child.Len() != items {
			return nil, kid.damaged()
		}
		children[i] = child
	}
	return column.New(n.arrow, s.length, s.nulls, children, buffers...), nil
}

// lift makes the fault of a list's item one of the list.
func (s shape) lift(bad *fault.File) *fault.File {
	if s.offsets != nil {
		item := bad.Row
		bad.Row = sort.Search(s.length-1, func(i int) bool { return int(s.offsets[i+1]) > item })
	}
	return bad
}

func checkKeys(n *node, keys arrow.ArrayData) *fault.File {
	valid := column.ValidityOf(keys)
	for i := 0; valid != nil && i < keys.Len(); i++ {
		if !valid.Has(i) {
			return n.blame(badValue(i, fault.Corrupt, "a map has a null key"))
		}
	}
	return nil
}

// firstOver finds the first value that is longer than a limit, or returns -1.
func firstOver(offsets []int32, limit int64) (index int, size int32) {
	last := len(offsets) - 1
	for i := 0; int64(offsets[last]) > limit && i < last; i++ {
		if size := offsets[i+1] - offsets[i]; int64(size) > limit {
			return i, size
		}
	}
	return -1, 0
}

func (a *assembler) plain(n *node, s shape) (arrow.ArrayData, *fault.File) {
	c := &a.columns[n.leaf]
	switch {
	case c.Values != s.length-s.nulls:
		return nil, n.damaged()
	case n.typ.Kind == schema.Null && c.Values > 0:
		return nil, n.blame(badValue(s.placeOf(0), fault.Corrupt, "it has a value, though its type says that all are null"))
	case c.Values == 0:
		return column.Nulls(n.arrow, s.length), nil
	}
	leaf := &a.batch.Leaves[n.leaf]
	v := values{count: c.Values, width: leaf.Width, data: c.Data, ends: c.Ends, isInteger: leaf.IsInteger()}
	if n.convert != nil {
		if bad := n.convert(&v, a.room); bad != nil {
			bad.Row = s.placeOf(bad.Row)
			return nil, n.blame(bad)
		}
	}
	if n.typ.Kind != schema.String && n.typ.Kind != schema.Bytes {
		return column.New(n.arrow, s.length, s.nulls, nil, s.validity(), a.fixed(s, &v)), nil
	}
	offsets := spreadEnds(s, &v, a.room)
	if i, size := firstOver(offsets, a.limits.ValueSize); i >= 0 {
		return nil, n.blame(a.limits.Past(limits.ValueSize, "a value has %d bytes", size).In("", i))
	}
	return column.New(n.arrow, s.length, s.nulls, nil, s.validity(), column.Bytes(offsets), v.data), nil
}

// placeOf takes the number of a value among those that are not null.
func (s shape) placeOf(value int) int {
	valid := column.Validity(s.validity())
	for i := 0; ; i++ {
		value -= bit(valid.Has(i))
		if value < 0 {
			return i
		}
	}
}

// fixed returns the buffer of values that have one width. Those of one byte are booleans.
func (a *assembler) fixed(s shape, v *values) []byte {
	switch v.width {
	case 4:
		return spread[uint32](s, v.data, a.room)
	case 8:
		return spread[uint64](s, v.data, a.room)
	case 16:
		return spread[decimal128.Num](s, v.data, a.room)
	}
	flags := spread[uint8](s, v.data, a.room)
	packed := take[byte](a.room, (s.length+7)/8)
	clear(packed)
	for i, flag := range flags {
		packed[i>>3] |= flag << (i & 7)
	}
	return packed
}
