package schema

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

var plainArrow = map[Kind]arrow.DataType{
	Null:    arrow.Null,
	Boolean: arrow.FixedWidthTypes.Boolean,
	Int:     arrow.PrimitiveTypes.Int32,
	Long:    arrow.PrimitiveTypes.Int64,
	Float:   arrow.PrimitiveTypes.Float32,
	Double:  arrow.PrimitiveTypes.Float64,
	String:  arrow.BinaryTypes.String,
	Bytes:   arrow.BinaryTypes.Binary,
	Date:    arrow.FixedWidthTypes.Date32,
}

var arrowUnits = map[Unit]arrow.TimeUnit{Millis: arrow.Millisecond, Micros: arrow.Microsecond, Nanos: arrow.Nanosecond}

// Arrow is the type in which values are held in memory. It does not depend on [Type.Storage].
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case Time:
		if t.Unit == Millis {
			return arrow.FixedWidthTypes.Time32ms
		}
		return &arrow.Time64Type{Unit: arrowUnits[t.Unit]}
	case Timestamp:
		if t.Local {
			return &arrow.TimestampType{Unit: arrowUnits[t.Unit]}
		}
		return &arrow.TimestampType{Unit: arrowUnits[t.Unit], TimeZone: "UTC"}
	case List:
		return arrow.ListOf(t.Fields[0].Arrow())
	case Map:
		return arrow.MapOf(t.Fields[0].Arrow(), t.Fields[1].Arrow())
	case Struct:
		fields := make([]arrow.Field, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = arrow.Field{Name: f.Name, Type: f.Arrow(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	default:
		return plainArrow[t.Kind]
	}
}

// Width is the size in memory of one value, or 0 for a type that is not held as an array of equal values.
func (t Type) Width() int {
	switch t.Kind {
	case Int, Float, Date:
		return 4
	case Long, Double, Timestamp:
		return 8
	case Decimal:
		return 16
	case Time:
		if t.Unit == Millis {
			return 4
		}
		return 8
	default:
		return 0
	}
}

// FromArrow is the inverse of [Type.Arrow].
func FromArrow(f arrow.Field) (Type, error) {
	t := Type{Name: f.Name}
	var inner []arrow.Field
	switch typ := f.Type.(type) {
	case *arrow.StructType:
		t.Kind = Struct
		inner = typ.Fields()
	case *arrow.MapType:
		t.Kind = Map
		inner = []arrow.Field{{Type: typ.KeyType()}, {Type: typ.ItemType()}}
	case *arrow.ListType:
		t.Kind = List
		inner = []arrow.Field{{Type: typ.Elem()}}
	case *arrow.Decimal128Type:
		if typ.Scale >= 0 && typ.Scale <= typ.Precision {
			t.Kind = Decimal
			t.Precision = int(typ.Precision)
			t.Scale = int(typ.Scale)
		}
	default:
		t = plainFromArrow(typ).Named(f.Name)
	}
	if t.Kind == "" {
		return t, fmt.Errorf("the Arrow type %s of %q is none that docs/plugin.md lists", f.Type, f.Name)
	}
	for _, field := range inner {
		child, err := FromArrow(field)
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, child)
	}
	return t, nil
}

func plainFromArrow(typ arrow.DataType) Type {
	for kind, plain := range plainArrow {
		if plain.ID() == typ.ID() {
			return Of(kind)
		}
	}
	for unit, stored := range arrowUnits {
		if stamp, ok := typ.(*arrow.TimestampType); ok && stamp.Unit == stored {
			return Type{Kind: Timestamp, Unit: unit, Local: stamp.TimeZone == ""}
		}
		if t := (Type{Kind: Time, Unit: unit}); arrow.TypeEqual(t.Arrow(), typ) {
			return t
		}
	}
	return Type{}
}
