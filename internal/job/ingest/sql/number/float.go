package number

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// FormatFloat spells a float of 32 or 64 bits with the fewest digits that tell it apart, and an exponent outside 0.001 to 10^7.
func FormatFloat(value float64, bits int) string {
	switch {
	case math.IsNaN(value):
		return "NaN"
	case math.IsInf(value, 1):
		return "Infinity"
	case math.IsInf(value, -1):
		return "-Infinity"
	}
	size := math.Abs(value)
	if size == 0 || size >= 1e-3 && size < 1e7 {
		plain := strconv.FormatFloat(value, 'f', -1, bits)
		if !strings.Contains(plain, ".") {
			plain += ".0"
		}
		return plain
	}
	scientific := strconv.FormatFloat(value, 'E', -1, bits)
	if !strings.Contains(scientific, ".") {
		scientific = strconv.FormatFloat(value, 'E', 1, bits)
	}
	digits, power, _ := strings.Cut(scientific, "E")
	exponent, _ := strconv.Atoi(power) // strconv wrote it
	return digits + "E" + strconv.Itoa(exponent)
}

// ParseFloat reads a float of 32 or 64 bits. One that is too large is infinite.
func ParseFloat(text string, bits int) (float64, error) {
	if text == "+NaN" || text == "-NaN" {
		return math.NaN(), nil
	}
	last := len(text) - 1
	if last > 0 && strings.IndexByte("dDfF", text[last]) >= 0 && strings.IndexByte("0123456789.", text[last-1]) >= 0 {
		text = text[:last]
	}
	value, err := strconv.ParseFloat(text, bits)
	if errors.Is(err, strconv.ErrSyntax) || strings.Contains(text, "_") {
		return 0, ErrMalformed
	}
	return value, nil
}

// RoundFloat rounds the digits with which a double is spelled, halves away from zero, and gives a float of some bits.
func RoundFloat(value float64, scale, bits int) float64 {
	s, finite := split(strconv.FormatFloat(value, 'e', -1, 64))
	if !finite {
		return value
	}
	scale = min(scale, s.scale)
	rounded, _ := strconv.ParseFloat(s.rounded(scale).String()+"e"+strconv.Itoa(-scale), bits) // infinite if out of range
	return rounded
}

// Truncate drops a float's fraction. As in Spark, 2^63 counts as the largest integer, which it is the nearest float to.
func Truncate(value float64) (int64, error) {
	switch {
	case value == 1<<63:
		return math.MaxInt64, nil
	case value >= -(1<<63) && value < 1<<63:
		return int64(value), nil
	}
	return 0, ErrOverflow
}
