package partition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// maxReviewed is how many values of a column are looked at.
const maxReviewed = 1000

// likelyUnits has the patterns first: 2024052010 is a second in 2034 too.
var likelyUnits = slices.Concat(digitPatterns, []schema.Unit{schema.Seconds, schema.Millis, schema.Micros, schema.Nanos, schema.Days})

// Review returns a [fault.Settings] if a batch, as the file has it, shows that a term surely has the wrong unit: none of its
// numbers is a recent time in that unit, and most are in another. It does so too if the term's texts are times that need a
// pattern. It reports whether it had values for every such term.
func (b *Binding) Review(batch arrow.ArrayData) (complete bool, err error) {
	complete = true
	var causes []string
	corrected := Spec{Terms: slices.Clone(b.spec.Terms)}
	confirmed := Spec{Terms: slices.Clone(b.spec.Terms)}
	for i, term := range b.spec.Terms {
		c := b.columns[i]
		if !term.readsTime() || term.unchecked || c.isCast {
			continue
		}
		if c.typ.Kind == schema.String {
			texts := textsFrom(valuesAt(batch, c.route), 0)
			complete = complete && len(texts) > 0
			if err := term.reviewTexts(texts); err != nil {
				return true, err
			}
		}
		if !c.typ.Integer() && c.typ.Kind != schema.Double {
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

func (t Term) reviewTexts(texts []string) error {
	isISO := func(text string) bool {
		_, ok := isotime.Parse([]byte(text))
		return ok
	}
	if len(texts) == 0 || slices.ContainsFunc(texts, isISO) || len(spellingsOf(texts[0])) == 0 {
		return nil
	}
	return fault.Settingsf("%s reads column %q, but %q is not an ISO 8601 date or time; %s", t, t.Column, texts[0], t.adviseOn(texts))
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
