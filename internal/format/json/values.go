package json

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
)

const day = 24 * 60 * 60

var tens = func() (all [20]uint64) {
	for i, n := 0, uint64(1); i < len(all); i, n = i+1, n*10 {
		all[i] = n
	}
	return all
}()

// times returns the number times ten to a power, less any fraction, and whether that is all of it. It is false too
// for one of over 40 digits.
func (n number) times(power int) (_ *big.Int, exact bool) {
	mantissa := n.text
	if e := bytes.IndexAny(mantissa, "eE"); e >= 0 {
		mantissa = mantissa[:e]
	}
	digits := bytes.TrimLeft(bytes.ReplaceAll(mantissa, []byte("."), nil), "-0")
	length := len(digits) + n.exponent + power
	switch {
	case len(digits) == 0 || length <= 0:
		return new(big.Int), len(digits) == 0
	case length > 40:
		return new(big.Int).Lsh(big.NewInt(1), 200), false
	}
	whole := append(bytes.Clone(digits[:min(length, len(digits))]), bytes.Repeat([]byte("0"), max(length-len(digits), 0))...)
	value, _ := new(big.Int).SetString(string(whole), 10)
	if n.negative {
		value.Neg(value)
	}
	return value, len(bytes.TrimRight(digits, "0")) <= length
}

// scaled is [number.times] for a result that must fit 64 bits.
func (n number) scaled(power int) (_ int64, exact, fits bool) {
	if shift := n.exponent + power; n.short && shift > -len(tens) && shift < len(tens) {
		high, low, exact := uint64(0), n.digits, true
		if shift > 0 {
			high, low = bits.Mul64(low, tens[shift])
		} else if shift < 0 {
			low, exact = low/tens[-shift], low%tens[-shift] == 0
		}
		if n.negative {
			return -int64(low), exact, high == 0 && low <= 1<<63
		}
		return int64(low), exact, high == 0 && low < 1<<63
	}
	value, exact := n.times(power)
	return value.Int64(), exact, value.IsInt64()
}

func (d *Decoder) whole(c *field, bits int) int64 {
	start := d.pos
	if v, ok := d.natural(); ok && v>>(bits-1) == 0 {
		return v
	}
	d.pos = start
	n := d.number(c.wanted)
	v, exact, fits := n.scaled(0)
	if !exact || !fits || v<<(64-bits)>>(64-bits) != v {
		failf("%.40s is not %s", n.text, c.wanted)
	}
	return v
}

// real also takes what Python and Spark write for the values that JSON lacks.
func (d *Decoder) real(c *field, bits int) float64 {
	switch {
	case d.buf[d.pos]-'0' <= 9:
	case d.word("NaN"), d.word(`"NaN"`):
		return math.NaN()
	case d.word("Infinity"), d.word(`"Infinity"`):
		return math.Inf(1)
	case d.word("-Infinity"), d.word(`"-Infinity"`):
		return math.Inf(-1)
	}
	n := d.number(c.wanted)
	if bits == 64 && n.short && n.digits < 1<<53 && n.exponent <= 0 && n.exponent > -len(tens) { // both are exact, so their quotient is the nearest
		if n.negative {
			return -(float64(n.digits) / float64(tens[-n.exponent]))
		}
		return float64(n.digits) / float64(tens[-n.exponent])
	}
	v, err := strconv.ParseFloat(string(n.text), bits)
	if err != nil {
		failf("%.40s is too large for %s", n.text, c.wanted)
	}
	return v
}

// decimal may be in quotes, which is how many writers keep one exact.
func (d *Decoder) decimal(c *field) decimal128.Num {
	quoted := d.word(`"`)
	n := d.number(c.wanted)
	if quoted && !d.word(`"`) {
		d.unexpected("the end of a number")
	}
	small, exact, fits := n.scaled(c.typ.Scale)
	value := decimal128.FromI64(small)
	if !fits {
		var large *big.Int
		if large, exact = n.times(c.typ.Scale); large.BitLen() < 128 {
			value, fits = decimal128.FromBigInt(large), true
		}
	}
	if !exact || !fits || !value.FitsInPrecision(int32(c.typ.Precision)) {
		failf("%.60s has more digits than %s allows", n.text, c.typ)
	}
	return value
}

