// Package vector holds a column in the form that expressions work on, and moves columns between that form and Arrow's.
//
// A vector has one Go type for each family of SQL types, so that a function is written once for all integers or all floats.
// Its strings are views of other memory, such as a batch's buffers, and are good only as long as that is.
package vector

import (
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Value is what a vector of a plain type holds. Dates, times and timestamps are integers, and binary values are strings.
type Value interface {
	bool | int64 | float64 | number.Decimal | string
}

// Mask marks some rows. The nil mask marks all.
type Mask []bool

// Has reports whether a row is marked.
func (m Mask) Has(row int) bool { return m == nil || m[row] }

// Span is where the items of one array or map are in the vector's Kids. Spans may overlap, and need not be in order.
type Span struct{ From, To int32 }

// Len counts the items.
func (s Span) Len() int { return int(s.To - s.From) }

// Vector is a column. What it holds under a null means nothing. It is not changed once it has been handed on.
type Vector struct {
	N     int
	Valid Mask

	Bools    []bool
	Ints     []int64
	Floats   []float64
	Decimals []number.Decimal
	Texts    []string
	Spans    []Span
	Kids     []*Vector // a struct's fields, an array's items, or a map's keys and values
}

// Values returns the slice in which a vector holds values of a Go type.
func Values[T Value](v *Vector) *[]T {
	var slice any
	switch any((*T)(nil)).(type) {
	case *bool:
		slice = &v.Bools
	case *int64:
		slice = &v.Ints
	case *float64:
		slice = &v.Floats
	case *number.Decimal:
		slice = &v.Decimals
	default:
		slice = &v.Texts
	}
	return slice.(*[]T)
}

// Of makes a vector of values, none of them null.
func Of[T Value](values ...T) *Vector {
	v := &Vector{N: len(values)}
	*Values[T](v) = values
	return v
}

// Nulls makes a vector of n nulls, to be filled in or appended to.
func Nulls(arena *Arena, t schema.Type, n int) *Vector {
	v := &Vector{N: n, Valid: Make[bool](arena, n)}
	switch t.Kind {
	case schema.Null:
	case schema.Boolean:
		v.Bools = Make[bool](arena, n)
	case schema.Float, schema.Double:
		v.Floats = Make[float64](arena, n)
	case schema.Decimal:
		v.Decimals = Make[number.Decimal](arena, n)
	case schema.String, schema.Bytes:
		v.Texts = make([]string, n)
	case schema.List, schema.Map:
		v.Spans = Make[Span](arena, n)
		n = 0
	case schema.Struct:
	default:
		v.Ints = Make[int64](arena, n)
	}
	for _, field := range t.Fields {
		v.Kids = append(v.Kids, Nulls(arena, field, n))
	}
	return v
}

// Cells counts the values in a vector, at every depth.
func (v *Vector) Cells() int {
	cells := v.N
	for _, kid := range v.Kids {
		cells += kid.Cells()
	}
	return cells
}

// And marks the rows that both masks do. The result may be one of them.
func And(arena *Arena, a, b Mask) Mask {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	both := Make[bool](arena, len(a))
	for i := range both {
		both[i] = a[i] && b[i]
	}
	return both
}

// Except marks those of n rows that one mask does and another does not.
func Except(arena *Arena, n int, a, b Mask) Mask {
	only := Make[bool](arena, n)
	for i := range only {
		only[i] = a.Has(i) && !b.Has(i)
	}
	return only
}

// Rows lists the marked among n rows.
func (m Mask) Rows(arena *Arena, n int) []int32 {
	rows := Make[int32](arena, n)
	count := 0
	for i := range n {
		rows[count] = int32(i) // written either way, so that a filter's outcome need not be predicted
		if m.Has(i) {
			count++
		}
	}
	return rows[:count]
}

// Within returns the vector with nulls outside a mask.
func (v *Vector) Within(arena *Arena, mask Mask) *Vector {
	narrowed := *v
	narrowed.Valid = And(arena, v.Valid, mask)
	return &narrowed
}
