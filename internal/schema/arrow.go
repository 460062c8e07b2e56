package schema

import "github.com/apache/arrow-go/v18/arrow"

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
