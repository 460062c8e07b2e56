package parquet

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/data/column"
)

const maxBoundSize = 4 << 10

// bounds are the least and the greatest of some values, in their stored form.
type bounds struct {
	low, high []byte
	set       bool
	spoilt    bool // by a NaN: they would leave it out, so a reader that prunes by them would miss its row
}

// hasOrder reports whether the format says how the column's values compare, without which it has no bounds.
func (l *leaf) hasOrder() bool {
	return l.order != pqschema.SortUNKNOWN && l.physical != parquet.Types.Int96
}

// compare takes two stored values of a column that has an order. Neither may be NaN.
func (l *leaf) compare(x, y []byte) int {
	signed := l.order == pqschema.SortSIGNED
	switch {
	case l.isFloat():
		return bytes.Compare(spellFloat(nil, x, false), spellFloat(nil, y, false))
	case l.isInteger() && signed:
		return bytes.Compare(spellSigned(nil, x), spellSigned(nil, y))
	case l.isInteger():
		return bytes.Compare(spellUnsigned(nil, x), spellUnsigned(nil, y))
	case signed:
		return compareDecimals(x, y)
	default:
		return bytes.Compare(x, y)
	}
}

// include widens the bounds to cover others.
func (b *bounds) include(l *leaf, other bounds) {
	b.spoilt = b.spoilt || other.spoilt
	if b.spoilt || !other.set {
		return
	}
	if !b.set || l.compare(other.low, b.low) < 0 {
		b.low = other.low
	}
	if !b.set || l.compare(other.high, b.high) > 0 {
		b.high = other.high
	}
	b.set = true
}

func (b *bounds) add(l *leaf, c *chunk) {
	if c.values == 0 || b.spoilt || !l.hasOrder() {
		return
	}
	switch signed := l.order == pqschema.SortSIGNED; {
	case l.physical == parquet.Types.Boolean:
		widen(b, c.data)
	case l.physical == parquet.Types.Float:
		widen(b, column.View[float32](c.data))
	case l.physical == parquet.Types.Double:
		widen(b, column.View[float64](c.data))
	case l.physical == parquet.Types.Int32 && signed:
		widen(b, column.View[int32](c.data))
	case l.physical == parquet.Types.Int32:
		widen(b, column.View[uint32](c.data))
	case l.physical == parquet.Types.Int64 && signed:
		widen(b, column.View[int64](c.data))
	case l.physical == parquet.Types.Int64:
		widen(b, column.View[uint64](c.data))
	case l.half:
		b.widenBy(l, c, func(x, y []byte) int {
			b.spoilt = b.spoilt || l.isNaN(x)
			return bytes.Compare(spellFloat(nil, x, false), spellFloat(nil, y, false))
		})
	case signed:
		b.widenBy(l, c, compareDecimals)
	default:
		b.widenBy(l, c, bytes.Compare)
	}
}

func widen[T uint8 | int32 | uint32 | int64 | uint64 | float32 | float64](b *bounds, values []T) {
	ends := []T{values[0], values[0]}
	if b.set {
		ends[0], ends[1] = column.View[T](b.low)[0], column.View[T](b.high)[0]
	}
	low, high := ends[0], ends[1]
	for _, v := range values {
		if v >= low && v <= high {
			continue
		}
		switch {
		case v > high:
			high = v
		case v < low:
			low = v
		default:
			b.spoilt = true
		}
	}
	ends[0], ends[1] = low, high
	b.low, b.high, b.set = column.Bytes(ends[:1]), column.Bytes(ends[1:]), true
}

func (b *bounds) widenBy(l *leaf, c *chunk, compare func(x, y []byte) int) {
	low, high := b.low, b.high
	if !b.set {
		low, high = c.value(l, 0), c.value(l, 0)
	}
	for i := 0; i < c.values && (i == 0 || !c.same); i++ {
		if v := c.value(l, i); compare(v, low) < 0 {
			low = v
		} else if compare(v, high) > 0 {
			high = v
		}
	}
	// Two strings of a size that is too large compare as their starts do, or else both go unused.
	b.low, b.high, b.set = slices.Clone(low[:min(len(low), maxBoundSize+1)]), slices.Clone(high[:min(len(high), maxBoundSize+1)]), true
	b.spoilt = b.spoilt || l.order == pqschema.SortSIGNED && !b.usable()
}

// compareDecimals takes two's complement of any length, most significant byte first.
func compareDecimals(x, y []byte) int {
	if len(x) == len(y) && len(x) > 0 {
		return cmp.Or(cmp.Compare(int8(x[0]), int8(y[0])), bytes.Compare(x, y))
	}
	var left, right [64]byte
	return bytes.Compare(spellDecimal(left[:0], x), spellDecimal(right[:0], y))
}

func (b *bounds) usable() bool {
	return b.set && !b.spoilt && max(len(b.low), len(b.high)) <= maxBoundSize
}

// stored gives a zero the sign that covers both, as the format asks.
func (b *bounds) stored(l *leaf) (low, high string) {
	withSign := func(value []byte, sign byte) string {
		last := len(value) - 1
		if l.isFloat() && value[last]&0x7f == 0 && bytes.Count(value[:last], []byte{0}) == last {
			return string(append(make([]byte, last), sign))
		}
		return string(value)
	}
	return withSign(b.low, 0x80), withSign(b.high, 0)
}
