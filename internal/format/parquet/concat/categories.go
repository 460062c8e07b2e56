package concat

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

// categories gathers the distinct values of a categorical column, for the whole of a merged file.
//
// Readers take a column's categories, and their order, from its dictionary pages, which may have some that no row has.
// So the values of an input's dictionary page are "declared": they are gathered before its rows are. Each row group's
// dictionary then starts as the one before does, without which fastparquet gives rows the wrong categories.
type categories struct {
	leaf    int
	field   *toolmeta.Categorical // the merged file's, whose index may widen as inputs come
	maxSize int                   // of values

	values     chunk.Dictionary
	incomplete bool // there are too many to hold, so values has only the latest, and the rows decide each dictionary
	indices    []uint32

	seen     map[uint64]struct{} // hashes, kept only if the index has a limit
	distinct int                 // without them, it is too high once values is incomplete
}

func newCategories(l *chunk.Leaf, field *toolmeta.Categorical, maxSize int) *categories {
	c := &categories{leaf: field.Leaf, field: field, maxSize: maxSize, seen: map[uint64]struct{}{}}
	c.values.Reset(l)
	return c
}

// gather fails once the file would have more categories than its index can number, or would lose an enum's order.
//
// A wider index is no way out, because a table is read with one schema: pyarrow casts every file to the first one's
// index, and DataFusion refuses files that differ in it. Nor are more row groups: DataFusion joins their dictionaries
// to filter or to group.
func (c *categories) gather(b *chunk.Batch) error {
	declared, startsGroup := b.Declared[c.leaf]
	switch {
	case declared != nil:
		c.add(declared)
	case startsGroup:
		c.incomplete = true
	}
	c.add(&b.Columns[c.leaf])
	switch {
	case c.distinct > c.field.Limit():
		return fmt.Errorf("a merge would give the column %q more than the %d categories that its %d-bit index can number; "+
			"write it as plain values, or with a wider index", c.field.Column, c.field.Limit(), c.field.Bits)
	case c.incomplete && c.field.Enum:
		return fmt.Errorf("the enum %q has too many categories for a merge to keep their order", c.field.Column)
	}
	return nil
}

func (c *categories) add(values *chunk.Chunk) {
	l := c.values.Leaf
	before := c.values.Values
	c.indices = c.values.Add(c.indices[:0], values)
	for i := before; i < c.values.Values; i++ {
		hash := chunk.HashOf(c.values.Value(l, i))
		if _, seen := c.seen[hash]; seen {
			continue
		}
		c.distinct++
		if c.field.Limit() < toolmeta.Unlimited {
			c.seen[hash] = struct{}{}
		}
	}
	if c.values.Size() > c.maxSize {
		c.values.Reset(l)
		c.incomplete = true
	}
}
