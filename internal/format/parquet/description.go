package parquet

import (
	"fmt"
	"slices"
)

// description gathers what a merged file's footer keys must say of its rows, from inputs of one kind.
type description struct {
	rows   int64
	keys   []keyValue
	labels []rangeIndex

	schema       *arrowSchema // the first input's
	schemaKeys   []keyValue
	dictionaries []dictionaryField // each with the widest index that an input has
}

func newDescription(first *Footer) *description {
	schema := first.arrowSchema()
	return &description{
		rows:         first.Rows(),
		keys:         keyValues(first.meta.KeyValueMetadata()),
		labels:       first.pandas().labelRanges(first.Rows()),
		schema:       schema,
		schemaKeys:   schema.keys,
		dictionaries: slices.Clone(schema.dictionaries),
	}
}

// add takes the next input. It fails if no description is true of its rows together with those before.
func (d *description) add(f *Footer) error {
	rows, schema := f.Rows(), f.arrowSchema()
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
		d.dictionaries[i].bits = max(d.dictionaries[i].bits, other.bits)
	}
	d.keys = mergeKeys(d.keys, d.rows, keyValues(f.meta.KeyValueMetadata()), rows)
	d.schemaKeys = mergeKeys(d.schemaKeys, d.rows, schema.keys, rows)
	d.rows += rows
	return nil
}

// footerKeys also rewrites the copies of the keys in the Arrow schema, which are the ones that pyarrow reads.
func (d *description) footerKeys(columns []*categories) []keyValue {
	merged := frame{rows: d.rows, labels: d.labels, categories: map[string]categoryCount{}}
	for _, c := range columns {
		merged.categories[c.field.column] = categoryCount{distinct: c.distinct, indexBits: c.field.bits}
	}
	schemaKeys := rewriteKey(d.schemaKeys, pandasKey, merged.describe)
	keys := rewriteKey(d.keys, pandasKey, merged.describe)
	return rewriteKey(keys, hintsKey, func(text string) string { return d.schema.rewrite(text, schemaKeys, d.dictionaries) })
}
