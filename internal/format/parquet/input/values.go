package input

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
)

// values are those of a column that are not null.
type values struct {
	count int
	width int // 0 if they have ends
	data  []byte
	ends  []uint32

	isInteger bool // they are stored as INT32 or INT64
}

func (v *values) at(i int) []byte {
	switch {
	case v.width > 0:
		return v.data[i*v.width:][:v.width]
	case i == 0:
		return v.data[:v.ends[0]]
	}
	return v.data[v.ends[i-1]:v.ends[i]]
}

// A converter changes stored values into those of a node's type. The Row of its fault is the number of a value.
type converter func(v *values, s *scratch) *fault.File

// replace gives the values new data of a fixed width, and returns it to be filled.
func replace[T any](v *values, s *scratch) []T {
	out := take[T](s, v.count)
	v.data = column.Bytes(out)
	v.width = len(v.data) / v.count
	v.ends = nil
	return out
}

func badValue(i int, kind fault.Kind, format string, args ...any) *fault.File {
	return fault.Filef(kind, format, args...).In("", i)
}

// checkText checks all strings at once: if none starts within a character, each is as valid as the whole.
func checkText(v *values, _ *scratch) *fault.File {
	valid := utf8.Valid(v.data)
	for _, end := range v.ends {
		if int(end) < len(v.data) && !utf8.RuneStart(v.data[end]) {
			valid = false
		}
	}
	for i := 0; !valid && i < v.count; i++ {
		if !utf8.Valid(v.at(i)) {
			return badValue(i, fault.Corrupt, "the string %.40q is not UTF-8; if --types makes the column BINARY, its bytes are kept", v.at(i))
		}
	}
	return nil
}

const uuidLength = 36

func spellUUIDs(v *values, s *scratch) *fault.File {
	text := take[byte](s, v.count*uuidLength)[:0]
	for i := range v.count {
		raw := v.at(i)
		for _, size := range [...]int{4, 2, 2, 2} {
			text = append(hex.AppendEncode(text, raw[:size]), '-')
			raw = raw[size:]
		}
		text = hex.AppendEncode(text, raw)
	}
	v.data = text
	v.width = uuidLength
	return nil
}

func widenHalves(v *values, s *scratch) *fault.File {
	halves := column.View[uint16](v.data)
	out := replace[uint32](v, s)
	for i, half := range halves {
		exponent := uint32(half >> 10 & 0x1f)
		fraction := uint32(half & 0x3ff)
		switch exponent {
		case 0:
			out[i] = math.Float32bits(float32(fraction) * 0x1p-24)
		case 0x1f:
			out[i] = 0xff<<23 | fraction<<13
		default:
			out[i] = (exponent+127-15)<<23 | fraction<<13
		}
		out[i] |= uint32(half>>15) << 31
	}
	return nil
}

// checkNarrow refuses a number that its column cannot have. Readers disagree on it: some wrap it around.
func checkNarrow(bits int, signed bool) converter {
	low := int32(0)
	if signed {
		low = -1 << (bits - 1)
	}
	high := low + 1<<bits - 1
	return func(v *values, _ *scratch) *fault.File {
		for i, n := range column.View[int32](v.data) {
			if n < low || n > high {
				return badValue(i, fault.Corrupt, "%d is outside the column's own range of %d to %d", n, low, high)
			}
		}
		return nil
	}
}

func widenUint32s(v *values, s *scratch) *fault.File {
	stored := column.View[uint32](v.data)
	out := replace[int64](v, s)
	for i, n := range stored {
		out[i] = int64(n)
	}
	return nil
}

func widenUint64s(v *values, s *scratch) *fault.File {
	stored := column.View[uint64](v.data)
	out := replace[decimal128.Num](v, s)
	for i, n := range stored {
		out[i] = decimal128.FromU64(n)
	}
	return nil
}

// intervalPart reads one of the three unsigned numbers of an interval.
func intervalPart(part int) converter {
	return func(v *values, s *scratch) *fault.File {
		stored := *v
		out := replace[int64](v, s)
		for i := range out {
			out[i] = int64(binary.LittleEndian.Uint32(stored.at(i)[4*part:]))
		}
		return nil
	}
}
