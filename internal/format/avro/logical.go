package avro

import (
	"encoding/hex"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// decimalOf reads a big-endian two's complement number that must fit the type's precision.
func decimalOf(raw []byte, t schema.Type) decimal128.Num {
	var high, low uint64
	if len(raw) > 0 && raw[0] >= 0x80 {
		high, low = ^high, ^low
	}
	fits := true
	for _, b := range raw {
		if top := int64(high) >> 55; top != 0 && top != -1 {
			fits = false
		}
		high, low = high<<8|low>>56, low<<8|uint64(b)
	}
	n := decimal128.New(int64(high), low)
	if limit := decimal128.GetScaleMultiplier(t.Precision); !fits || !n.Less(limit) || !n.Greater(limit.Negate()) {
		fail(fault.Corrupt, "the decimal %s has more digits than %s allows", new(numbers).appendDecimal(nil, raw, t.Scale), t)
	}
	return n
}

// numbers is scratch space for decimals of any size.
type numbers struct {
	unscaled cast.Unscaled
	speller  column.Speller
}

func (n *numbers) appendDecimal(dst, raw []byte, scale int) []byte {
	if !cast.CanSpellDecimal(raw, scale) {
		fail(fault.Limit, "a decimal of %d bytes with scale %d is over the limit of %d bytes or scale %d",
			len(raw), scale, cast.MaxDecimalBytes, cast.MaxDecimalScale)
	}
	return n.speller.Append(dst, n.unscaled.Read(raw), scale)
}

// appendText reads an enum, a UUID or a decimal as the text that it is stored as.
func (d *Decoder) appendText(dst []byte, kind op, n *node) []byte {
	start := len(dst)
	switch kind {
	case opEnum:
		dst = append(dst, n.symbols[d.index(len(n.symbols), "enum symbol")]...)
	case opUUID:
		for i, size := range [...]int64{4, 2, 2, 2, 6} {
			if i > 0 {
				dst = append(dst, '-')
			}
			dst = hex.AppendEncode(dst, d.take(size))
		}
	case opBigDecimal:
		inner := cursor{buf: d.bytes(), limits: d.limits}
		dst = d.appendDecimal(dst, inner.bytes(), int(inner.int()))
		if inner.pos != len(inner.buf) {
			fail(fault.Corrupt, "bytes are left over after a big-decimal")
		}
	default:
		dst = d.appendDecimal(dst, d.raw(n), n.scale)
	}
	d.charge(int64(len(dst)-start), 1)
	return dst
}
