package vector

import (
	"errors"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// RowError is a failure in one row of a vector.
type RowError struct {
	Row int
	Err error
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }

// TypeOf is the type that a column has in an expression: one that Spark has, with timestamps in microseconds.
func TypeOf(t schema.Type) schema.Type {
	out := schema.Type{Name: t.Name, Origin: t.Origin, Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
	switch {
	case t.Kind == schema.Timestamp:
		out.Unit = schema.Micros
		out.Local = t.Local
	case t.Kind == schema.Time:
		out.Unit = t.Unit
	case t.Storage == schema.Narrow:
		out.Storage = t.Storage
		out.Size = t.Size
	case t.Storage == schema.Unsigned && t.Size == 4:
		out.Kind = schema.Long
	case t.Storage == schema.Unsigned && t.Size == 8:
		out.Kind = schema.Decimal
		out.Precision = 20
	}
	for _, field := range t.Fields {
		out.Fields = append(out.Fields, TypeOf(field))
	}
	return out
}

// Unpacker makes vectors of Arrow arrays.
type Unpacker struct {
	Arena     *Arena
	DropNanos bool // a timestamp loses what is below a microsecond, which is otherwise an error
}

// Unpack returns an array of a type as a vector of its [TypeOf]. Only the marked rows can cause an error.
func (u Unpacker) Unpack(d arrow.ArrayData, t schema.Type, rows Mask) (*Vector, error) {
	n := d.Len()
	if d.NullN() == n {
		return Nulls(u.Arena, TypeOf(t), n), nil
	}
	v := &Vector{N: n}
	if d.NullN() > 0 {
		v.Valid = u.bools(column.Buffer(d, 0), n)
	}
	switch t.Kind {
	case schema.Boolean:
		v.Bools = u.bools(column.Buffer(d, 1), n)
	case schema.Float:
		v.Floats = convert[float32, float64](u.Arena, column.Values[float32](d))
	case schema.Double:
		v.Floats = column.Values[float64](d)
	case schema.Decimal:
		v.Decimals = column.Values[number.Decimal](d)
	case schema.String, schema.Bytes:
		v.Texts = texts(column.StringsOf(d), n)
	case schema.Timestamp:
		return v, u.timestamps(v, column.Values[int64](d), t.Unit, rows)
	case schema.Struct, schema.List, schema.Map:
		return v, u.nested(v, d, t, rows)
	default:
		u.integers(v, d, t)
	}
	return v, nil
}

func (u Unpacker) bools(bits column.Bits, n int) []bool {
	values := Make[bool](u.Arena, n)
	for i := range values {
		values[i] = bits.Has(i)
	}
	return values
}

type numeric interface {
	int32 | uint32 | int64 | float32 | float64
}

func convert[From, To numeric](arena *Arena, values []From) []To {
	converted := Make[To](arena, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

func texts(all column.Strings, n int) []string {
	data := unsafe.String(unsafe.SliceData(all.Data), len(all.Data))
	values := make([]string, n)
	for i := range values {
		values[i] = data[all.Offsets[i]:all.Offsets[i+1]]
	}
	return values
}

func (u Unpacker) integers(v *Vector, d arrow.ArrayData, t schema.Type) {
	switch {
	case t.Storage == schema.Unsigned && t.Size == 8:
		v.Decimals = Make[number.Decimal](u.Arena, v.N)
		for i, value := range column.Values[uint64](d) {
			v.Decimals[i] = decimal128.FromU64(value)
		}
	case t.Width() == 8:
		v.Ints = column.Values[int64](d)
	case t.Storage == schema.Unsigned:
		v.Ints = convert[uint32, int64](u.Arena, column.Values[uint32](d))
	default:
		v.Ints = convert[int32, int64](u.Arena, column.Values[int32](d))
	}
}

var errNanos = errors.New("the timestamp has nanoseconds, and expressions work in microseconds; CAST it AS TIMESTAMP to drop them")

func (u Unpacker) timestamps(v *Vector, values []int64, unit schema.Unit, rows Mask) error {
	if unit == schema.Micros {
		v.Ints = values
		return nil
	}
	v.Ints = Make[int64](u.Arena, v.N)
	factor := 1e6 / unit.PerSecond()
	for i, value := range values {
		var err error
		switch {
		case factor > 0:
			v.Ints[i], err = number.Multiply(value, factor)
		case value%1000 == 0 || u.DropNanos:
			v.Ints[i] = number.FloorDivide(value, 1000)
		default:
			err = errNanos
		}
		if err != nil && rows.Has(i) && v.Valid.Has(i) {
			return &RowError{Row: i, Err: err}
		}
	}
	return nil
}

func (u Unpacker) nested(v *Vector, d arrow.ArrayData, t schema.Type, rows Mask) error {
	children := column.Children(d)
	inner := rows
	if t.Kind != schema.Struct {
		offsets := column.Offsets(d)
		v.Spans = Make[Span](u.Arena, v.N)
		for i := range v.Spans {
			v.Spans[i] = Span{From: offsets[i], To: offsets[i+1]}
		}
		inner = v.ItemsOf(u.Arena, rows, children[0].Len())
	}
	for i, child := range children {
		kid, err := u.Unpack(child, t.Fields[i], inner)
		if err != nil {
			return v.Blame(err, rows)
		}
		v.Kids = append(v.Kids, kid)
	}
	return nil
}

// ItemsOf marks, among the n items of an array or map vector, those of some of its rows.
func (v *Vector) ItemsOf(arena *Arena, rows Mask, n int) Mask {
	items := Make[bool](arena, n)
	for i, span := range v.Spans {
		if !rows.Has(i) || !v.Valid.Has(i) {
			continue
		}
		for item := span.From; item < span.To; item++ {
			items[item] = true
		}
	}
	return items
}

// Blame moves an error in one of the vector's items to the first marked row that has the item.
func (v *Vector) Blame(err error, rows Mask) error {
	failure, ok := errors.AsType[*RowError](err)
	if !ok {
		return err
	}
	for i, span := range v.Spans {
		if rows.Has(i) && v.Valid.Has(i) && int(span.From) <= failure.Row && failure.Row < int(span.To) {
			failure.Row = i
			break
		}
	}
	return err
}
