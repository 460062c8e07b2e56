package input

import (
	"encoding/binary"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
)

// maxDecimalBytes bounds a decimal kept as text, since spelling one takes more than linear time.
const maxDecimalBytes = 1 << 16

// readDecimals refuses a value with more digits than the precision, for which readers would refuse the table.
func readDecimals(precision int) converter {
	above := decimal128.GetScaleMultiplier(precision)
	below := above.Negate()
	return func(v *values, s *scratch) *fault.File {
		stored := *v
		out := replace[decimal128.Num](v, s)
		switch {
		case stored.isInteger && stored.width == 4:
			widenToDecimals(out, column.View[int32](stored.data))
		case stored.isInteger:
			widenToDecimals(out, column.View[int64](stored.data))
		default:
			for i := range out {
				out[i] = fromBigEndian(stored.at(i))
			}
		}
		for i, n := range out {
			if !n.Less(above) || !below.Less(n) {
				return badValue(i, fault.Corrupt, "a decimal has more than the %d digits of its type", precision)
			}
		}
		return nil
	}
}

func widenToDecimals[T int32 | int64](out []decimal128.Num, stored []T) {
	for i, n := range stored {
		out[i] = decimal128.New(int64(n)>>63, uint64(n))
	}
}

// fromBigEndian reads a number in two's complement. For one of over 128 bits it gives one that no precision allows.
func fromBigEndian(raw []byte) decimal128.Num {
	var sign uint64
	if len(raw) > 0 && raw[0] >= 0x80 {
		sign = ^sign
	}
	for ; len(raw) > 16; raw = raw[1:] {
		if raw[0] != byte(sign) || (raw[0]^raw[1]) >= 0x80 {
			return decimal128.GetScaleMultiplier(maxDecimalDigits)
		}
	}
	if len(raw) < 8 {
		return decimal128.New(int64(sign), shiftIn(sign, raw))
	}
	split := len(raw) - 8
	return decimal128.New(int64(shiftIn(sign, raw[:split])), binary.BigEndian.Uint64(raw[split:]))
}

func shiftIn(word uint64, raw []byte) uint64 {
	for _, b := range raw {
		word = word<<8 | uint64(b)
	}
	return word
}

// spellDecimals is for those that are too wide for a decimal column, and so are stored as bytes.
func spellDecimals(scale int) converter {
	return func(v *values, s *scratch) *fault.File {
		var number, modulus big.Int
		var speller column.Speller
		text := take[byte](s, v.count*(scale+maxDecimalDigits))[:0]
		ends := take[uint32](s, v.count)
		for i := range ends {
			raw := v.at(i)
			if len(raw) > maxDecimalBytes {
				return badValue(i, fault.Limit, "a decimal has %d bytes; the limit is %d", len(raw), maxDecimalBytes)
			}
			number.SetBytes(raw)
			if len(raw) > 0 && raw[0] >= 0x80 {
				modulus.Lsh(modulus.SetInt64(1), uint(8*len(raw)))
				number.Sub(&number, &modulus)
			}
			text = speller.Append(text, &number, scale)
			ends[i] = uint32(len(text))
		}
		*v = values{count: v.count, data: text, ends: ends}
		return nil
	}
}
