package partition

import (
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// digitPatterns are the units of numbers whose digits spell a wall-clock time, as 20240520 does.
var digitPatterns = []schema.Unit{"yyyyMMdd", "yyyyMMddHH", "yyyyMMddHHmm", "yyyyMMddHHmmss"}

// noTime lies outside the years 1 to 9999.
const noTime = math.MaxInt64

// numberReader returns a function from a number in a unit to the wall-clock reading.
func (c *clock) numberReader(unit schema.Unit) func(n int64) int64 {
	switch {
	case unit == schema.Days:
		return func(n int64) int64 { return min(max(n, math.MinInt32), math.MaxInt32) * day }
	case slices.Contains(digitPatterns, unit):
		return func(n int64) int64 { return c.shown(readDigits(n, unit)) }
	default:
		per := unit.PerSecond()
		return func(n int64) int64 { return c.wall(floorDiv(n, per)) }
	}
}

// readDigits returns the wall-clock reading that a number spells in a pattern, or noTime.
func readDigits(n int64, pattern schema.Unit) int64 {
	var parts [6]int // from the year to the second
	for i := (len(pattern) - 4) / 2; i > 0; i-- {
		parts[i] = int(n % 100)
		n /= 100
	}
	if n < 1 || n > 9999 {
		return noTime
	}
	parts[0] = int(n)
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC)
	if parts != [6]int{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second()} {
		return noTime
	}
	return t.Unix()
}

// numbersOf reads a column of ints, longs or doubles as whole numbers. It returns nil for any other.
func numbersOf(values arrow.ArrayData, kind schema.Kind) func(row int) int64 {
	switch kind {
	case schema.Int:
		numbers := column.Values[int32](values)
		return func(row int) int64 { return int64(numbers[row]) }
	case schema.Long:
		numbers := column.Values[int64](values)
		return func(row int) int64 { return numbers[row] }
	case schema.Double:
		numbers := column.Values[float64](values)
		return func(row int) int64 {
			if whole := math.Floor(numbers[row]); math.Abs(whole) < 0x1p63 {
				return int64(whole)
			}
			return noTime
		}
	default:
		return nil
	}
}
