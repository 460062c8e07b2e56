package record

import (
	"bytes"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/schema"
)

const (
	maxPrecision = 38 // of a decimal
	maxExponent  = 1_000_000
)

var tens = func() (all [20]uint64) {
	all[0] = 1
	for i := 1; i < len(all); i++ {
		all[i] = 10 * all[i-1]
	}
	return all
}()

// Number is a number in decimal digits, as some text spells it. Its methods convert it with no detour through a double.
type Number struct {
	Text []byte

	// Strict says that JSON's grammar allows the spelling: it has no plus sign, no leading zero, and no point without a
	// digit on each side.
	Strict bool

	// Integral says that it has neither a point nor an exponent.
	Integral bool

	negative bool
	short    bool   // it has at most 19 digits
	digits   uint64 // all of them as a whole number, if it is short
	exponent int    // of ten, that those are to be multiplied by
}

// ParseNumber reads a text that is a number and nothing else, such as 12, +007, -.5 or 1.5E3.
func ParseNumber(text []byte) (Number, bool) {
	var n Number
	ok := n.Scan(text)
	return n, ok && len(n.Text) == len(text)
}

// Scan sets n to the number that a text starts with, and reports whether there is one.
func (n *Number) Scan(text []byte) bool {
	*n = Number{Strict: true, Integral: true}
	start := 0
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative = text[0] == '-'
		n.Strict = n.negative
		start++
	}
	end := n.scanDigits(text, start)
	count := end - start
	if count == 0 || count > 1 && text[start] == '0' {
		n.Strict = false
	}
	if end < len(text) && text[end] == '.' {
		start = end + 1
		end = n.scanDigits(text, start)
		count += end - start
		n.exponent = start - end
		n.Integral = false
		n.Strict = n.Strict && end > start
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		end = n.scanExponent(text, end)
	}
	n.Text = text[:end]
	n.short = count < len(tens)
	return count > 0
}

// scanDigits returns where the digits end.
func (n *Number) scanDigits(text []byte, i int) int {
	digits := n.digits
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		digits = digits*10 + uint64(text[i]-'0')
	}
	n.digits = digits
	return i
}

// scanExponent returns where the exponent ends whose letter is at e, or e if no digit follows.
func (n *Number) scanExponent(text []byte, e int) int {
	start := e + 1
	sign := 1
	if start < len(text) && (text[start] == '-' || text[start] == '+') {
		if text[start] == '-' {
			sign = -1
		}
		start++
	}
	power := 0
	end := start
	for ; end < len(text) && text[end]-'0' <= 9; end++ {
		power = min(power*10+int(text[end]-'0'), maxExponent+len(text))
	}
	if end == start {
		return e
	}
	n.exponent += sign * power
	n.Integral = false
	return end
}

// significant returns the digits with no zero at either end, and how many places before the point the first one stands.
func (n *Number) significant() (digits []byte, whole int) {
	mantissa := n.Text
	if e := bytes.IndexAny(mantissa, "eE"); e >= 0 {
		mantissa = mantissa[:e]
	}
	digits = bytes.TrimLeft(bytes.ReplaceAll(mantissa, []byte("."), nil), "+-0")
	if len(digits) == 0 {
		return nil, 0
	}
	return bytes.TrimRight(digits, "0"), len(digits) + n.exponent
}

// times returns the number times ten to a power, less any fraction, and whether that is all of it. In place of one that
// no decimal holds it returns another such.
func (n *Number) times(power int) (_ *big.Int, exact bool) {
	digits, length := n.significant()
	length += power
	switch {
	case len(digits) == 0 || length <= 0:
		return new(big.Int), len(digits) == 0
	case length > maxPrecision:
		return new(big.Int).Lsh(big.NewInt(1), 200), false
	}
	exact = len(digits) <= length
	digits = append(digits, bytes.Repeat([]byte("0"), length)...)
	value, _ := new(big.Int).SetString(string(digits[:length]), 10) // they are all digits
	if n.negative {
		value.Neg(value)
	}
	return value, exact
}

// scaled is [Number.times] for a result that must fit 64 bits.
func (n *Number) scaled(power int) (_ int64, exact, fits bool) {
	shift := n.exponent + power
	if !n.short || shift <= -len(tens) || shift >= len(tens) {
		value, exact := n.times(power)
		return value.Int64(), exact, value.IsInt64()
	}
	var high uint64
	low := n.digits
	exact = true
	if shift > 0 {
		high, low = bits.Mul64(low, tens[shift])
	} else if shift < 0 {
		exact = low%tens[-shift] == 0
		low /= tens[-shift]
	}
	if n.negative {
		return -int64(low), exact, high == 0 && low <= 1<<63
	}
	return int64(low), exact, high == 0 && low < 1<<63
}

// Int returns the number if it is whole, as 1.0 is, and fits a signed integer of so many bits.
func (n *Number) Int(size int) (int64, bool) {
	v, exact, fits := n.scaled(0)
	return v, exact && fits && v<<(64-size)>>(64-size) == v
}

