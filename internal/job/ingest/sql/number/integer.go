package number

import (
	"math"
	"math/big"
)

// Add fails on overflow.
func Add(a, b int64) (int64, error) {
	sum := a + b
	if (sum > a) != (b > 0) {
		return 0, ErrOverflow
	}
	return sum, nil
}

// Subtract fails on overflow.
func Subtract(a, b int64) (int64, error) {
	difference := a - b
	if (difference < a) != (b > 0) {
		return 0, ErrOverflow
	}
	return difference, nil
}

// Multiply fails on overflow.
func Multiply(a, b int64) (int64, error) {
	product := a * b
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		return 0, ErrOverflow
	}
	return product, nil
}

// FloorDivide rounds toward negative infinity. The divisor must be positive.
func FloorDivide(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// Narrow fails on a value that a signed integer of some bits cannot hold.
func Narrow(value int64, bits int) (int64, error) {
	if value<<(64-bits)>>(64-bits) != value {
		return 0, ErrOverflow
	}
	return value, nil
}

// NarrowBig is [Narrow] for a number of any size.
func NarrowBig(value *big.Int, bits int) (int64, error) {
	if !value.IsInt64() {
		return 0, ErrOverflow
	}
	return Narrow(value.Int64(), bits)
}
