package json

import (
	"bytes"
	"encoding/base64"
	"math"
	"math/big"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// readNumber reads a number into d.number. It may be in quotes, which is how many writers keep one exact.
func (d *Decoder) readNumber(f *field) bool {
	if !isQuote(d.peek()) {
		return d.scanNumber() && d.number.Strict
	}
	return (!d.native || f.op == opDecimal) && d.parseNumber(f, d.text("", refuseFaults))
}

// parseNumber reads a string's text into d.number. An inferred column takes no "007", whose zeros may matter.
func (d *Decoder) parseNumber(f *field, text []byte) bool {
	if !f.inferred {
		text = bytes.TrimSpace(text)
	}
	return d.number.Scan(text) && len(d.number.Text) == len(text) && (d.number.Strict || !f.inferred)
}

func (d *Decoder) whole(f *field) (int64, bool) {
	if v, ok := d.natural(); ok {
		return v, true
	}
	if !d.readNumber(f) {
		return 0, false
	}
	return d.number.Int(64)
}

func (d *Decoder) readWhole(f *field) bool {
	v, ok := d.whole(f)
	switch {
	case !ok || v < f.low || v > f.high:
		return false
	case f.op == opInt:
		f.I32 = append(f.I32, int32(v))
	default:
		f.I64 = append(f.I64, v)
	}
	return true
}

func (d *Decoder) readFloat(f *field) bool {
	size := 64
	if f.op == opFloat {
		size = 32
	}
	v, ok := d.float(f, size)
	switch {
	case !ok:
		return false
	case size == 32:
		f.F32 = append(f.F32, float32(v))
	default:
		f.F64 = append(f.F64, v)
	}
	return true
}

func (d *Decoder) float(f *field, size int) (float64, bool) {
	start := d.pos
	if d.readNumber(f) {
		v, ok := d.number.Float(size)
		return v, ok && (!f.inferred || d.number.FitsFloat(size))
	}
	d.pos = start
	if !isQuote(d.peek()) {
		return d.notFinite()
	}
	switch strings.ToLower(string(d.text("", refuseFaults))) {
	case "nan":
		return math.NaN(), true
	case "infinity", "+infinity", "inf", "+inf":
		return math.Inf(1), true
	case "-infinity", "-inf":
		return math.Inf(-1), true
	}
	return 0, false
}

func (d *Decoder) readDecimal(f *field, c byte) bool {
	var value decimal128.Num
	var ok bool
	switch {
	case d.avroForm && isQuote(c):
		value, ok = avroDecimal(d.text("", refuseFaults), f.typ.Precision)
	case d.readNumber(f):
		value, ok = d.number.Decimal(f.typ.Precision, f.typ.Scale)
	}
	if ok {
		f.Dec = append(f.Dec, value)
	}
	return ok
}

// avroDecimal reads the bytes of an unscaled value in two's complement.
func avroDecimal(text []byte, precision int) (decimal128.Num, bool) {
	data, ok := appendAvroBytes(nil, text)
	if !ok || len(data) == 0 {
		return decimal128.Num{}, false
	}
	unscaled := new(big.Int).SetBytes(data)
	if data[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
	}
	if unscaled.BitLen() >= 128 {
		return decimal128.Num{}, false
	}
	value := decimal128.FromBigInt(unscaled)
	return value, value.FitsInPrecision(int32(precision))
}

func appendAvroBytes(dst, text []byte) ([]byte, bool) {
	for _, r := range string(text) {
		if r > math.MaxUint8 {
			return nil, false
		}
		dst = append(dst, byte(r))
	}
	return dst, true
}

func (d *Decoder) readBytes(f *field) bool {
	text := d.text("", refuseFaults)
	var data []byte
	var ok bool
	if d.avroForm {
		data, ok = appendAvroBytes(f.Data, text)
	} else {
		var err error
		data, err = base64.StdEncoding.AppendDecode(f.Data, text)
		ok = err == nil
	}
	if !ok || f.typ.Storage == schema.Fixed && len(data)-len(f.Data) != f.typ.Size {
		return false
	}
	f.Data = data
	d.endText(f)
	return true
}

func (d *Decoder) readBoolean(f *field, c byte) bool {
	var set bool
	switch {
	case d.word("true"):
		set = true
	case d.word("false"):
	case isQuote(c) && !d.native:
		text := d.text("", refuseFaults)
		set = bytes.EqualFold(text, []byte("true"))
		if !set && !bytes.EqualFold(text, []byte("false")) {
			return false
		}
	default:
		return false
	}
	f.AppendBit(set)
	return true
}

// readString takes any other value as its JSON text.
func (d *Decoder) readString(f *field, c byte) bool {
	switch {
	case isQuote(c):
		f.Data = append(f.Data, d.text("", refuseFaults)...)
	case d.native:
		return false
	case c == '{' || c == '[':
		f.Data = d.appendValue(f.Data, refuseFaults)
	default:
		start := d.pos
		d.pass()
		f.Data = append(f.Data, d.buf[start:d.pos]...)
	}
	if f.inferred && !isQuote(c) {
		d.notice(f, "is STRING, and holds the values that are not strings as their JSON text")
	}
	d.endText(f)
	return true
}