// Decimal returns the number's unscaled value, if a decimal type holds it with no rounding.
func (n *Number) Decimal(precision, scale int) (decimal128.Num, bool) {
	small, exact, fits := n.scaled(scale)
	value := decimal128.FromI64(small)
	if !fits {
		var large *big.Int
		large, exact = n.times(scale)
		if large.BitLen() >= 128 {
			return decimal128.Num{}, false
		}
		value = decimal128.FromBigInt(large)
	}
	return value, exact && value.FitsInPrecision(int32(precision))
}

// Float returns the nearest float of 32 or 64 bits, unless the number is too large for one.
func (n *Number) Float(size int) (float64, bool) {
	if size == 64 && n.short && n.digits < 1<<53 && n.exponent <= 0 && n.exponent > -len(tens) {
		v := float64(n.digits) / float64(tens[-n.exponent]) // both are exact, so their quotient is the nearest
		if n.negative {
			return -v, true
		}
		return v, true
	}
	v, err := strconv.ParseFloat(string(n.Text), size)
	return v, err == nil
}

// FitsFloat reports whether a float of 32 or 64 bits keeps the number: printed with as many digits, it is the same.
func (n *Number) FitsFloat(size int) bool {
	if size == 64 && n.short && n.digits < 1e15 && n.exponent <= 0 && n.exponent > -290 {
		return true
	}
	v, ok := n.Float(size)
	if !ok {
		return false
	}
	if n.Integral { // its last zeros count too
		return string(bytes.TrimLeft(n.Text, "+-0")) == strings.TrimLeft(strconv.FormatFloat(v, 'f', 0, size), "-0")
	}
	digits, exponent, ok := n.reduced()
	if !ok || digits >= 1e17 {
		return false
	}
	length, _ := slices.BinarySearch(tens[:], digits+1)
	var printed Number
	for _, places := range [...]int{-1, length - 1} {
		printed.Scan(strconv.AppendFloat(make([]byte, 0, 32), v, 'e', places, size))
		printedDigits, printedExponent, _ := printed.reduced()
		if printedDigits == digits && printedExponent == exponent {
			return true
		}
	}
	return false
}

// reduced returns the number's size as digits that do not end in zero, times ten to a power, if those fit 64 bits.
func (n *Number) reduced() (digits uint64, exponent int, fits bool) {
	if !n.short {
		text, whole := n.significant()
		digits, err := strconv.ParseUint("0"+string(text), 10, 64)
		return digits, whole - len(text), err == nil
	}
	if n.digits == 0 {
		return 0, 0, true
	}
	digits = n.digits
	exponent = n.exponent
	for digits%10 == 0 {
		digits /= 10
		exponent++
	}
	return digits, exponent, true
}

// NumberSample finds a type that holds each of some numbers exactly.
type NumberSample struct {
	fractional      bool // one has a point or an exponent, or is not finite
	notLong         bool
	notDouble       bool
	notDecimal      bool
	whole, fraction int // the most digits before the point, and after it
}

// Add takes a number into account.
func (s *NumberSample) Add(n *Number) {
	_, isLong := n.Int(64)
	s.fractional = s.fractional || !n.Integral
	s.notLong = s.notLong || !isLong
	s.notDouble = s.notDouble || !n.FitsFloat(64)
	if n.short && n.exponent <= 0 && len(n.Text) <= s.whole && -n.exponent <= s.fraction {
		return
	}
	digits, whole := n.significant()
	s.whole = max(s.whole, whole)
	s.fraction = max(s.fraction, len(digits)-whole)
}

// AddNotFinite takes NaN or an infinity into account.
func (s *NumberSample) AddNotFinite() {
	s.fractional = true
	s.notLong = true
	s.notDecimal = true
}

// Merge takes the numbers of another sample into account.
func (s *NumberSample) Merge(other NumberSample) {
	s.fractional = s.fractional || other.fractional
	s.notLong = s.notLong || other.notLong
	s.notDouble = s.notDouble || other.notDouble
	s.notDecimal = s.notDecimal || other.notDecimal
	s.whole = max(s.whole, other.whole)
	s.fraction = max(s.fraction, other.fraction)
}

// Type is a long, a double or a decimal, or else a string.
func (s *NumberSample) Type() schema.Type {
	const roomyScale = 18 // which leaves room for later numbers on both sides of the point
	switch {
	case !s.fractional && !s.notLong:
		return schema.Of(schema.Long)
	case s.fractional && !s.notDouble:
		return schema.Of(schema.Double)
	case s.notDecimal || s.whole+s.fraction > maxPrecision:
		return schema.Of(schema.String)
	case s.fractional && s.whole <= maxPrecision-roomyScale:
		return schema.Type{Kind: schema.Decimal, Precision: maxPrecision, Scale: max(s.fraction, roomyScale)}
	}
	return schema.Type{Kind: schema.Decimal, Precision: maxPrecision, Scale: s.fraction}
}
