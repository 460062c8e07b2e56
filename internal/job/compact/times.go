package compact

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// This file reads the times in partition values and bounds.

// period is a year, a month, a day, an hour, a minute or a second, spelt as the start of yyyyMMddHHmmss. It is empty
// for what is no time.
type period string

const periodLayout = "20060102150405"

// The length of a period of each unit.
const (
	yearDigits = 4 + 2*iota
	monthDigits
	dayDigits
	hourDigits
	minuteDigits
	secondDigits
)

// unitNames are the words by which a key says what it counts, for each length of a period. The first is for messages.
var unitNames = map[int][]string{
	yearDigits:   {"year", "yr", "yyyy", "y"},
	monthDigits:  {"month", "mon", "mth", "mo", "mm", "m"},
	dayDigits:    {"day", "dom", "dayofmonth", "date", "dt", "ds", "dd", "d"},
	hourDigits:   {"hour", "hourofday", "hr", "hh", "h"},
	minuteDigits: {"minute", "minutes", "min", "mi", "mm", "m"},
	secondDigits: {"second", "sec", "ss"},
}

var (
	timeText  = regexp.MustCompile(`^(?:19|20|21)\d\d(?:(?:[-_./ T:]?\d{1,2}){0,5}Z?|.*:\d\d(?:\.\d+)?Z?)$`)
	dateStart = regexp.MustCompile(`^((?:19|20|21)\d\d)[-._/]?(\d\d)[-._/]?(\d\d)(?:\D|$)`)
	timeParts = regexp.MustCompile(`\d+`)
	lastWord  = regexp.MustCompile(`(?:[A-Z]?[a-z]+|[A-Z]+)$`)
)

// namesUnit reports whether a key is named for a unit, as hour, event_hour, eventHour and hour_of_day are.
func namesUnit(key string, digits int) bool {
	joined := strings.ReplaceAll(strings.ToLower(key), "_", "")
	if slices.Contains(unitNames[digits], joined) {
		return true
	}
	if strings.Contains(strings.ToLower(key), "_of_") || strings.Contains(key, "Of") { // week_of_month is no month
		return false
	}
	word := strings.ToLower(lastWord.FindString(key))
	if word == "day" && strings.Contains(joined, "week") {
		return false
	}
	return len(word) > 1 && slices.Contains(unitNames[digits], word)
}

// namesDate reports whether a key is named for a year, a month or a day. A single letter is too little to go by.
func namesDate(key string) bool {
	return len(key) > 1 && (namesUnit(key, yearDigits) || namesUnit(key, monthDigits) || namesUnit(key, dayDigits))
}

func twoDigits(number string) string { return strings.Repeat("0", max(2-len(number), 0)) + number }

// exactPeriod reads text that is a time and nothing else.
func exactPeriod(text string) period {
	if !timeText.MatchString(text) || number.MatchString(text) && strings.Contains(text, ".") {
		return ""
	}
	digits := ""
	for _, part := range timeParts.FindAllString(text, 6) {
		digits += twoDigits(part)
	}
	return period(digits).checked()
}

// periodOf also takes other text that starts with a date, such as 2024-05-20_eu, for that day.
func periodOf(text string) period {
	if p := exactPeriod(text); p != "" {
		return p
	}
	if m := dateStart.FindStringSubmatch(text); m != nil {
		return period(m[1] + m[2] + m[3]).checked()
	}
	return ""
}

// checked returns the empty period for one that the calendar does not have.
func (p period) checked() period {
	if len(p)%2 != 0 || len(p) > secondDigits {
		return ""
	}
	if _, err := time.Parse(periodLayout[:len(p)], string(p)); err != nil {
		return ""
	}
	return p
}

func (p period) unit() string { return unitNames[len(p)][0] }

func (p period) contains(other period) bool { return strings.HasPrefix(string(other), string(p)) }

func (p period) start() time.Time {
	start, _ := time.Parse(periodLayout[:len(p)], string(p)) // it was checked
	return start
}

// end is the start of the next period.
func (p period) end() time.Time {
	switch len(p) {
	case yearDigits:
		return p.start().AddDate(1, 0, 0)
	case monthDigits:
		return p.start().AddDate(0, 1, 0)
	case dayDigits:
		return p.start().AddDate(0, 0, 1)
	case hourDigits:
		return p.start().Add(time.Hour)
	case minuteDigits:
		return p.start().Add(time.Minute)
	}
	return p.start().Add(time.Second)
}

var smallNumber = regexp.MustCompile(`^\d\d?$`)

// narrow returns the part of a period that the next folder stands for, or the empty period if that is not a finer time.
// The folder may count the next unit, as hour=9 does after a day, or spell a whole time, as dt=2024-05-20 after a year.
func (p period) narrow(key, value string) period {
	if p.isCountedBy(key) && smallNumber.MatchString(value) {
		return (p + period(twoDigits(value))).checked()
	}
	finer := periodOf(value)
	// Some other key's number, or a second date such as that of delivery, can lie within the period by chance.
	if len(finer) > len(p) && p.contains(finer) && (p.isCountedBy(key) || namesUnit(key, len(finer))) {
		return finer
	}
	return ""
}

// isCountedBy reports whether a key is named for the next finer unit.
func (p period) isCountedBy(key string) bool { return namesUnit(key, len(p)+2) }
