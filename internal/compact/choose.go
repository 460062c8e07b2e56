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

// enters reports whether chosen partitions can lie in a folder named key=value, at a depth counted from 0.
func (c chooser) enters(folder string, depth int) bool {
	key, escaped, _ := strings.Cut(folder, "=")
	value, err := url.PathUnescape(escaped)
	if err != nil {
		value = escaped // as Hive reads it
	}
	if wanted, narrowed := c.where[strings.ToLower(key)]; narrowed && !slices.ContainsFunc(wanted, func(w string) bool {
		order, ok := compareValues(value, w)
		return w == value || w == escaped || ok && order == 0
	}) {
		return false
	}
	within := func(bound string, outside int) bool {
		order, ok := compareValues(value, bound)
		return bound == "" || ok && order != outside
	}
	return depth > 0 || within(c.from, -1) && within(c.to, 1)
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
// other, as a day does its hours, is equal to it. Nothing compares with null, and only a time with a whole date.
func compareValues(value, bound string) (order int, ok bool) {
	a, aIsTime := timeDigits(value)
	b, bIsTime := timeDigits(bound)
	switch {
	case value == partition.NullValue:
		return 0, false
	case aIsTime && bIsTime:
		n := min(len(a), len(b))
		return strings.Compare(a[:n], b[:n]), true
	case number.MatchString(value) && number.MatchString(bound):
		x, _ := new(big.Rat).SetString(value)
		y, _ := new(big.Rat).SetString(bound)
		return x.Cmp(y), true
	}
	return strings.Compare(value, bound), !bIsTime || len(b) < len("yyyyMMdd")
}

var (
	timeText  = regexp.MustCompile(`^(?:19|20|21)\d\d(?:(?:[-_/ T:]?\d{1,2}){0,5}|.*:\d\d(?:\.\d+)?Z?)$`)
	timeParts = regexp.MustCompile(`\d+`)
)

// timeDigits spells a year, a month, a day, an hour, a minute or a second as the start of yyyyMMddHHmmss.
func timeDigits(text string) (string, bool) {
	const layout = "20060102150405"
	if !timeText.MatchString(text) {
		return "", false
	}
	digits := ""
	for _, part := range timeParts.FindAllString(text, 6) {
		if len(part) == 1 {
			part = "0" + part
		}
		digits += part
	}
	if len(digits)%2 != 0 || len(digits) > len(layout) {
		return "", false
	}
	_, err := time.Parse(layout[:len(digits)], digits)
	return digits, err == nil
}

var dateText = regexp.MustCompile(`^20\d\d-\d\d?-\d\d?$`)

// CheckBounds refuses a date that there is not, and bounds that nothing lies between.
func CheckBounds(from, to string) error {
	for _, bound := range []string{from, to} {
		if _, valid := timeDigits(bound); !valid && dateText.MatchString(bound) {
			return fmt.Errorf("%q is not a date", bound)
		}
	}
	if order, ok := compareValues(from, to); from != "" && to != "" && ok && order > 0 {
		return fmt.Errorf("from (%s) lies after to (%s)", from, to)
	}
	return nil
}
