package json

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// resolver turns shapes into types.
type resolver struct {
	keepsNullFields bool // see [format.Config]
	maxDepth        int  // from which new objects and arrays are JSON text
	size            int  // of the schema so far, as by [sizeOf]
}

// resolve returns the known columns and the new ones. If they would be too many, it keeps ever shallower objects as JSON
// text, and only then leaves fields out.
func resolve(root *shape, maxDepth int, keepsNullFields bool) schema.Type {
	for {
		r := resolver{maxDepth: maxDepth, keepsNullFields: keepsNullFields, size: sizeOf(*root.known)}
		row := r.extend(root)
		if r.size < maxInferredSize || maxDepth <= 1 {
			return row
		}
		maxDepth--
	}
}

// extend returns a known shape's type, with what has been learnt.
func (r *resolver) extend(s *shape) schema.Type {
	t := *s.known
	switch {
	case s.isOpen() && s.kinds != 0 && r.size < maxInferredSize:
		first := r.infer(s)
		first.Name = t.Name
		first.Origin = t.Origin
		r.size += sizeOf(first) - sizeOf(t)
		return first
	case s.isOpen() || isUnion(t):
	case t.Kind == schema.Timestamp && !s.epoch.Stated:
		t.Epoch = s.epochs.Unit(t.Epoch)
	case s.isAssumed && s.kinds == arrays:
		r.size += sizeOf(schema.Of(schema.List))
		return schema.Of(schema.List, schema.Of(schema.Struct, r.extendFields(s)...)).Named(t.Name)
	case t.Kind == schema.Struct:
		t.Fields = r.extendFields(s)
	case t.Nested():
		t.Fields = slices.Clone(t.Fields)
		t.Fields[len(t.Fields)-1] = r.extend(s.item)
	}
	return t
}

func (r *resolver) extendFields(s *shape) []schema.Type {
	isTop := s.depth == 0
	room := roomIn(s.known.Fields, isTop)
	used := namesOf(s.known.Fields)
	var fields []schema.Type
	for _, f := range r.columnsOf(s) {
		switch {
		case f.known != nil:
			fields = append(fields, r.extend(f))
		case room > 0 && r.size < maxInferredSize:
			t := used.name(r.inferField(f), f.name)
			room -= weightOf(f.name, isTop)
			r.size += sizeOf(t)
			fields = append(fields, t)
		}
	}
	return fields
}

// columnsOf returns the fields that are to be columns, in their order. One that was only ever null waits for its first value,
// which will show its type, unless the object has no other.
func (r *resolver) columnsOf(s *shape) []*shape {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f *shape) bool { return f.known == nil && f.kinds == 0 && !r.keepsNullFields })
	if len(fields) == 0 {
		return s.fields
	}
	slices.SortStableFunc(fields, func(a, b *shape) int { return cmp.Compare(a.rank, b.rank) })
	return fields
}

func (r *resolver) inferField(s *shape) schema.Type {
	if s.kinds == 0 && r.keepsNullFields {
		return schema.Of(schema.Null)
	}
	return r.infer(s)
}

// infer returns a type that keeps all that an open shape has seen.
func (r *resolver) infer(s *shape) schema.Type {
	switch {
	case s.kinds == booleans:
		return schema.Of(schema.Boolean)
	case s.kinds == numbers:
		return s.numbers.Type()
	case s.kinds == dates:
		return schema.Of(schema.Date)
	case s.kinds == instants || s.kinds == localTimes:
		return schema.Type{Kind: schema.Timestamp, Unit: schema.Micros, Local: s.kinds == localTimes}
	case s.depth >= r.maxDepth:
	case s.kinds == arrays:
		return schema.Of(schema.List, r.infer(s.item))
	case s.kinds == objects:
		return r.inferObject(s)
	}
	return schema.Of(schema.String)
}

func (r *resolver) inferObject(s *shape) schema.Type {
	switch {
	case s.isMap:
		return schema.Of(schema.Map, schema.Of(schema.String), r.infer(s.item))
	case len(s.fields) == 0 || s.hasEverNewKeys():
		return schema.Of(schema.Map, schema.Of(schema.String), r.infer(s.mapValues()))
	}
	t := schema.Of(schema.Struct)
	used := usedNames{}
	for _, f := range r.columnsOf(s) {
		t.Fields = append(t.Fields, used.name(r.inferField(f), f.name))
	}
	return t
}

// usedNames holds the names of a struct's fields in lower case, since most readers cannot tell a from A.
type usedNames map[string]bool

func namesOf(fields []schema.Type) usedNames {
	used := usedNames{}
	for _, f := range fields {
		used[strings.ToLower(f.Name)] = true
	}
	return used
}

// name names a field after its key, with a number if that is taken.
func (u usedNames) name(t schema.Type, key string) schema.Type {
	t.Name = key
	for n := 2; u[strings.ToLower(t.Name)]; n++ {
		t.Origin = key
		t.Name = fmt.Sprintf("%s_%d", key, n)
	}
	u[strings.ToLower(t.Name)] = true
	return t
}