func (d *Decoder) iso(c *field, parse func([]byte) (isotime.Time, bool)) isotime.Time {
	text := d.text(c.wanted)
	t, ok := parse(text)
	if !ok {
		failf("%.60q is not %s", text, c.wanted)
	}
	return t
}

func (d *Decoder) date(c *field) int32 {
	if d.buf[d.pos] != '"' {
		days := d.whole(c, 32)
		if days < -719162 || days > 2932896 {
			failf("%d is not a date in days since 1970", days)
		}
		return int32(days)
	}
	t := d.iso(c, isotime.Parse)
	if t.Wall%day != 0 || t.Nanos != 0 {
		failf("a date has a time of day")
	}
	return int32(t.Wall / day)
}

func (d *Decoder) timeOfDay(c *field) int64 {
	perSecond := c.typ.Unit.PerSecond()
	if d.buf[d.pos] == '"' {
		t := d.iso(c, isotime.ParseTimeOfDay)
		return t.Wall*perSecond + t.Nanos/(1e9/perSecond)
	}
	v := d.whole(c, 64)
	if v < 0 || v >= day*perSecond {
		failf("%d is not %s", v, c.wanted)
	}
	return v
}

// digitsOf is the number of a unit's places after the second.
func digitsOf(u schema.Unit) int {
	switch u {
	case schema.Seconds:
		return 0
	case schema.Micros:
		return 6
	case schema.Nanos:
		return 9
	}
	return 3
}

// placesOf tells an epoch number's places after the second by its size: between 1980 and 2200, the four do not overlap.
func placesOf(v int64) int {
	const from, until = 315_532_800, 7_258_118_400
	switch {
	case v >= from && v < until:
		return 0
	case v >= from*1e6 && v < until*1e6:
		return 6
	case v >= from*1e9 && v < until*1e9:
		return 9
	}
	return 3
}

// epoch reads a number as a timestamp.
func (d *Decoder) epoch(c *field) int64 {
	start, places := d.pos, c.epoch
	if v, ok := d.natural(); ok {
		if places < 0 {
			places = placesOf(v)
		}
		if places <= c.places && v < int64(tens[places])*(1<<32) { // so before 2106
			return v * int64(tens[c.places-places])
		}
	}
	d.pos = start
	n := d.number(c.wanted)
	if places < 0 {
		whole, _, _ := n.scaled(0)
		places = placesOf(whole)
	}
	v, _, fits := n.scaled(c.places - places)
	if second := v / int64(tens[c.places]); !fits || second < -62135596800 || second > 253402300799 {
		failf("%.40s in %s since 1970 is not between the years 1 and 9999", n.text, [...]string{"s", "ms", "us", "ns"}[places/3])
	}
	return v
}

// timestamp drops what is finer than the column's unit.
func (d *Decoder) timestamp(c *field) int64 {
	if d.buf[d.pos] != '"' {
		return d.epoch(c)
	}
	perSecond := c.typ.Unit.PerSecond()
	t := d.iso(c, isotime.Parse)
	second := t.Wall - t.Offset
	d.usedZone = d.usedZone || c.typ.Local == t.Zoned
	switch {
	case d.zone == time.UTC:
	case c.typ.Local && t.Zoned:
		_, offset := time.Unix(second, 0).In(d.zone).Zone()
		second += int64(offset)
	case !c.typ.Local && !t.Zoned:
		second = time.Date(1970, 1, 1, 0, 0, int(second), 0, d.zone).Unix()
	}
	if limit := math.MaxInt64/perSecond - 1; second > limit || second < -limit {
		failf("the time lies outside the range of %s", c.typ)
	}
	return second*perSecond + t.Nanos/(1e9/perSecond)
}
