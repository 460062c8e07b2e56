package toolmeta

import (
	"fmt"
	"slices"
)

// Description gathers what a merged file's footer keys must say of its rows, from inputs of one kind.
type Description struct {
	// Categoricals are the merged file's. Their indices widen as inputs are added.
	Categoricals []*Categorical

	rows   int64
	keys   []KeyValue
	labels []rangeIndex

	schema       *arrowSchema // the first input's
	schemaKeys   []KeyValue
	dictionaries []Categorical // each with the widest index that an input has
}

// NewDescription starts with a merge's first input.
func NewDescription(first File) *Description {
	schema := first.arrowSchema()
	d := &Description{
		rows:         first.Rows,
		keys:         first.Keys,
		labels:       first.pandas().labelRanges(first.Rows),
		schema:       schema,
		schemaKeys:   schema.keys,
		dictionaries: slices.Clone(schema.dictionaries),
	}
	d.Categoricals = first.categoricalFields(d.dictionaries)
	return d
}

// Add takes the next input. It fails if no description is true of its rows together with those before.
func (d *Description) Add(f File) error {
	rows := f.Rows
	schema := f.arrowSchema()
	if len(d.labels) > 0 {
		for i, next := range f.pandas().labelRanges(rows) {
			joined, ok := d.labels[i].followedBy(next)
			if !ok {
				return fmt.Errorf("the pandas index %s is stored as a range, and the next file's does not continue it; "+
					"write the files with index=True", next.Name)
			}
			d.labels[i] = joined
		}
	}
	for i, other := range schema.dictionaries {
		d.dictionaries[i].Bits = max(d.dictionaries[i].Bits, other.Bits)
	}
	d.keys = mergeKeys(d.keys, d.rows, f.Keys, rows)
	d.schemaKeys = mergeKeys(d.schemaKeys, d.rows, schema.keys, rows)
	d.rows += rows
	return nil
}

// FooterKeys returns the merged file's keys, given the number of categories in each categorical column, by its number.
// It also rewrites the copies of the keys in the Arrow schema, which are the ones that pyarrow reads.
func (d *Description) FooterKeys(distinct map[int]int) []KeyValue {
	merged := frame{rows: d.rows, labels: d.labels, categories: map[string]categoryCount{}}
	for _, c := range d.Categoricals {
		merged.categories[c.Column] = categoryCount{distinct: distinct[c.Leaf], indexBits: c.Bits}
	}
	schemaKeys := rewriteKey(d.schemaKeys, pandasKey, merged.describe)
	keys := rewriteKey(d.keys, pandasKey, merged.describe)
	return rewriteKey(keys, hintsKey, func(text string) string { return d.schema.rewrite(text, schemaKeys, d.dictionaries) })
}

type categoryCount struct{ distinct, indexBits int }
