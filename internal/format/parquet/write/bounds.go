package write

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

const maxBoundSize = 4 << 10

// bounds are the least and the greatest of some values, in their stored form.
type bounds struct {
	low, high []byte
	set       bool
	spoilt    bool // by a NaN: they would leave it out, so a reader that prunes by them would miss its row
}

// include widens the bounds to cover others.
func (b *bounds) include(l *chunk.Leaf, other bounds) {
	b.spoilt = b.spoilt || other.spoilt
	if b.spoilt || !other.set {
		return
	}
	if !b.set || l.Compare(other.low, b.low) < 0 {
		b.low = other.low
	}
	if !b.set || l.Compare(other.high, b.high) > 0 {
		b.high = other.high
	}
	b.set = true
}

func (b *bounds) add(l *chunk.Leaf, c *chunk.Chunk) {
	if c.Values == 0 || b.spoilt || !l.HasOrder() {
		return
	}
	switch signed := l.Order == pqschema.SortSIGNED; {
	case l.Physical == parquet.Types.Boolean:
		widen(b, c.Data)
	case l.Physical == parquet.Types.Float:
		widen(b, column.View[float32](c.Data))
	case l.Physical == parquet.Types.Double:
		widen(b, column.View[float64](c.Data))
	case l.Physical == parquet.Types.Int32 && signed:
		widen(b, column.View[int32](c.Data))
	case l.Physical == parquet.Types.Int32:
		widen(b, column.View[uint32](c.Data))
	case l.Physical == parquet.Types.Int64 && signed:
		widen(b, column.View[int64](c.Data))
	case l.Physical == parquet.Types.Int64:
		widen(b, column.View[uint64](c.Data))
	case l.Half:
		b.widenBy(l, c, func(x, y []byte) int {
			b.spoilt = b.spoilt || l.IsNaN(x)
			return bytes.Compare(chunk.AppendFloatKey(nil, x, false), chunk.AppendFloatKey(nil, y, false))
		})
	case signed:
		b.widenBy(l, c, chunk.CompareDecimals)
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
	b.low = column.Bytes(ends[:1])
	b.high = column.Bytes(ends[1:])
	b.set = true
}

func (b *bounds) widenBy(l *chunk.Leaf, c *chunk.Chunk, compare func(x, y []byte) int) {
	low, high := b.low, b.high
	if !b.set {
		low, high = c.Value(l, 0), c.Value(l, 0)
	}
	for i := 0; i < c.Values && (i == 0 || !c.Same); i++ {
		if v := c.Value(l, i); compare(v, low) < 0 {
			low = v
		} else if compare(v, high) > 0 {
			high = v
		}
	}
	// Two strings of a size that is too large compare as their starts do, or else both go unused.
	b.low = slices.Clone(low[:min(len(low), maxBoundSize+1)])
	b.high = slices.Clone(high[:min(len(high), maxBoundSize+1)])
	b.set = true
	b.spoilt = b.spoilt || l.Order == pqschema.SortSIGNED && !b.usable()
}

func (b *bounds) usable() bool {
	return b.set && !b.spoilt && max(len(b.low), len(b.high)) <= maxBoundSize
}

// stored gives a zero the sign that covers both, as the format asks.
func (b *bounds) stored(l *chunk.Leaf) (low, high string) {
	withSign := func(value []byte, sign byte) string {
		last := len(value) - 1
		if l.IsFloat() && value[last]&0x7f == 0 && bytes.Count(value[:last], []byte{0}) == last {
			return string(append(make([]byte, last), sign))
		}
		return string(value)
	}
	return withSign(b.low, 0x80), withSign(b.high, 0)
}
