package csv

import "github.com/millrace-io/millrace/internal/data/isotime"

const (
	isoDateSize    = len("2024-01-31")
	isoSecondsSize = len("2024-01-31T10:15:00")
)

// daysBefore is how many days of a common year come before each month, and then how many it has.
var daysBefore = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// parseISO reads ISO 8601 with its dashes and colons.
func parseISO(text []byte) (isotime.Time, bool) {
	const hourEnd = len("2024-01-31T10")
	hasClock := len(text) > hourEnd && text[hourEnd] == ':'
	if len(text) != isoDateSize && !hasClock || text[4] != '-' || text[7] != '-' {
		return isotime.Time{}, false
	}
	if t, ok := parsePlainISO(text); ok {
		return t, true
	}
	return isotime.Parse(text)
}

// parsePlainISO is the quick way for a date, alone or with a time to the second or finer, that has Z or no offset.
func parsePlainISO(text []byte) (isotime.Time, bool) {
	days, ok := parseISODays(text)
	t := isotime.Time{Wall: days * secondsPerDay}
	if !ok || len(text) < isoSecondsSize {
		return t, ok && len(text) == isoDateSize
	}
	hour := twoDigits(text[11:])
	minute := twoDigits(text[14:])
	second := twoDigits(text[17:])
	if text[10] != 'T' && text[10] != ' ' || text[16] != ':' || hour > 23 || minute > 59 || second > 59 {
		return t, false
	}
	t.Wall += hour*3600 + minute*60 + second
	rest := text[isoSecondsSize:]
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		rest = rest[1:]
		for worth := int64(1e8); len(rest) > 0 && isDigit(rest[0]); worth /= 10 {
			t.Nanos += worth * int64(rest[0]-'0')
			rest = rest[1:]
		}
	}
	t.Zoned = string(rest) == "Z"
	return t, t.Zoned || len(rest) == 0
}

// parseISODays reads a date from 1901 to 2099, in which every fourth year is a leap year, as days since 1970.
func parseISODays(text []byte) (int64, bool) {
	const from1901To1970 = 69*365 + 17
	year := 100*twoDigits(text) + twoDigits(text[2:])
	month := twoDigits(text[5:])
	day := twoDigits(text[8:])
	if year < 1901 || year > 2099 || month < 1 || month > 12 || day < 1 || day > daysBefore[month]-daysBefore[month-1] {
		return 0, false // also for the 29th of February
	}
	days := 365*(year-1901) + (year-1901)/4 + daysBefore[month-1] + day - 1
	if year%4 == 0 && month > 2 {
		days++
	}
	return days - from1901To1970, true
}

// twoDigits reads the first two bytes of a text. If they are no digits, it returns more than any part of a date.
func twoDigits(text []byte) int64 {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return 10_000
	}
	return int64(text[0]-'0')*10 + int64(text[1]-'0')
}
