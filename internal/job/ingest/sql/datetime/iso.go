package datetime

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/job/ingest/sql/number"
)

// Parsed is a time as a text gave it.
type Parsed struct {
	Wall time.Time
	Zone *time.Location // nil if the text has none
}

// Instant places the time in its own zone, or else in the given one.
func (p Parsed) Instant(zone *time.Location) (int64, error) {
	return Instant(p.Wall, cmp.Or(p.Zone, zone))
}

var (
	errNotATime = errors.New("it is not a valid date or time of the form 2024-05-20 10:11:12")
	errNoDate   = fmt.Errorf("%w: a time with no date, which Spark would put on the day of the run", errors.ErrUnsupported)
)

// scanner is the rest of a text. Once it has failed, what it reads means nothing.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) accept(prefix string) bool {
	rest, found := strings.CutPrefix(s.rest, prefix)
	s.rest = rest
	return found
}

func (s *scanner) countDigits() int {
	count := 0
	for count < len(s.rest) && s.rest[count]-'0' < 10 {
		count++
	}
	return count
}

func (s *scanner) take(count int) string {
	taken := s.rest[:count]
	s.rest = s.rest[count:]
	return taken
}

func (s *scanner) number(least, most int) int {
	count := s.countDigits()
	if count < least || count > most {
		s.failed = true
	}
	return atoi(s.take(count))
}

func nanosOf(fraction string) int { return atoi((fraction + "000000000")[:9]) }

// date reads a year, and the month and the day if they follow. It reports whether all three did.
func (s *scanner) date(yearDigits int) (midnight time.Time, whole bool) {
	sign := 1
	if !s.accept("+") && s.accept("-") {
		sign = -1
	}
	year := sign * s.number(4, yearDigits)
	month := 1
	day := 1
	if s.accept("-") {
		month = s.number(1, 2)
		whole = s.accept("-")
	}
	if whole {
		day = s.number(1, 2)
	}
	midnight, valid := dateOf(year, month, day)
	if !valid {
		s.failed = true
	}
	return midnight, whole
}

func dateOf(year, month, day int) (midnight time.Time, valid bool) {
	midnight = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return midnight, int(midnight.Month()) == month && midnight.Day() == day
}

// Trim drops the spaces and control characters around a text, as every cast from a string does.
func Trim(text string) string {
	return strings.TrimFunc(text, func(c rune) bool { return c <= ' ' || c == 0x7f })
}

// ParseDate reads a date as CAST does, which ignores all after a space or a T that follows the day.
func ParseDate(text string) (int64, error) {
	s := scanner{rest: Trim(text)}
	midnight, whole := s.date(7)
	ends := s.rest == "" || whole && (s.accept(" ") || s.accept("T"))
	if s.failed || !ends {
		return 0, errNotATime
	}
	return number.Narrow(Days(midnight), 32)
}

var timeOnlyPattern = regexp.MustCompile(`^(?:T\d\d?(?:$|:\d)|\d\d?:\d)`)

// ParseTimestamp reads a timestamp as CAST does.
func ParseTimestamp(text string) (Parsed, error) {
	s := scanner{rest: Trim(text)}
	midnight, whole := s.date(6)
	parsed := Parsed{Wall: midnight}
	if whole && (s.accept(" ") || s.accept("T")) {
		s.clock(&parsed)
	}
	switch {
	case !s.failed && s.rest == "":
		return parsed, nil
	case timeOnlyPattern.MatchString(Trim(text)):
		return parsed, errNoDate
	}
	return parsed, errNotATime
}

// clock reads the time of day. A zone may follow only the seconds.
func (s *scanner) clock(parsed *Parsed) {
	for i, unit := range [...]time.Duration{time.Hour, time.Minute, time.Second} {
		if i > 0 && !s.accept(":") {
			return
		}
		value := s.number(1, 2)
		if value > 59 || i == 0 && value > 23 {
			s.failed = true
		}
		parsed.Wall = parsed.Wall.Add(time.Duration(value) * unit)
	}
	if s.accept(".") {
		parsed.Wall = parsed.Wall.Add(time.Duration(nanosOf(s.take(s.countDigits()))))
	}
	if s.rest == "" {
		return
	}
	zone, err := LoadZone(Trim(s.take(len(s.rest))))
	parsed.Zone = zone
	if err != nil {
		s.failed = true
	}
}

// FormatDate spells the date of a wall time as CAST does.
func FormatDate(wall time.Time) string {
	if wall.Year() > 9999 {
		return wall.Format("+2006-01-02")
	}
	return wall.Format(time.DateOnly)
}

// FormatTimestamp spells a wall time as CAST does.
func FormatTimestamp(wall time.Time) string {
	return FormatDate(wall) + wall.Format(" 15:04:05.999999")
}
