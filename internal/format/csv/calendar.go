package csv

import (
	"cmp"
	"regexp"
	"strings"
	"unsafe"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/isotime"
)

const secondsPerDay = 24 * 60 * 60

// moment is a date, or a date with a time of day.
type moment struct {
	isotime.Time
	hasClock bool // its text has more than a date
}

func (m moment) isMidnight() bool { return m.Wall%secondsPerDay == 0 && m.Nanos == 0 }

// pattern is a spelling of dates or timestamps that the user gave.
type pattern struct {
	*datetime.Pattern
	order        convention // of its day and month, if they come before its year
	contradicted bool       // a text would be another date in the usual spellings
}

var quotedLiteral = regexp.MustCompile(`'[^']*'`)

// parsePattern returns nil for no text. It refuses what Java would read, but as other times than the user means.
func parsePattern(flag, text string) (*pattern, error) {
	if text == "" {
		return nil, nil
	}
	const example = "patterns are Java's, such as 'dd/MM/yyyy HH:mm:ss'"
	compiled, err := datetime.CompileParse(text)
	if err != nil {
		return nil, fault.Settingsf("%s: %v; %s", flag, err, example)
	}
	letters := quotedLiteral.ReplaceAllString(text, "")
	year := strings.IndexByte(letters, 'y')
	month := strings.IndexAny(letters, "ML")
	day := strings.IndexByte(letters, 'd')
	hasDayOfYear := strings.Contains(letters, "D")
	switch {
	case year < 0 || month < 0 && !hasDayOfYear:
		return nil, fault.Settingsf("%s %q needs a year (y) and a month (M, since m is the minute); %s", flag, text, example)
	case month >= 0 && hasDayOfYear:
		return nil, fault.Settingsf("%s %q has D, which is the day of the year: that of the month is d", flag, text)
	case strings.ContainsAny(letters, "hK") && !strings.Contains(letters, "a"):
		return nil, fault.Settingsf("%s %q has hours up to 12, but no AM or PM (a): hours up to 23 are H", flag, text)
	}
	p := &pattern{Pattern: compiled, contradicted: year < day && day < month}
	switch {
	case day < 0 || month < 0 || year < max(day, month):
	case day < month:
		p.order = dayFirst
	default:
		p.order = monthFirst
	}
	return p, nil
}

func (p *pattern) parse(text []byte) (moment, bool) {
	parsed, err := p.Parse(unsafe.String(&text[0], len(text))) //nolint:gosec // it keeps no part of the text
	if err != nil || parsed.Wall.Year() < 1 || parsed.Wall.Year() > 9999 {
		return moment{}, false
	}
	m := moment{Time: isotime.Time{Wall: parsed.Wall.Unix(), Nanos: int64(parsed.Wall.Nanosecond())}}
	if parsed.Zone != nil {
		m.Zoned = true
		m.Offset = m.Wall - isotime.Instant(m.Wall, parsed.Zone)
	}
	m.hasClock = m.Zoned || !m.isMidnight()
	return m, true
}

// calendar reads dates or timestamps: by the user's patterns, and then in the usual spellings that agree with those.
type calendar struct {
	patterns     []*pattern
	order        convention // that the patterns have
	patternsOnly bool
}

// newCalendar takes the patterns in the order in which they are tried. Any may be nil.
func newCalendar(patterns ...*pattern) calendar {
	var c calendar
	for _, p := range patterns {
		if p != nil {
			c.patterns = append(c.patterns, p)
			c.order = cmp.Or(c.order, p.order)
			c.patternsOnly = c.patternsOnly || p.contradicted
		}
	}
	return c
}

// parse reads a text that is not empty. With no order, it fails on a date that needs one.
func (c *calendar) parse(text []byte, order convention) (moment, bool) {
	for i, p := range c.patterns {
		if i > 0 && p.order != unsettled && p.order != c.order {
			continue // or one column would have both orders
		}
		if m, ok := p.parse(text); ok {
			return m, true
		}
	}
	if c.patternsOnly {
		return moment{}, false
	}
	return parseUsual(text, cmp.Or(c.order, order))
}

// isTime reports whether a text is a date or a timestamp in either order.
func (c *calendar) isTime(text []byte) bool {
	_, byDay := c.parse(text, dayFirst)
	if byDay {
		return true
	}
	_, byMonth := c.parse(text, monthFirst)
	return byMonth
}
