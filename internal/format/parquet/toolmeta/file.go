// Package toolmeta understands the keys that other tools put in a Parquet footer: Arrow's schema, the metadata of pandas
// and GeoParquet, and Spark's version. It says which files' keys mean the same, and what a merged file's keys must be.
//
// A marker is a key that changes how values are read. A categorical is a column whose dictionary is part of its type.
package toolmeta

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// File is a file's footer keys, with what they describe.
type File struct {
	Keys   []KeyValue
	Rows   int64
	Leaves []chunk.Leaf
}

// Markers lists the keys that change how values are read, each in a form that is the same wherever it means the same.
func (f File) Markers() []string { return canonicalMarkers(f.Keys) }

// RangeIndexes names the levels of a pandas index that are data, but are stored as a range and in no column.
func (f File) RangeIndexes() []string {
	var names []string
	for _, index := range f.pandas().labelRanges(f.Rows) {
		names = append(names, fmt.Sprintf("range %d %s", index.level, index.Name))
	}
	return names
}

// Categoricals returns the columns that have a dictionary type.
func (f File) Categoricals() []*Categorical { return f.categoricalFields(f.arrowSchema().dictionaries) }

// categoricalFields returns the columns that the Arrow schema calls dictionaries, and then those that only pandas'
// metadata calls categoricals, as in fastparquet's files.
func (f File) categoricalFields(dictionaries []Categorical) []*Categorical {
	var fields []*Categorical
	add := func(field *Categorical) {
		added := slices.ContainsFunc(fields, func(other *Categorical) bool { return other.Leaf == field.Leaf })
		if !added && f.Leaves[field.Leaf].Physical != parquet.Types.Boolean {
			fields = append(fields, field)
		}
	}
	if f.arrowSchema().leaves == len(f.Leaves) {
		for i := range dictionaries {
			add(&dictionaries[i])
		}
	}
	for _, c := range f.pandas().categoricals {
		at := slices.IndexFunc(f.Leaves, func(l chunk.Leaf) bool { return slices.Equal(l.Path, []string{c.column}) })
		if at >= 0 {
			add(&Categorical{Column: c.column, Leaf: at})
		}
	}
	return fields
}

// CheckCopy refuses a file that a merge would change.
func (f File) CheckCopy() error {
	hints := f.arrowSchema()
	pandas := f.pandas()
	// Only the dictionary pages give the order of categories, and those of two files need not agree.
	const ordered = "the column %q has ordered categories, whose order a merge could change"
	for _, d := range hints.dictionaries {
		if d.ordered {
			return fmt.Errorf(ordered, d.Column)
		}
		if d.Limit() < Unlimited && hints.leaves != len(f.Leaves) {
			return fmt.Errorf("its Arrow schema does not fit its columns, so the categories of %q cannot be counted", d.Column)
		}
	}
	for _, c := range pandas.categoricals {
		if c.ordered {
			return fmt.Errorf(ordered, c.column)
		}
	}
	if pandas.hidesLabels {
		return errors.New("its pandas metadata has a named range index, and is no valid JSON, so a merge would lose the index")
	}
	return nil
}

// CheckSort refuses a file whose rows cannot be put in another order.
func (f File) CheckSort() error {
	if ranges := f.pandas().labelRanges(f.Rows); len(ranges) > 0 {
		return fmt.Errorf("its pandas index %s is stored as a range, which sorting would lose; compact without --sort-by", ranges[0].Name)
	}
	return nil
}
