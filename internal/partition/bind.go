package partition

import (
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/schema"
)

// Binding is a spec applied to the schema of one file.
type Binding struct {
	spec    Spec
	columns []boundColumn

	// Stored is the file's schema without the columns that live in folder names alone.
	Stored schema.Type
}

type boundColumn struct {
	route []int // field indexes from the row down to the column
	typ   schema.Type
}

var timeKinds = []schema.Kind{
	schema.Timestamp, schema.Date, schema.String, schema.Int, schema.Long, schema.Double, schema.Null,
}

// Bind finds each term's column in a file's schema.
func (s Spec) Bind(row schema.Type) (*Binding, error) {
	b := &Binding{spec: s, Stored: row}
	inFolder := make([]bool, len(row.Fields))
	for _, t := range s.Terms {
		route, typ := resolve(row, t.Column)
		namesake := row.Find(t.Key)
		var err *fault.File
		switch {
		case route == nil:
			err = fault.Filef(fault.Partition, "there is no column %q to partition by; the columns are: %s",
				t.Column, strings.Join(row.Paths(), ", "))
		case typ.Nested():
			err = fault.Filef(fault.Partition, "the partition column %q is %s, not a single value", t.Column, typ)
		case t.function != "" && !slices.Contains(timeKinds, typ.Kind):
			err = fault.Filef(fault.Partition, "%s needs a time, but the column %q is %s", t, t.Column, typ)
		case namesake >= 0 && (t.function != "" || len(route) > 1 || route[0] != namesake):
			err = fault.Filef(fault.Partition,
				"the key of %s would hide the column %q, whose values would be lost; give the key another name",
				t, row.Fields[namesake].Name)
		}
		if err != nil {
			return nil, err.In(t.Column, 0)
		}
		if namesake >= 0 {
			inFolder[namesake] = true
		}
		b.columns = append(b.columns, boundColumn{route, typ})
	}
	b.Stored.Fields = nil
	for i, f := range row.Fields {
		if !inFolder[i] {
			b.Stored.Fields = append(b.Stored.Fields, f)
		}
	}
	return b, nil
}

// resolve follows a dotted path. A field's own name may hold dots too.
func resolve(t schema.Type, path string) ([]int, schema.Type) {
	if t.Kind != schema.Struct {
		return nil, t
	}
	if i := t.Find(path); i >= 0 {
		return []int{i}, t.Fields[i]
	}
	for dot, c := range path {
		if c != '.' {
			continue
		}
		if i := t.Find(path[:dot]); i >= 0 {
			if route, typ := resolve(t.Fields[i], path[dot+1:]); route != nil {
				return append([]int{i}, route...), typ
			}
		}
	}
	return nil, t
}
