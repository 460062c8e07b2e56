// Package isotime reads ISO 8601 dates and times as programs write them, without allocating.
package isotime

import (
	"bytes"
	"time"
)

// Time is what a text says.
type Time struct {
	Wall   int64 // its date and time of day, as seconds since 1970
	Nanos  int64
	Offset int64 // in seconds east of UTC
	Zoned  bool  // it has an offset
}

// Parse reads a date, or a date with a time.
func Parse(text []byte) (t Time, ok bool) {
	s := isoText{rest: bytes.TrimSpace(text)}
	year := s.number(4, 0, 9999)
	s.skip("-")
	month := s.number(2, 1, 12)
	s.skip("-")
	dayOfMonth := s.number(2, 1, 31)
	date := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	if s.skip("Tt ") {
		t = s.timeOfDay()
		t.Offset, t.Zoned = s.offset()
	}
	t.Wall += date.Unix()
	return t, !s.bad && len(s.rest) == 0 && date.Day() == dayOfMonth
}

// ParseTimeOfDay reads a time with no date and no offset.
func ParseTimeOfDay(text []byte) (Time, bool) {
	s := isoText{rest: bytes.TrimSpace(text)}
	t := s.timeOfDay()
	return t, !s.bad && len(s.rest) == 0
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
		n = n*10 + int(s.rest[0]-'0')
		s.rest = s.rest[1:]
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

func (s *isoText) timeOfDay() Time {
	t := Time{Wall: int64(3600*s.number(2, 0, 23) + 60*s.next(59) + min(s.next(60), 59))}
	if s.skip(".,") {
		for worth := int64(1e8); worth == 1e8 || s.atDigit(); worth /= 10 {
			t.Nanos += worth * int64(s.number(1, 0, 9))
		}
	}
	return t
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
