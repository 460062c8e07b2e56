package datetime

import (
	"cmp"
	"strconv"
	"time"
)

// Format spells a time in its own zone.
func (p *Pattern) Format(t time.Time) string {
	return string(appendElements(make([]byte, 0, 32), p.elements, t))
}

func appendElements(dst []byte, elements []element, t time.Time) []byte {
	for _, e := range elements {
		switch e.letter {
		case 0:
			dst = appendElements(append(dst, e.literal...), e.optional, t)
		case 'y':
			dst = appendYear(dst, t.Year(), e.count)
		case 'S':
			dst = appendPadded(dst, t.Nanosecond(), 9)[:len(dst)+e.count]
		case 'a':
			dst = t.AppendFormat(dst, "PM")
		case 'E':
			dst = append(dst, e.name(t.Weekday().String())...)
		case 'V':
			dst = append(dst, t.Location().String()...)
		case 'X', 'x', 'Z':
			_, offset := t.Zone()
			dst = e.offsetStyle().append(dst, offset)
		default:
			if e.isMonthName() {
				dst = append(dst, e.name(t.Month().String())...)
			} else {
				dst = appendPadded(dst, numericField(e.letter, t), e.count)
			}
		}
	}
	return dst
}

func numericField(letter byte, t time.Time) int {
	switch letter {
	case 'M', 'L':
		return int(t.Month())
	case 'Q', 'q':
		return (int(t.Month()) + 2) / 3
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'H':
		return t.Hour()
	case 'k':
		return cmp.Or(t.Hour(), 24)
	case 'K':
		return t.Hour() % 12
	case 'h':
		return cmp.Or(t.Hour()%12, 12)
	case 'm':
		return t.Minute()
	}
	return t.Second()
}

func appendPadded(dst []byte, value, width int) []byte {
	digits := strconv.Itoa(value)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

func appendYear(dst []byte, year, count int) []byte {
	size := max(year, -year)
	switch {
	case count == 2:
		size %= 100
	case year < 0:
		dst = append(dst, '-')
	case count >= 4 && len(strconv.Itoa(year)) > count:
		dst = append(dst, '+')
	}
	return appendPadded(dst, size, count)
}

func (s offsetStyle) append(dst []byte, offset int) []byte {
	size := max(offset, -offset)
	if size == 0 || size < 60 && !s.seconds {
		return append(dst, s.zero...)
	}
	sign := byte('+')
	if offset < 0 {
		sign = '-'
	}
	dst = appendPadded(append(dst, sign), size/3600, 2)
	if !s.optionalMinutes || size/60%60 != 0 {
		dst = appendPadded(append(dst, s.separator...), size/60%60, 2)
	}
	if s.seconds && size%60 != 0 {
		dst = appendPadded(append(dst, s.separator...), size%60, 2)
	}
	return dst
}
