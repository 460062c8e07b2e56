package parquet

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
)

const maxDeclaredSize = 2 * maxPageSize

// categories gathers the distinct values of a categorical column, for the whole of a merged file.
//
// Readers take a column's categories, and their order, from its dictionary pages, which may have some that no row has.
// So the values of an input's dictionary page are "declared": they are gathered before its rows are. Each row group's
// dictionary then starts as the one before does, without which fastparquet gives rows the wrong categories.
type categories struct {
	leaf    int
	field   *dictionaryField // the merged file's, whose index may widen as inputs come
	maxSize int              // of values

	values     dictionary
	incomplete bool // there are too many to hold, so values has only the latest, and the rows decide each dictionary
	indices    []uint32

	seen     map[uint64]struct{} // hashes, kept only if the index has a limit
	distinct int                 // without them, it is too high once values is incomplete
}

type categoryCount struct{ distinct, indexBits int }

// categoricalFields returns the columns that the Arrow schema calls dictionaries, and then those that only pandas'
// metadata calls categoricals, as in fastparquet's files.
func (f *Footer) categoricalFields(dictionaries []dictionaryField) []*dictionaryField {
	var fields []*dictionaryField
	add := func(field *dictionaryField) {
		added := slices.ContainsFunc(fields, func(other *dictionaryField) bool { return other.leaf == field.leaf })
		if !added && f.leaves[field.leaf].physical != parquet.Types.Boolean {
			fields = append(fields, field)
		}
	}
	if f.arrowSchema().leaves == len(f.leaves) {
		for i := range dictionaries {
			add(&dictionaries[i])
		}
	}
	for _, c := range f.pandas().categoricals {
		at := slices.IndexFunc(f.leaves, func(l leaf) bool { return slices.Equal(l.path, []string{c.column}) })
		if at >= 0 {
			add(&dictionaryField{column: c.column, leaf: at})
		}
	}
	return fields
}

// declaredValues copies a dictionary page's values. It returns nil if they are too many to declare.
func declaredValues(l *leaf, page *entries) *chunk {
	values := &chunk{}
	switch {
	case page == nil:
	case len(page.data) > maxDeclaredSize:
		return nil
	case l.width > 0:
		values.values = page.count
		values.data = slices.Clone(page.data[:page.count*l.width])
	default:
		for i := range page.count {
			values.appendValue(l, page.value(uint32(i)))
		}
	}
	return values
}

func newCategories(l *leaf, field *dictionaryField, maxSize int) *categories {
	c := &categories{leaf: field.leaf, field: field, maxSize: maxSize, seen: map[uint64]struct{}{}}
	c.values.reset(l)
	return c
}

// gather fails once the file would have more categories than its index can number, or would lose an enum's order.
//
// A wider index is no way out, because a table is read with one schema: pyarrow casts every file to the first one's
// index, and DataFusion refuses files that differ in it. Nor are more row groups: DataFusion joins their dictionaries
// to filter or to group.
func (c *categories) gather(b *Batch) error {
	declared, startsGroup := b.declared[c.leaf]
	switch {
	case declared != nil:
		c.add(declared)
	case startsGroup:
		c.incomplete = true
	}
	c.add(&b.columns[c.leaf])
	switch {
	case c.distinct > c.field.limit():
		return fmt.Errorf("a merge would give the column %q more than the %d categories that its %d-bit index can number; "+
			"write it as plain values, or with a wider index", c.field.column, c.field.limit(), c.field.bits)
	case c.incomplete && c.field.enum:
		return fmt.Errorf("the enum %q has too many categories for a merge to keep their order", c.field.column)
	}
	return nil
}

func (c *categories) add(values *chunk) {
	l := c.values.leaf
	before := c.values.values
	c.indices = c.values.add(c.indices[:0], values)
	for i := before; i < c.values.values; i++ {
		hash := hashOf(c.values.value(l, i))
		if _, seen := c.seen[hash]; seen {
			continue
		}
		c.distinct++
		if c.field.limit() < unlimited {
			c.seen[hash] = struct{}{}
		}
	}
	if c.values.size() > c.maxSize {
		c.values.reset(l)
		c.incomplete = true
	}
}

// fillDictionary gives an encoder the categories that it lacks. It must precede the rows, or these would decide the order.
func (c *categories) fillDictionary(e *encoder) {
	if c.incomplete {
		return
	}
	missing := c.values.slice(e.leaf, place{value: e.known.values}, place{value: c.values.values})
	c.indices = e.known.add(c.indices[:0], &missing)
}
