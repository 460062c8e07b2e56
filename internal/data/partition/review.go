package partition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// maxReviewed is how many numbers of a column are looked at.
const maxReviewed = 1000

// likelyUnits has the patterns first: 2024052010 is a second in 2034 too.
var likelyUnits = slices.Concat(digitPatterns, []schema.Unit{schema.Seconds, schema.Millis, schema.Micros, schema.Nanos, schema.Days})

// Review returns a [fault.Settings] if a batch, as the file has it, shows that a term surely has the wrong unit: none of its
// numbers is a recent time in that unit, and most are in another. It reports whether it had numbers for every such term.
func (b *Binding) Review(batch arrow.ArrayData) (complete bool, err error) {
	complete = true
	var causes []string
	corrected := Spec{Terms: slices.Clone(b.spec.Terms)}
	confirmed := Spec{Terms: slices.Clone(b.spec.Terms)}
	for i, term := range b.spec.Terms {
		c := b.columns[i]
		if term.function == "" || term.unchecked || c.isCast || !c.typ.Integer() && c.typ.Kind != schema.Double {
			continue
		}
		numbers := sampleNumbers(valuesAt(batch, c.route), c.typ.Kind)
		complete = complete && len(numbers) > 0
		unit := likelyUnit(numbers, term.unit)
		if unit == term.unit {
			continue
		}
		corrected.Terms[i].unit = unit
		confirmed.Terms[i].unchecked = true
		causes = append(causes, fmt.Sprintf("%s reads column %q as %s, but its numbers, such as %d, are recent times only as %s",
			term, term.Column, term.unit, numbers[0], unit))
	}
	if len(causes) == 0 {
		return complete, nil
	}
	return true, fault.Settingsf("%s: use --partition-by %q, or %q if the unit is right after all",
		strings.Join(causes, "; "), strings.Join(corrected.Strings(), ","), strings.Join(confirmed.Strings(), ","))
}

// sampleNumbers leaves out 0 and -1, which often stand for no time.
func sampleNumbers(values arrow.ArrayData, kind schema.Kind) []int64 {
	valid := column.ValidityOf(values)
	number := numbersOf(values, kind)
	var numbers []int64
	for row := 0; row < values.Len() && len(numbers) < maxReviewed; row++ {
		if n := number(row); valid.Has(row) && n != 0 && n != -1 {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func likelyUnit(numbers []int64, given schema.Unit) schema.Unit {
	if countRecent(numbers, given) > 0 {
		return given
	}
	for _, unit := range likelyUnits {
		if countRecent(numbers, unit) > len(numbers)/2 {
			return unit
		}
	}
	return given
}

func countRecent(numbers []int64, unit schema.Unit) int {
	read := (&clock{zone: time.UTC}).numberReader(unit)
	count := 0
	for _, n := range numbers {
		if schema.Seconds.IsRecent(read(n)) {
			count++
		}
	}
	return count
}
