package partition

import (
	"bytes"
	"math"
	"time"
)

// The years 1 to 9999, in seconds. A time outside them is nearly always an epoch number read in the wrong unit.
const (
	firstSecond = -62135596800
	lastSecond  = 253402300799
)

// clock turns instants into wall-clock readings, both as seconds since 1970. It looks the zone up only when an
// instant leaves the stretch of time that it looked up last.
type clock struct {
	zone        *time.Location
	from, until int64
	offset      int64
}

func (c *clock) wall(second int64) int64 {
	if second < firstSecond-day || second > lastSecond+day {
		return second
	}
	if second < c.from || second >= c.until {
		t := time.Unix(second, 0).In(c.zone)
		_, offset := t.Zone()
		c.offset, c.from, c.until = int64(offset), math.MinInt64, math.MaxInt64
		start, end := t.ZoneBounds()
		if !start.IsZero() {
			c.from = start.Unix()
		}
		if !end.IsZero() {
			c.until = end.Unix()
		}
	}
	return second + c.offset
}

func floorDiv(a, b int64) int64 {
	q := a / b
	if a%b < 0 {
		q--
	}
	return q
}

// isoText reads an ISO 8601 time without allocating.
type isoText struct {
	rest []byte
	bad  bool
}

func (s *isoText) skip(oneOf string) bool {
	for i := range len(oneOf) {
		if len(s.rest) > 0 && s.rest[0] == oneOf[i] {
			s.rest = s.rest[1:]
			return true
		}
	}
	return false
}

func (s *isoText) atDigit() bool { return len(s.rest) > 0 && s.rest[0]-'0' <= 9 }

func (s *isoText) number(digits, low, high int) int {
	n := 0
	for range digits {
		if !s.atDigit() {
			s.bad = true
			return low
		}
		n, s.rest = n*10+int(s.rest[0]-'0'), s.rest[1:]
	}
	s.bad = s.bad || n < low || n > high
	return n
}

// next reads a two-digit part of a time, with or without its colon, if there is one.
func (s *isoText) next(high int) int {
	if s.skip(":") || s.atDigit() {
		return s.number(2, 0, high)
	}
	return 0
}

// parseISO returns the wall-clock reading of a date or a time. One with no offset is taken as it stands.
func (c *clock) parseISO(text []byte) (int64, bool) {
	s := isoText{rest: bytes.TrimSpace(text)}
	year := s.number(4, 0, 9999)
	s.skip("-")
	month := s.number(2, 1, 12)
	s.skip("-")
	dayOfMonth := s.number(2, 1, 31)
	date := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	second := date.Unix()
	if s.skip("Tt ") {
		second += int64(3600*s.number(2, 0, 23) + 60*s.next(59) + min(s.next(60), 59))
		if s.skip(".,") {
			for s.number(1, 0, 9); s.atDigit(); {
				s.rest = s.rest[1:]
			}
		}
		if offset, ok := s.offset(); ok {
			second = c.wall(second - offset)
		}
	}
	return second, !s.bad && len(s.rest) == 0 && date.Day() == dayOfMonth
}

func (s *isoText) offset() (seconds int64, ok bool) {
	s.skip(" ")
	switch {
	case s.skip("Zz"):
	case s.skip("+"):
		seconds = int64(3600*s.number(2, 0, 23) + 60*s.next(59))
	case s.skip("-"):
		seconds = -int64(3600*s.number(2, 0, 23) + 60*s.next(59))
	case string(s.rest) == "UTC":
		s.rest = nil
	default:
		return 0, false
	}
	if s.skip("[") && bytes.HasSuffix(s.rest, []byte("]")) { // Java's ZonedDateTime names the zone after its offset
		s.rest = nil
	}
	return seconds, true
}
