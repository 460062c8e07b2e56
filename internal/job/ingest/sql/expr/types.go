package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

var (
	nullType      = schema.Of(schema.Null)
	booleanType   = schema.Of(schema.Boolean)
	tinyType      = schema.Type{Kind: schema.Int, Storage: schema.Narrow, Size: 1}
	smallType     = schema.Type{Kind: schema.Int, Storage: schema.Narrow, Size: 2}
	intType       = schema.Of(schema.Int)
	longType      = schema.Of(schema.Long)
	floatType     = schema.Of(schema.Float)
	doubleType    = schema.Of(schema.Double)
	stringType    = schema.Of(schema.String)
	binaryType    = schema.Of(schema.Bytes)
	dateType      = schema.Of(schema.Date)
	timestampType = schema.Type{Kind: schema.Timestamp, Unit: schema.Micros}
	wallType      = schema.Type{Kind: schema.Timestamp, Unit: schema.Micros, Local: true}
)

func isIntegral(t schema.Type) bool { return t.Kind == schema.Int || t.Kind == schema.Long }

func isFloating(t schema.Type) bool { return t.Kind == schema.Float || t.Kind == schema.Double }

func isNumeric(t schema.Type) bool { return isIntegral(t) || isFloating(t) || t.Kind == schema.Decimal }

func isDatetime(t schema.Type) bool { return t.Kind == schema.Date || t.Kind == schema.Timestamp }

func isText(t schema.Type) bool { return t.Kind == schema.String || t.Kind == schema.Bytes }

// bitsOf is the size of an integer or a float.
func bitsOf(t schema.Type) int { return 8 * cmp.Or(t.Size, t.Width()) }

// anonymous drops what a type has as a field of a struct.
func anonymous(t schema.Type) schema.Type {
	t.Name = ""
	t.Origin = ""
	return t
}

// holds reports whether a type is of a kind, or has one in it.
func holds(t schema.Type, kind schema.Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(field schema.Type) bool { return holds(field, kind) })
}

// sameType compares types without the names of their fields.
func sameType(a, b schema.Type) bool {
	return a.SameLeaf(b) && slices.EqualFunc(a.Fields, b.Fields, sameType)
}

func decimalType(precision, scale int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: min(precision, number.MaxPrecision), Scale: scale}
}

// boundedDecimal gives up digits of the fraction, down to a least scale, to stay within the largest precision.
func boundedDecimal(precision, scale, leastScale int) schema.Type {
	excess := max(precision-number.MaxPrecision, 0)
	return decimalType(precision, max(scale-excess, min(scale, leastScale)))
}

var integerDigits = map[int]int{8: 3, 16: 5, 32: 10, 64: 20}

// asDecimal is the decimal that holds an integer type.
func asDecimal(t schema.Type) schema.Type {
	if t.Kind == schema.Decimal {
		return t
	}
	return decimalType(integerDigits[bitsOf(t)], 0)
}

// commonType is the type that values of two types are cast to when they meet, by Spark's ANSI rules.
func commonType(a, b schema.Type) (schema.Type, bool) {
	switch {
	case a.Kind == schema.Null:
		return b, true
	case b.Kind == schema.Null:
		return a, true
	case a.Nested() || b.Nested():
		return commonNested(a, b)
	case a.SameLeaf(b):
		return a, true
	case a.Kind == schema.String:
		return stringMeets(b), b.Kind != schema.Time
	case b.Kind == schema.String:
		return stringMeets(a), a.Kind != schema.Time
	case isNumeric(a) && isNumeric(b):
		return commonNumber(a, b), true
	case timestampType.SameLeaf(a) || timestampType.SameLeaf(b):
		return timestampType, isDatetime(a) && isDatetime(b)
	}
	return wallType, isDatetime(a) && isDatetime(b)
}

func stringMeets(t schema.Type) schema.Type {
	switch {
	case isIntegral(t):
		return longType
	case isNumeric(t):
		return doubleType
	}
	return t
}

func commonNumber(a, b schema.Type) schema.Type {
	switch {
	case isFloating(a) || isFloating(b):
		return doubleType
	case a.Kind == schema.Decimal || b.Kind == schema.Decimal:
		a = asDecimal(a)
		b = asDecimal(b)
		scale := max(a.Scale, b.Scale)
		return boundedDecimal(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale, 0)
	case bitsOf(a) > bitsOf(b):
		return a
	}
	return b
}

func commonNested(a, b schema.Type) (schema.Type, bool) {
	if a.Kind != b.Kind || len(a.Fields) != len(b.Fields) {
		return a, false
	}
	common := schema.Of(a.Kind)
	for i, own := range a.Fields {
		field, ok := commonType(own, b.Fields[i])
		if !ok || !strings.EqualFold(own.Name, b.Fields[i].Name) {
			return a, false
		}
		field.Name = own.Name
		field.Origin = own.Origin
		common.Fields = append(common.Fields, field)
	}
	return common, true
}

// isImplicit reports whether a function that wants one plain type takes another.
func isImplicit(from, to schema.Type) bool {
	switch {
	case from.Kind == schema.Null || sameType(from, to):
		return true
	case from.Kind == schema.List && to.Kind == schema.List:
		return isImplicit(from.Fields[0], to.Fields[0])
	case from.Nested() || to.Nested():
		return false
	}
	return from.Kind == schema.String || to.Kind == schema.String ||
		isNumeric(from) && isNumeric(to) || isDatetime(from) && isDatetime(to)
}
