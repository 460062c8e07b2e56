// Package cast gives a file's rows the table's schema, and refuses any value that would not survive it.
package cast

import (
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Func casts one array. The result may share its buffers.
type Func func(arrow.ArrayData) (arrow.ArrayData, *fault.File)

// New compiles a cast. Fields are matched by name; those that from lacks are null, and those that to lacks are left out.
func New(from, to schema.Type) Func { return compile(from, to, "") }

func compile(from, to schema.Type, path string) Func {
	switch {
	case from.Equal(to):
		return func(d arrow.ArrayData) (arrow.ArrayData, *fault.File) { return d, nil }
	case from.Alike(to):
		return compileNested(from, to, path)
	}
	convert := converterFor(from, to)
	target := to.Arrow()
	return func(d arrow.ArrayData) (arrow.ArrayData, *fault.File) {
		if d.NullN() == d.Len() {
			return column.Nulls(target, d.Len()), nil
		}
		if convert == nil {
			return nil, fault.Filef(fault.Schema, "column %q is %s in the file but %s in the table", path, from, to).
				In(path, firstValue(d))
		}
		buffers, bad := convert(d)
		if bad != nil {
			return nil, fault.Filef(fault.Schema, "column %q is %s in the file but %s in the table, which cannot hold %s%s",
				path, from, to, bad.value, hint(from, to)).In(path, bad.index)
		}
		return column.New(target, d.Len(), d.NullN(), nil, append([][]byte{column.Buffer(d, 0)}, buffers...)...), nil
	}
}

func hint(from, to schema.Type) string {
	if from.Kind == schema.Long && to.Kind == schema.Int {
		return "; --widen lets the column become long"
	}
	return ""
}

func firstValue(d arrow.ArrayData) int {
	valid, i := column.ValidityOf(d), 0
	for !valid.Has(i) {
		i++
	}
	return i
}

func compileNested(from, to schema.Type, path string) Func {
	match := schema.Match(from, to)
	target := to.Arrow()
	casts := make([]Func, len(match))
	for i, j := range match {
		source := schema.Of(schema.Null)
		if j >= 0 {
			source = from.Fields[j]
		}
		casts[i] = compile(source, to.Fields[i], to.Child(path, i))
	}
	return func(d arrow.ArrayData) (arrow.ArrayData, *fault.File) {
		in := column.Children(d)
		out := make([]arrow.ArrayData, len(match))
		buffers := [][]byte{column.Buffer(d, 0)}
		if to.Kind != schema.Struct {
			buffers = append(buffers, column.Buffer(d, 1))
		}
		for i, j := range match {
			var err *fault.File
			if j < 0 {
				out[i], err = casts[i](column.Nulls(arrow.Null, d.Len()))
			} else {
				out[i], err = casts[i](in[j])
			}
			if err == nil {
				continue
			}
			if to.Kind != schema.Struct {
				offsets := column.Offsets(d)
				item := err.Row
				err.Row = sort.Search(d.Len(), func(row int) bool { return int(offsets[row+1]) > item })
			}
			return nil, err
		}
		return column.New(target, d.Len(), d.NullN(), out, buffers...), nil
	}
}
