package cast

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// speller appends the text of a row that is not null. It reports false for a decimal that is too large, and then describes it.
type speller func(dst []byte, row int) ([]byte, bool)

func canSpell(t schema.Type) bool {
	if t.Means != nil {
		return t.Kind == schema.Struct || t.Means.Scale >= 0
	}
	return !t.Nested()
}

// spellerOf spells numbers with no exponent unless they are floats, and times as in ISO 8601.
func spellerOf(d arrow.ArrayData, t schema.Type) speller {
	if t.Means != nil {
		return unscaledSpeller(d, t)
	}
	spell := plainSpeller(d, t)
	return func(dst []byte, row int) ([]byte, bool) { return spell(dst, row), true }
}

func plainSpeller(d arrow.ArrayData, t schema.Type) func(dst []byte, row int) []byte {
	switch t.Kind {
	case schema.String, schema.Bytes:
		texts := column.StringsOf(d)
		return func(dst []byte, row int) []byte { return append(dst, texts.At(row)...) }
	case schema.Boolean:
		bits := column.Bits(column.Buffer(d, 1))
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, bits.Has(row)) }
	case schema.Float:
		values := column.Values[float32](d)
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(values[row]), 32) }
	case schema.Double:
		values := column.Values[float64](d)
		return func(dst []byte, row int) []byte { return appendFloat(dst, values[row], 64) }
	case schema.Decimal:
		values := column.Values[decimal128.Num](d)
		var digits column.Speller
		return func(dst []byte, row int) []byte { return digits.Append(dst, values[row].BigInt(), t.Scale) }
	}
	if t.Width() == 4 {
		values := column.Values[int32](d)
		return func(dst []byte, row int) []byte { return appendInteger(dst, int64(values[row]), t) }
	}
	values := column.Values[int64](d)
	return func(dst []byte, row int) []byte { return appendInteger(dst, values[row], t) }
}

func appendFloat(dst []byte, v float64, bits int) []byte {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(dst, v, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, v, 'f', -1, bits)
	}
}

// appendInteger spells any type that is held as integers.
func appendInteger(dst []byte, n int64, t schema.Type) []byte {
	switch {
	case t.Integer():
		return strconv.AppendInt(dst, n, 10)
	case t.Kind == schema.Date:
		return time.Unix(n*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
	case n == infinity:
		return append(dst, "infinity"...)
	case n == minusInfinity:
		return append(dst, "-infinity"...)
	}
	perSecond := t.Unit.PerSecond()
	at := time.Unix(n/perSecond, n%perSecond*(1e9/perSecond)).UTC()
	switch {
	case t.Kind == schema.Time:
		return appendTimeOfDay(dst, n, perSecond)
	case t.Local:
		return at.AppendFormat(dst, "2006-01-02T15:04:05.999999999")
	default:
		return at.AppendFormat(dst, time.RFC3339Nano)
	}
}

// appendTimeOfDay does not wrap at midnight, since MySQL's times may be negative or have hundreds of hours.
func appendTimeOfDay(dst []byte, n, perSecond int64) []byte {
	if n < 0 {
		dst = append(dst, '-')
		n = -n
	}
	seconds := n / perSecond
	nanos := n % perSecond * (1e9 / perSecond)
	dst = fmt.Appendf(dst, "%02d", seconds/3600)
	return time.Unix(seconds, nanos).UTC().AppendFormat(dst, ":04:05.999999999")
}

// unscaledSpeller spells decimals that come as bytes, or as a struct of a scale and bytes.
func unscaledSpeller(d arrow.ArrayData, t schema.Type) speller {
	var scales []int32
	if t.Kind == schema.Struct {
		scales = column.Values[int32](d.Children()[0])
		d = d.Children()[1]
	}
	values := column.StringsOf(d)
	var digits column.Speller
	var unscaled Unscaled
	return func(dst []byte, row int) ([]byte, bool) {
		raw := values.At(row)
		scale := t.Means.Scale
		if scales != nil {
			scale = int(scales[row])
		}
		if !CanSpellDecimal(raw, scale) {
			return fmt.Appendf(dst, "a decimal of %d bytes with scale %d", len(raw), scale), false
		}
		return digits.Append(dst, unscaled.Read(raw), scale), true
	}
}
