package cast

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

const (
	secondsPerDay = 24 * 60 * 60
	firstDay      = -719162 // 0001-01-01
	lastDay       = 2932896 // 9999-12-31

	// doubtfulMillis is the end of March 1970. Read as seconds, a smaller number is any time up to 2200.
	doubtfulMillis = 90 * secondsPerDay * 1000
)

// parser appends the value of some text, but does not count it. It reports whether the text is exactly a value of the type.
type parser func(out *rows.Builder, text []byte) bool

// parserFor takes a type that is an explicit target.
func parserFor(to schema.Type, zone *time.Location) parser {
	switch to.Kind {
	case schema.String:
		return appendString
	case schema.Boolean:
		return appendBoolean
	case schema.Float, schema.Double:
		return floatParser(8 * to.Width())
	case schema.Decimal:
		return func(out *rows.Builder, text []byte) bool {
			v, ok := parseDecimal(text, to.Precision, to.Scale)
			out.Dec = append(out.Dec, v)
			return ok
		}
	case schema.Date:
		return integerParser(to, func(text []byte) (int64, bool) { return parseDate(text, zone) })
	case schema.Timestamp:
		return integerParser(to, func(text []byte) (int64, bool) { return parseTimestamp(text, to, zone) })
	default:
		return integerParser(to, func(text []byte) (int64, bool) { return parseInteger(text, 0) })
	}
}

func appendString(out *rows.Builder, text []byte) bool {
	out.Data = append(out.Data, text...)
	out.EndText()
	return true
}

func appendBoolean(out *rows.Builder, text []byte) bool {
	v, err := strconv.ParseBool(string(text))
	out.AppendBit(v)
	return err == nil
}

func integerParser(to schema.Type, parse func([]byte) (int64, bool)) parser {
	low, high := rangeOf(to)
	isLong := to.Width() == 8
	return func(out *rows.Builder, text []byte) bool {
		n, ok := parse(text)
		if isLong {
			out.I64 = append(out.I64, n)
		} else {
			out.I32 = append(out.I32, int32(n))
		}
		return ok && low <= n && n <= high
	}
}

func floatParser(bits int) parser {
	return func(out *rows.Builder, text []byte) bool {
		v, err := strconv.ParseFloat(string(text), bits)
		if bits == 32 {
			out.F32 = append(out.F32, float32(v))
		} else {
			out.F64 = append(out.F64, v)
		}
		return err == nil && (math.IsNaN(v) || math.IsInf(v, 0) || keepsDigits(text, v, bits))
	}
}

// keepsDigits reports whether a float, rounded to as many digits as a text has, is that text's number.
func keepsDigits(text []byte, v float64, bits int) bool {
	var room, spelt, spare [40]byte
	given, ok := splitNumber(room[:0], text)
	if !ok || len(given.digits) == 0 {
		return ok
	}
	rounded, _ := splitNumber(spare[:0], strconv.AppendFloat(spelt[:0], v, 'e', len(given.digits)-1, bits))
	return bytes.Equal(given.digits, rounded.digits) && given.exponent == rounded.exponent
}

// number is digits × 10^exponent. The digits have no zero at either end, so zero has none.
type number struct {
	negative bool
	digits   []byte
	exponent int
}

// splitNumber reads a number such as -1.5e3, and appends its digits to room.
func splitNumber(room, text []byte) (n number, ok bool) {
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		exponent, err := strconv.ParseInt(string(text[e+1:]), 10, 32)
		if err != nil {
			return n, false
		}
		n.exponent = int(exponent)
		text = text[:e]
	}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative = text[0] == '-'
		text = text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	all := append(append(room, whole...), fraction...)
	if len(all) == 0 || slices.ContainsFunc(all, func(c byte) bool { return c < '0' || c > '9' }) {
		return n, false
	}
	trimmed := bytes.TrimRight(all, "0")
	n.exponent += len(all) - len(trimmed) - len(fraction)
	n.digits = bytes.TrimLeft(trimmed, "0")
	return n, true
}

// parseDecimal returns a number times 10^scale, if that is whole and has at most precision digits.
func parseDecimal(text []byte, precision, scale int) (v decimal128.Num, ok bool) {
	var room [80]byte
	n, ok := splitNumber(room[:0], text)
	if !ok || len(n.digits) == 0 {
		return v, ok
	}
	zeros := n.exponent + scale
	if zeros < 0 || len(n.digits)+zeros > precision {
		return v, false
	}
	for some := range slices.Chunk(n.digits, 18) {
		var part int64
		for _, digit := range some {
			part = part*10 + int64(digit-'0')
		}
		v = v.Mul(decimal128.GetScaleMultiplier(len(some))).Add(decimal128.FromI64(part))
	}
	v = v.Mul(decimal128.GetScaleMultiplier(zeros))
	if n.negative {
		v = v.Negate()
	}
	return v, true
}

// parseInteger returns a number times 10^scale, if that is a long.
func parseInteger(text []byte, scale int) (int64, bool) {
	v, ok := parseDecimal(text, 19, scale)
	n := int64(v.LowBits())
	return n, ok && v == decimal128.FromI64(n)
}

// wallOf returns what the zone's clocks show at a time. A time with no offset stays as it is.
func wallOf(t isotime.Time, zone *time.Location) int64 {
	if !t.Zoned {
		return t.Wall
	}
	_, offset := time.Unix(t.Wall-t.Offset, 0).In(zone).Zone()
	return t.Wall - t.Offset + int64(offset)
}

// parseDate takes a date, also as yyyyMMdd, a time at midnight, or a number of days. No number of days has eight digits.
func parseDate(text []byte, zone *time.Location) (int64, bool) {
	if t, ok := isotime.Parse(text); ok {
		wall := wallOf(t, zone)
		return wall / secondsPerDay, wall%secondsPerDay == 0 && t.Nanos == 0
	}
	days, ok := parseInteger(text, 0)
	return days, ok && firstDay <= days && days <= lastDay
}

func parseTimestamp(text []byte, to schema.Type, zone *time.Location) (int64, bool) {
	t, isISO := isotime.Parse(text)
	if !isISO || isDigits(text) && to.Epoch != "" {
		return parseEpoch(text, to)
	}
	second := t.Wall - t.Offset
	switch {
	case to.Local:
		second = wallOf(t, zone)
	case !t.Zoned:
		second = isotime.Instant(t.Wall, zone)
	}
	perSecond := to.Unit.PerSecond()
	nanosEach := 1e9 / perSecond
	return second*perSecond + t.Nanos/nanosEach, t.Nanos%nanosEach == 0 && second*perSecond/perSecond == second
}

func isDigits(text []byte) bool { return len(bytes.Trim(text, "0123456789")) == 0 }

var fractionDigits = map[schema.Unit]int{schema.Millis: 3, schema.Micros: 6, schema.Nanos: 9}

// parseEpoch reads a number in the type's Epoch. With none it takes milliseconds, but no number that looks like seconds.
func parseEpoch(text []byte, to schema.Type) (int64, bool) {
	switch string(text) {
	case "infinity":
		return infinity, true
	case "-infinity":
		return minusInfinity, true
	}
	n, ok := parseInteger(text, fractionDigits[to.Unit]-fractionDigits[cmp.Or(to.Epoch, schema.Millis)])
	millis := n / (to.Unit.PerSecond() / 1000)
	isDoubtful := to.Epoch == "" && 0 < millis && millis < doubtfulMillis
	return n, ok && !isDoubtful && firstDay*secondsPerDay*1000 <= millis && millis < (lastDay+1)*secondsPerDay*1000
}
