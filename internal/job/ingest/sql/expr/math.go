package expr

import (
	"errors"
	"math"
	"math/big"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

func bindPlus(c *call) *Expr {
	e := c.numeric(0)
	return strict(e.Type, unchanged, e)
}

func bindNegate(c *call) *Expr {
	return signWith(c.numeric(0), func(int64) bool { return true }, func(value float64) float64 { return -value }, number.Decimal.Negate)
}

func bindAbs(c *call) *Expr {
	return signWith(c.numeric(0), func(value int64) bool { return value < 0 }, math.Abs, number.Decimal.Abs)
}

// signWith changes the signs of numbers: of the integers that flips picks, and of floats and decimals by their own functions.
func signWith(e *Expr, flips func(int64) bool, ofFloat func(float64) float64, ofDecimal func(number.Decimal) number.Decimal) *Expr {
	switch {
	case isFloating(e.Type):
		return strict(e.Type, total1(ofFloat), e)
	case e.Type.Kind == schema.Decimal:
		return strict(e.Type, total1(ofDecimal), e)
	}
	least := int64(-1) << (bitsOf(e.Type) - 1)
	return strict(e.Type, map1(func(value int64) (int64, error) {
		switch {
		case value == least:
			return 0, number.ErrOverflow
		case flips(value):
			return -value, nil
		}
		return value, nil
	}), e)
}

// maxRoundingScale is past the digits of any double.
const maxRoundingScale = 400

func bindRound(c *call) *Expr {
	e := c.numeric(0)
	digits := c.optional(1, Constant(intType, int64(0)))
	given, ok := constantOf[int64](digits)
	if !ok || given < -maxRoundingScale || given > maxRoundingScale {
		return c.fail(digits, "round needs a constant number of digits from %d to %d", -maxRoundingScale, maxRoundingScale)
	}
	scale := int(given)
	t := e.Type
	switch {
	case isFloating(t):
		return strict(t, total1(func(value float64) float64 { return number.RoundFloat(value, scale, bitsOf(t)) }), e)
	case isIntegral(t):
		places := max(-scale, 0)
		return strict(t, map1(func(value int64) (int64, error) {
			return number.NarrowBig(number.Shift(number.Shift(big.NewInt(value), -places), places), bitsOf(t))
		}), e)
	}
	scale = min(scale, t.Scale)
	kept := max(scale, 0)
	result := decimalType(max(t.Precision-t.Scale+1+kept, 1-scale), kept)
	return strict(result, map1(func(value number.Decimal) (number.Decimal, error) {
		return number.Fit(number.Shift(number.Shift(value.BigInt(), scale-t.Scale), kept-scale), result.Precision)
	}), e)
}

var errNaN = errors.New("NaN has no floor or ceiling")

func wholeWith(round func(float64) float64) kernel {
	return map1(func(value float64) (int64, error) {
		switch {
		case math.IsNaN(value):
			return 0, errNaN
		case value == 1<<63:
			return 0, number.ErrOverflow
		}
		return number.Truncate(round(value))
	})
}

// wholeToward is floor for a direction of -1, and ceil for 1.
func wholeToward(direction int) func(*call) *Expr {
	return func(c *call) *Expr {
		e := c.numeric(0)
		t := e.Type
		switch {
		case isIntegral(t):
			return c.cast(e, longType)
		case isFloating(t) && direction < 0:
			return strict(longType, wholeWith(math.Floor), e)
		case isFloating(t):
			return strict(longType, wholeWith(math.Ceil), e)
		}
		result := decimalType(t.Precision-t.Scale+min(t.Scale, 1), 0)
		return strict(result, map1(func(value number.Decimal) (number.Decimal, error) {
			whole, fraction := new(big.Int).QuoRem(value.BigInt(), number.Power(t.Scale), new(big.Int))
			if fraction.Sign() == direction {
				whole.Add(whole, big.NewInt(int64(direction)))
			}
			return number.Fit(whole, result.Precision)
		}), e)
	}
}
