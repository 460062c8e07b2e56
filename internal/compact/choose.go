package compact

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/protocol"
)

// chooser says which partitions a job means.
type chooser struct {
	from, to string
	where    map[string][]string // by key, in lower case
}

func newChooser(job protocol.CompactJob, now time.Time) (chooser, error) {
	c := chooser{from: job.From, to: job.To, where: map[string][]string{}}
	if job.LastDays > 0 {
		zone, err := partition.LoadZone(cmp.Or(job.Timezone, "UTC"))
		if err != nil {
			return c, err
		}
		c.from = now.In(zone).AddDate(0, 0, -job.LastDays).Format(time.DateOnly)
	}
	for _, term := range job.Where {
		key, value, _ := strings.Cut(term, "=")
		c.where[strings.ToLower(key)] = append(c.where[strings.ToLower(key)], value)
	}
	return c, nil
}

func (c chooser) bounded() bool { return c.from != "" || c.to != "" }

// enters reports whether chosen partitions can lie in a folder named key=value, at a depth counted from 0. If it
// cannot tell, it says why.
func (c chooser) enters(folder string, depth int) (bool, error) {
	key, escaped, _ := strings.Cut(folder, "=")
	value, err := url.PathUnescape(escaped)
	if err != nil {
		value = escaped // as Hive reads it
	}
	if wanted, narrowed := c.where[strings.ToLower(key)]; narrowed && !slices.ContainsFunc(wanted, func(w string) bool {
		order, ok := compareValues(value, w)
		return w == value || w == escaped || ok && order == 0
	}) {
		return false, nil
	}
	if depth > 0 || !c.bounded() {
		return true, nil
	}
	for i, bound := range []string{c.from, c.to} {
		switch order, ok := compareValues(value, bound); {
		case bound == "":
		case value == partition.NullValue, ok && order == 2*i-1: // before from, or after to
			return false, nil
		case !ok:
			return false, fmt.Errorf("its value cannot be compared with the bound %s, since only one of them is a date", bound)
		}
	}
	return true, nil
}

// lacks returns what the job asks of a partition with these keys, if they do not have it.
func (c chooser) lacks(keys []string) string {
	if c.bounded() && len(keys) == 0 {
		return "a partition key for --from, --to or --last-days"
	}
	for _, key := range slices.Sorted(maps.Keys(c.where)) {
		if !slices.ContainsFunc(keys, func(k string) bool { return strings.EqualFold(k, key) }) {
			return fmt.Sprintf("the partition key %q", key)
		}
	}
	return ""
}

var number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// compareValues compares as times if both are, then as numbers, and else as text. Of two times, one that covers the
// other, as a day does its hours, is equal to it. A whole date does not compare with text.
func compareValues(value, bound string) (order int, ok bool) {
	a, b := timeDigits(value), timeDigits(bound)
	dated, numbers := max(len(a), len(b)) >= len("yyyyMMdd"), number.MatchString(value) && number.MatchString(bound)
	switch {
	case a != "" && b != "" && (dated || !numbers):
		n := min(len(a), len(b))
		return strings.Compare(a[:n], b[:n]), true
	case numbers:
		x, _ := new(big.Rat).SetString(value)
		y, _ := new(big.Rat).SetString(bound)
		return x.Cmp(y), true
	}
	return strings.Compare(value, bound), !dated
}

var (
	timeText  = regexp.MustCompile(`^(?:19|20|21)\d\d(?:(?:[-_/ T:]?\d{1,2}){0,5}|.*:\d\d(?:\.\d+)?Z?)$`)
	dateStart = regexp.MustCompile(`^((?:19|20|21)\d\d)[-._/]?(\d\d)[-._/]?(\d\d)(?:\D|$)`)
	timeParts = regexp.MustCompile(`\d+`)
)

// timeDigits spells a year, a month, a day, an hour, a minute or a second as the start of yyyyMMddHHmmss. Other text
// that starts with a date counts as that day, and the rest is "".
func timeDigits(text string) string {
	const layout = "20060102150405"
	var whole, day string
	if timeText.MatchString(text) {
		for _, part := range timeParts.FindAllString(text, 6) {
			whole += strings.Repeat("0", max(2-len(part), 0)) + part
		}
	}
	if m := dateStart.FindStringSubmatch(text); m != nil {
		day = m[1] + m[2] + m[3]
	}
	for _, digits := range []string{whole, day} {
		if _, err := time.Parse(layout[:min(len(digits), len(layout))], digits); err == nil && digits != "" && len(digits)%2 == 0 {
			return digits
		}
	}
	return ""
}

var dateText = regexp.MustCompile(`^(20\d\d-\d\d?-\d\d?|\d\d?[-./ ](\d\d?|\pL{3,9})[-./ ]\d{4})$`)

// CheckBounds refuses a date that there is not or that starts with its day or month, and bounds that nothing lies between.
func CheckBounds(from, to string) error {
	for _, bound := range []string{from, to} {
		if timeDigits(bound) == "" && dateText.MatchString(bound) {
			return fmt.Errorf("%q is not a date such as 2024-05-20 or 20240520", bound)
		}
	}
	if order, ok := compareValues(from, to); from != "" && to != "" && ok && order > 0 {
		return fmt.Errorf("from (%s) lies after to (%s)", from, to)
	}
	return nil
}
