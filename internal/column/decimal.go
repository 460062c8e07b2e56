package column

import (
	"bytes"
	"math/big"
)

// AppendDecimal spells unscaled × 10^-scale exactly, with no exponent.
func AppendDecimal(dst []byte, unscaled *big.Int, scale int) []byte {
	start := len(dst)
	dst = unscaled.Append(dst, 10)
	if unscaled.Sign() < 0 {
		start++
	}
	if scale <= 0 {
		if unscaled.Sign() != 0 {
			dst = append(dst, bytes.Repeat([]byte{'0'}, -scale)...)
		}
		return dst
	}
	digits := len(dst) - start
	if pad := scale + 1 - digits; pad > 0 {
		dst = append(dst, make([]byte, pad)...)
		copy(dst[start+pad:], dst[start:start+digits])
		for i := range pad {
			dst[start+i] = '0'
		}
	}
	point := len(dst) - scale
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}
