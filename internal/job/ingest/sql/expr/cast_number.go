package expr

import (
	"math"
	"math/big"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

func numberConversion(from, to schema.Type) kernel {
	switch {
	case isIntegral(from):
		return fromInteger(to)
	case isFloating(from):
		return fromFloat(to)
	}
	return fromDecimal(from.Scale, to)
}

func spellInteger(value int64) string { return strconv.FormatInt(value, 10) }

func spellDouble(value float64) string { return number.FormatFloat(value, 64) }

func fromInteger(to schema.Type) kernel {
	switch to.Kind {
	case schema.Boolean:
		return total1(func(value int64) bool { return value != 0 })
	case schema.Long:
		return unchanged
	case schema.Int:
		bits := bitsOf(to)
		return converting(to, spellInteger, func(value int64) (int64, error) { return number.Narrow(value, bits) })
	case schema.Float:
		return total1(func(value int64) float64 { return float64(float32(value)) })
	case schema.Double:
		return total1(func(value int64) float64 { return float64(value) })
	case schema.Decimal:
		return converting(to, spellInteger, func(value int64) (number.Decimal, error) {
			return number.Rescale(decimal128.FromI64(value), 0, to.Precision, to.Scale)
		})
	}
	return nil
}

func toFloat32(value float64) float64 { return float64(float32(value)) }

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

func fromFloat(to schema.Type) kernel {
	switch to.Kind {
	case schema.Boolean:
		return total1(func(value float64) bool { return value != 0 })
	case schema.Int, schema.Long:
		bits := bitsOf(to)
		return converting(to, spellDouble, func(value float64) (int64, error) {
			whole, err := number.Truncate(value)
			if err != nil {
				return 0, err
			}
			return number.Narrow(whole, bits)
		})
	case schema.Float:
		return total1(toFloat32)
	case schema.Double:
		return unchanged
	case schema.Decimal:
		return converting(to, spellDouble, func(value float64) (number.Decimal, error) {
			if !isFinite(value) {
				return number.Decimal{}, errNull
			}
			return number.ParseDecimal(strconv.FormatFloat(value, 'e', -1, 64), to.Precision, to.Scale)
		})
	}
	return nil
}

func fromDecimal(scale int, to schema.Type) kernel {
	spell := func(value number.Decimal) string { return number.FormatDecimal(value, scale) }
	switch to.Kind {
	case schema.Boolean:
		return total1(func(value number.Decimal) bool { return value.Sign() != 0 })
	case schema.Int, schema.Long:
		return converting(to, spell, func(value number.Decimal) (int64, error) {
			return number.NarrowBig(new(big.Int).Quo(value.BigInt(), number.Power(scale)), bitsOf(to))
		})
	case schema.Float, schema.Double:
		return map1(func(value number.Decimal) (float64, error) { return number.ParseFloat(spell(value), bitsOf(to)) })
	case schema.Decimal:
		return converting(to, spell, func(value number.Decimal) (number.Decimal, error) {
			return number.Rescale(value, scale, to.Precision, to.Scale)
		})
	}
	return nil
}

// timestampToNumber gives seconds. As in Spark, a fraction goes through a double.
func timestampToNumber(to schema.Type) kernel {
	if isIntegral(to) {
		return then(total1(func(micros int64) int64 { return number.FloorDivide(micros, 1e6) }), fromInteger(to))
	}
	return then(total1(func(micros int64) float64 { return float64(micros) / 1e6 }), fromFloat(to))
}

// numberToTimestamp reads seconds. Where Spark would clamp or wrap a number that is out of range, it fails.
func numberToTimestamp(from schema.Type) kernel {
	switch {
	case isIntegral(from):
		return converting(timestampType, spellInteger, func(seconds int64) (int64, error) { return number.Multiply(seconds, 1e6) })
	case isFloating(from):
		return converting(timestampType, spellDouble, func(seconds float64) (int64, error) { return number.Truncate(seconds * 1e6) })
	}
	return map1(func(seconds number.Decimal) (int64, error) {
		micros, _ := microsOf(seconds, from.Scale)
		return number.NarrowBig(micros, 64)
	})
}

// microsOf turns seconds into microseconds, and reports whether nothing was cut off.
func microsOf(seconds number.Decimal, scale int) (micros *big.Int, exact bool) {
	micros, rest := new(big.Int).QuoRem(number.Shift(seconds.BigInt(), 6), number.Power(scale), new(big.Int))
	return micros, rest.Sign() == 0
}
