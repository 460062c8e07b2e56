package column

import (
	"math/big"
	"slices"
)

var quintillion = big.NewInt(1e18)

// Speller spells decimals of any size, and allocates nothing once it has met the largest.
type Speller struct{ rest, digits big.Int }

// Append spells unscaled × 10^-scale exactly, with no exponent.
func (s *Speller) Append(dst []byte, unscaled *big.Int, scale int) []byte {
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	start := len(dst) // the digits are written last one first
	for i := 0; i < -scale && unscaled.Sign() != 0; i++ {
		dst = append(dst, '0')
	}
	for s.rest.Abs(unscaled); s.rest.Sign() != 0; {
		s.rest.QuoRem(&s.rest, quintillion, &s.digits)
		for i, n := 0, s.digits.Uint64(); i < 18 && (n > 0 || s.rest.Sign() != 0); i, n = i+1, n/10 {
			dst = append(dst, '0'+byte(n%10))
		}
	}
	for len(dst)-start <= max(scale, 0) {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = slices.Insert(dst, start+scale, '.')
	}
	slices.Reverse(dst[start:])
	return dst
}
