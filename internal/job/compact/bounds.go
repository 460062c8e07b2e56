package compact

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/millrace-io/millrace/internal/data/partition"
)

// bounds are --from and --to. Either may be empty.
type bounds struct {
	from, to string
	// coverFrom takes a whole partition that from lies in. --last-days moves each day, so no user could align it.
	coverFrom bool
}

// overlap is how a folder lies to bounds.
type overlap int

const (
	outside overlap = iota
	partly          // a bound lies inside the time that the folder stands for
	inside
)

func (b bounds) given() bool { return b.from != "" || b.to != "" }

// placement is how a folder lies to the bounds. If partly, bound is the one that cuts through its period.
type placement struct {
	overlap overlap
	bound   string
	period  period
}

// place goes by a folder's first key, and by the keys after it for as long as they make its time finer.
func (b bounds) place(keys []keyValue) (placement, error) {
	found := placement{overlap: inside}
	if len(keys) == 0 {
		return found, nil
	}
	for _, bound := range []struct {
		text  string
		upper bool
	}{{b.from, false}, {b.to, true}} {
		if bound.text == "" {
			continue
		}
		p, err := placeAgainst(keys, bound.text, bound.upper)
		switch {
		case err != nil || p.overlap == outside:
			return p, err
		case p.overlap == partly && (bound.upper || !b.coverFrom):
			found = p
		}
	}
	return found, nil
}

func placeAgainst(keys []keyValue, bound string, upper bool) (placement, error) {
	first := keys[0]
	if first.value == partition.NullValue {
		return placement{overlap: outside}, nil
	}
	if areTimes(first.key, first.value, bound) {
		return placeInTime(keys, bound, upper)
	}
	order, ok := compareOthers(first.key, first.value, bound)
	switch {
	case !ok:
		return placement{}, fmt.Errorf("its value cannot be compared with the bound %s, since only one of them is a date", bound)
	case upper && order > 0, !upper && order < 0:
		return placement{overlap: outside}, nil
	}
	return placement{overlap: inside}, nil
}

func placeInTime(keys []keyValue, bound string, upper bool) (placement, error) {
	limit := periodOf(bound)
	edge := limit.start()
	if upper {
		edge = limit.end()
	}
	span := periodOf(keys[0].value)
	cut := func() bool { return span.start().Before(edge) && edge.Before(span.end()) }
	for _, next := range keys[1:] {
		if !cut() {
			break
		}
		finer := span.narrow(next.key, next.value)
		if finer != "" {
			span = finer
			continue
		}
		switch {
		case !span.isCountedBy(next.key):
			return placement{partly, bound, span}, nil
		case next.value == partition.NullValue:
			return placement{overlap: outside}, nil
		}
		return placement{}, fmt.Errorf("its value cannot be compared with the bound %s, since it is no part of that %s", bound, span.unit())
	}
	switch before := span.start().Before(edge); {
	case cut():
		return placement{partly, bound, span}, nil
	case before == upper:
		return placement{overlap: inside}, nil
	}
	return placement{overlap: outside}, nil
}

var (
	number     = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	monthStart = regexp.MustCompile(`^(?:19|20|21)\d\d(?:0[1-9]|1[0-2])\d+$`)
)

// areTimes reports whether a key's value and a bound compare as times. 2024 and 202405 may be mere numbers, and then
// the key's name decides.
func areTimes(key, value, bound string) bool {
	a := periodOf(value)
	b := periodOf(bound)
	if a == "" || b == "" {
		return false
	}
	numbers := number.MatchString(value) && number.MatchString(bound)
	return !numbers || max(len(a), len(b)) >= dayDigits || namesDate(key)
}

// compareOthers compares what are not two times: as numbers if both are, and else as text. A whole date does not
// compare with text.
func compareOthers(key, value, bound string) (order int, ok bool) {
	dated := max(len(periodOf(value)), len(periodOf(bound))) >= dayDigits
	if !number.MatchString(value) || !number.MatchString(bound) {
		return strings.Compare(value, bound), !dated
	}
	// A mistyped time, or a year of two digits, would be above or below every date for its length alone.
	if len(value) != len(bound) && monthStart.MatchString(bound) && (dated && periodOf(value) != "" || namesDate(key)) {
		return 0, false
	}
	x, _ := new(big.Rat).SetString(value)
	y, _ := new(big.Rat).SetString(bound)
	return x.Cmp(y), true
}

var (
	dateText   = regexp.MustCompile(`^(20\d\d-\d\d?-\d\d?|\d\d?[-./ ](\d\d?|\pL{3,9})[-./ ]\d{4})$`)
	zoneOffset = regexp.MustCompile(`:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?$`)
)

// CheckBounds refuses a date that there is not or that starts with its day or month, a time of which only a part could
// be applied, and bounds that nothing lies between.
func CheckBounds(from, to string) error {
	for _, bound := range []string{from, to} {
		switch p := periodOf(bound); {
		case p == "" && dateText.MatchString(bound):
			return fmt.Errorf("%q is not a date such as 2024-05-20 or 20240520", bound)
		case p != "" && zoneOffset.MatchString(bound):
			return fmt.Errorf("%q has a time zone, which folder names lack: give the time as they have it", bound)
		case p != exactPeriod(bound):
			return fmt.Errorf("%q is not a time such as 2024-05-20, 2024052010 or 2024-05-20T10:30", bound)
		}
	}
	if from != "" && to != "" && liesAfter(from, to) {
		return fmt.Errorf("from (%s) lies after to (%s)", from, to)
	}
	return nil
}

func liesAfter(from, to string) bool {
	a := periodOf(from)
	b := periodOf(to)
	if a != "" && b != "" && b.contains(a) { // as 202405 and 2024 are in order, if they are times
		return false
	}
	if areTimes("", from, to) {
		return !a.start().Before(b.end())
	}
	order, ok := compareOthers("", from, to)
	return ok && order > 0
}
