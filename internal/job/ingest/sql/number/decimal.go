// Package number reads, spells and rounds numbers as Java does, and so as Spark does.
package number

import (
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/column"
)

// MaxPrecision is the most digits that a decimal has.
const MaxPrecision = 38

// Decimal is the digits of a decimal. Its scale is in its column's type.
type Decimal = decimal128.Num

// The ways in which a number cannot be made.
var (
	ErrOverflow  = errors.New("it is out of range")
	ErrMalformed = errors.New("it is not a number")
)

// spelled is a number in text: digits × 10^-scale.
type spelled struct {
	negative bool
	digits   string // with no leading zero
	scale    int
}

func split(text string) (spelled, bool) {
	exponent := int64(0)
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		var err error
		exponent, err = strconv.ParseInt(text[at+1:], 10, 32)
		if err != nil {
			return spelled{}, false
		}
		text = text[:at]
	}
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(c rune) bool { return c < '0' || c > '9' }) {
		return spelled{}, false
	}
	return spelled{negative: negative, digits: strings.TrimLeft(digits, "0"), scale: len(fraction) - int(exponent)}, true
}

// Shape returns the least precision and scale that hold a literal.
func Shape(text string) (precision, scale int) {
	s, ok := split(text)
	if !ok {
		return math.MaxInt, 0
	}
	digits := max(len(s.digits), 1)
	if s.scale < 0 {
		return digits - s.scale, 0
	}
	return max(digits, s.scale), s.scale
}

// rounded returns the number's digits at a scale, with halves rounded away from zero.
func (s spelled) rounded(scale int) *big.Int {
	keep := len(s.digits) - s.scale + scale
	value := new(big.Int)
	if keep < 0 || s.digits == "" {
		return value
	}
	value.SetString("0"+s.digits[:min(keep, len(s.digits))], 10)
	if keep >= len(s.digits) {
		value.Mul(value, Power(keep-len(s.digits)))
	} else if s.digits[keep] >= '5' {
		value.Add(value, Power(0))
	}
	if s.negative {
		value.Neg(value)
	}
	return value
}

// ParseDecimal reads a number, and rounds it to a scale.
func ParseDecimal(text string, precision, scale int) (Decimal, error) {
	s, ok := split(text)
	if !ok {
		return Decimal{}, ErrMalformed
	}
	if s.digits != "" && len(s.digits)-s.scale > MaxPrecision {
		return Decimal{}, ErrOverflow
	}
	return Fit(s.rounded(scale), precision)
}

var powers = func() []*big.Int {
	all := []*big.Int{big.NewInt(1)}
	for i := range 4 * MaxPrecision {
		all = append(all, new(big.Int).Mul(all[i], big.NewInt(10)))
	}
	return all
}()

// Power returns 10^n, which must not be changed.
func Power(n int) *big.Int {
	if n < len(powers) {
		return powers[n]
	}
	return new(big.Int).Exp(powers[1], big.NewInt(int64(n)), nil)
}

// Fit makes a decimal of digits, unless there are too many.
func Fit(digits *big.Int, precision int) (Decimal, error) {
	if digits.CmpAbs(Power(precision)) >= 0 {
		return Decimal{}, ErrOverflow
	}
	return decimal128.FromBigInt(digits), nil
}

// Divide rounds a half away from zero.
func Divide(a, b *big.Int) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	if remainder.Lsh(remainder, 1).CmpAbs(b) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// Shift multiplies by 10^places, and rounds if that is a division.
func Shift(digits *big.Int, places int) *big.Int {
	if places < 0 {
		return Divide(digits, Power(-places))
	}
	return new(big.Int).Mul(digits, Power(places))
}

// Rescale gives a decimal of one scale another precision and scale.
func Rescale(d Decimal, from, precision, scale int) (Decimal, error) {
	added := scale - from
	if added >= 0 && added < precision && d.FitsInPrecision(int32(precision-added)) {
		return d.Mul(decimal128.GetScaleMultiplier(added)), nil
	}
	return Fit(Shift(d.BigInt(), added), precision)
}

// FormatDecimal spells a decimal with no exponent.
func FormatDecimal(d Decimal, scale int) string {
	return string(new(column.Speller).Append(nil, d.BigInt(), scale))
}

// FormatScientific is [FormatDecimal], but has an exponent below 0.000001, as Java's BigDecimal has.
func FormatScientific(d Decimal, scale int) string {
	digits := d.Abs().BigInt().String()
	exponent := len(digits) - 1 - scale
	if exponent >= -6 {
		return FormatDecimal(d, scale)
	}
	return FormatDecimal(d, len(digits)-1) + "E" + strconv.Itoa(exponent)
}
