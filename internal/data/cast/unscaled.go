package cast

import "math/big"

// The largest decimal that is spelt as text, which takes more than linear time.
const (
	MaxDecimalBytes = 1 << 16
	MaxDecimalScale = 10_000 // how far from its digits the point may lie
)

var one = big.NewInt(1)

// CanSpellDecimal reports whether a decimal is within those limits.
func CanSpellDecimal(raw []byte, scale int) bool {
	return len(raw) <= MaxDecimalBytes && -MaxDecimalScale <= scale && scale <= MaxDecimalScale
}

// Unscaled reads big-endian two's complement numbers, and allocates nothing once it has met the largest.
type Unscaled struct{ value, modulus big.Int }

// Read returns a number that is good until the next call.
func (u *Unscaled) Read(raw []byte) *big.Int {
	u.value.SetBytes(raw)
	if len(raw) > 0 && raw[0] >= 0x80 {
		u.value.Sub(&u.value, u.modulus.Lsh(one, uint(8*len(raw))))
	}
	return &u.value
}
