package csv

import (
	"bytes"
	"strings"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

var (
	monthNames = []string{
		"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
	}
	weekdayNames = []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}
)

// parseUsual reads ISO 8601 with its dashes, and dates such as 31/01/2024, 2024/1/31 and Jan 31, 2024, with or without a time.
func parseUsual(text []byte, order convention) (moment, bool) {
	if t, ok := parseISO(text); ok {
		return moment{Time: t, hasClock: len(text) > isoDateSize}, true
	}
	return parseSpelt(text, order)
}

// parseSpelt spells a text anew as ISO 8601, and reads that.
func parseSpelt(text []byte, order convention) (moment, bool) {
	s := dateScanner{rest: text}
	s.name(weekdayNames)
	s.skip(", ")
	year, month, day := s.date(order)
	if s.failed {
		return moment{}, false
	}
	var room [64]byte
	iso := appendDate(room[:0], year, month, day)
	hasClock := len(s.rest) > 0
	if hasClock {
		iso = s.appendClock(iso)
	}
	t, ok := isotime.Parse(iso)
	return moment{Time: t, hasClock: hasClock}, ok && !s.failed
}

// parseCompact reads ISO 8601 without its dashes, such as 20240131T101500Z, also with no T. Only a column's type can show
// that such a text is a time.
func parseCompact(text []byte) (moment, bool) {
	const dateSize, secondsSize = len("20240131"), len("20240131101500")
	digits := countDigits(text)
	if digits != dateSize && digits != secondsSize || !bytes.HasPrefix(text, []byte("19")) && !bytes.HasPrefix(text, []byte("20")) {
		return moment{}, false
	}
	var room [64]byte
	if digits == secondsSize {
		text = append(append(append(room[:0], text[:dateSize]...), 'T'), text[dateSize:]...)
	}
	t, ok := isotime.Parse(text)
	return moment{Time: t, hasClock: len(text) > dateSize}, ok
}

func appendDate(iso []byte, year, month, day int) []byte {
	iso = appendTwoDigits(iso, year/100)
	iso = appendTwoDigits(iso, year%100)
	iso = appendTwoDigits(append(iso, '-'), month)
	return appendTwoDigits(append(iso, '-'), day)
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// dateScanner is the rest of a text. Once it has failed, what it reads means nothing.
type dateScanner struct {
	rest   []byte
	failed bool
}

func (s *dateScanner) require(holds bool) { s.failed = s.failed || !holds }

// skip passes over a run of certain bytes, and returns it.
func (s *dateScanner) skip(oneOf string) []byte {
	size := 0
	for size < len(s.rest) && strings.IndexByte(oneOf, s.rest[size]) >= 0 {
		size++
	}
	run := s.rest[:size]
	s.rest = s.rest[size:]
	return run
}

// word passes over one of some words, in any letter case, and reports whether there is one.
func (s *dateScanner) word(words ...string) bool {
	for _, word := range words {
		if len(s.rest) >= len(word) && isWord(s.rest[:len(word)], word) {
			s.rest = s.rest[len(word):]
			return true
		}
	}
	return false
}

// name reads one of some names, whole or shortened to three letters or more. It returns its number from 1, or 0 for none.
func (s *dateScanner) name(names []string) int {
	size := 0
	for size < len(s.rest) && isLetter(s.rest[size]) {
		size++
	}
	if size < 3 {
		return 0
	}
	for i, name := range names {
		if size <= len(name) && s.word(name[:size]) {
			return i + 1
		}
	}
	return 0
}

func (s *dateScanner) number(least, most int) int {
	digits := countDigits(s.rest)
	s.require(digits >= least && digits <= most)
	n := 0
	for _, c := range s.rest[:min(digits, most)] {
		n = n*10 + int(c-'0')
	}
	s.rest = s.rest[digits:]
	return n
}

// year takes four digits. It is strict about their range, which keeps many part numbers and versions from being dates.
func (s *dateScanner) year() int {
	year := s.number(4, 4)
	s.require(year >= 1700 && year < 2300 || year == 1 || year == 9999)
	return year
}

func (s *dateScanner) date(order convention) (year, month, day int) {
	const separators = "-/., "
	if countDigits(s.rest) == 4 {
		return s.yearFirst()
	}
	month = s.name(monthNames)
	if month > 0 {
		s.skip(separators)
	}
	day = s.number(1, 2)
	s.word("st", "nd", "rd", "th")
	separator := s.skip(separators)
	if month == 0 {
		month = s.name(monthNames)
		s.require(month > 0 || isDateSeparator(separator))
	}
	if month > 0 {
		s.skip(separators)
		return s.year(), month, day
	}
	month = s.number(1, 2)
	s.require(bytes.Equal(s.skip(separators), separator))
	s.require(order != unsettled || day == month)
	if order == monthFirst {
		return s.year(), day, month
	}
	return s.year(), month, day
}

func isDateSeparator(run []byte) bool {
	return string(run) == "/" || string(run) == "-" || string(run) == "." || string(run) == ". "
}

func (s *dateScanner) yearFirst() (year, month, day int) {
	year = s.year()
	separator := s.skip("-/. ")
	least := 1
	if string(separator) == "." {
		least = 2 // since 2024.1.2 is more often a version
	}
	month = s.name(monthNames)
	if month == 0 {
		s.require(isDateSeparator(separator))
		month = s.number(least, 2)
	}
	s.require(bytes.Equal(s.skip("-/. "), separator))
	return year, month, s.number(least, 2)
}

// appendClock reads the rest of the text, such as " 9:05:30.25 PM GMT+01:00", and spells it for ISO 8601.
func (s *dateScanner) appendClock(iso []byte) []byte {
	s.require(len(s.skip(", T:")) > 0)
	s.word("at ")
	hour := s.number(1, 2)
	s.require(len(s.rest) > 0 && s.rest[0] == ':')
	minutes := s.skip("0123456789:.,")
	s.word(" ", "\u202f")
	isAfternoon := s.word("pm", "p.m.")
	if isAfternoon || s.word("am", "a.m.") {
		s.require(hour >= 1 && hour <= 12)
		hour %= 12
		s.skip(" ")
	}
	if isAfternoon {
		hour += 12
	}
	iso = appendTwoDigits(append(iso, 'T'), hour)
	iso = append(iso, minutes...)
	if s.word("utc", "gmt") && len(s.rest) == 0 {
		return append(iso, 'Z')
	}
	s.require(len(s.rest) == 0 || !isDigit(s.rest[0]))
	return append(iso, s.rest...)
}
