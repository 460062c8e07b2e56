package datetime

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// fieldLetters are the numeric fields that a text can give.
const fieldLetters = "yMdDHkKhmsSa"

// reading is what has been read of a text so far. A copy of it undoes an optional section that does not match.
type reading struct {
	scanner
	values [len(fieldLetters)]int
	given  [len(fieldLetters)]bool
	zone   *time.Location
}

// Parse reads a whole text. Fields that the pattern lacks are those of 1970-01-01 00:00:00.
func (p *Pattern) Parse(text string) (Parsed, error) {
	r := reading{scanner: scanner{rest: text}}
	r.read(p.elements)
	wall := r.midnight().Add(r.timeOfDay())
	if r.failed || r.rest != "" {
		return Parsed{}, fmt.Errorf("it is not a valid time of the pattern %q", p.text)
	}
	return Parsed{Wall: wall, Zone: r.zone}, nil
}

func (r *reading) require(holds bool) {
	if !holds {
		r.failed = true
	}
}

// set records a field, which must agree with what the text has given for it before.
func (r *reading) set(letter byte, value int) {
	i := strings.IndexByte(fieldLetters, letter)
	r.require(!r.given[i] || r.values[i] == value)
	r.values[i] = value
	r.given[i] = true
}

// get returns a field, which must be in a range, and whether the text has it. If not, it is the least of the range.
func (r *reading) get(letter byte, least, most int) (int, bool) {
	i := strings.IndexByte(fieldLetters, letter)
	if !r.given[i] {
		return least, false
	}
	r.require(r.values[i] >= least && r.values[i] <= most)
	return r.values[i], true
}

func (r *reading) acceptFolded(prefix string) bool {
	found := len(r.rest) >= len(prefix) && strings.EqualFold(r.rest[:len(prefix)], prefix)
	if found {
		r.take(len(prefix))
	}
	return found
}

func (r *reading) read(elements []element) {
	for i, e := range elements {
		switch {
		case r.failed:
			return
		case e.optional != nil:
			attempt := *r
			attempt.read(e.optional)
			if !attempt.failed {
				*r = attempt
			}
		case e.letter == 0:
			r.require(r.acceptFolded(e.literal))
		case e.isMonthName():
			r.monthName(e)
		case e.letter == 'a' && r.acceptFolded("PM"):
			r.set('a', 1)
		case e.letter == 'a':
			r.require(r.acceptFolded("AM"))
			r.set('a', 0)
		case e.letter == 'V':
			r.zoneName()
		case strings.IndexByte("XxZ", e.letter) >= 0:
			r.offset(e.offsetStyle())
		default:
			r.numeric(e, reservedDigits(elements[i+1:]))
		}
	}
}

// widths returns how few and how many digits a numeric field has, or zeros for any other element.
func (e element) widths() (least, most int) {
	switch {
	case e.isMonthName() || strings.IndexByte("yMLdDHkKhmsS", e.letter) < 0:
		return 0, 0
	case e.letter == 'S':
		return 1, e.count
	case e.letter == 'D' && e.count > 1:
		return e.count, 3
	case e.count == 2:
		return 2, 2
	}
	return e.count, 18
}

// reservedDigits counts the digits of the fixed-width fields that come next, which a field of varying width leaves to them.
func reservedDigits(following []element) int {
	reserved := 0
	for _, e := range following {
		least, most := e.widths()
		if least == 0 || least != most {
			break
		}
		reserved += least
	}
	return reserved
}

func (r *reading) numeric(e element, reserved int) {
	least, most := e.widths()
	negative := most == 18 && r.accept("-")
	isPadded := e.letter == 'y' && e.count >= 4
	plus := isPadded && !negative && r.accept("+")
	count := min(max(r.countDigits()-reserved, least), most)
	if count > r.countDigits() {
		r.failed = true
		return
	}
	digits := r.take(count)
	value := atoi(digits)
	switch {
	case negative:
		r.require(value != 0)
		value = -value
	case isPadded:
		r.require(plus == (count > least))
	case e.letter == 'y' && e.count == 2:
		value += 2000
	case e.letter == 'S':
		value = nanosOf(digits)
	case e.letter == 'L':
		e.letter = 'M'
	}
	r.set(e.letter, value)
}

func (r *reading) monthName(e element) {
	for month := time.January; month <= time.December; month++ {
		if r.acceptFolded(e.name(month.String())) {
			r.set('M', int(month))
			return
		}
	}
	r.failed = true
}

var zoneNamePattern = regexp.MustCompile(`^(?:(?:UTC|GMT|UT)?[+-]\d\d:\d\d(?::\d\d)?|[A-Za-z_]+(?:/[\w+-]+)+|UTC|GMT|UT|CET|EET|WET|Z)`)

func (r *reading) zoneName() {
	zone, err := LoadZone(r.take(len(zoneNamePattern.FindString(r.rest))))
	r.require(err == nil)
	r.zone = zone
}

func (r *reading) offset(style offsetStyle) {
	if r.acceptFolded(style.zero) {
		r.zone = time.UTC
		return
	}
	sign := r.take(min(1, len(r.rest)))
	hours, hasHours := r.twoDigits("")
	minutes, hasMinutes := r.twoDigits(style.separator)
	seconds := 0
	if style.seconds {
		seconds, _ = r.twoDigits(style.separator)
	}
	zone, err := fixedZone(sign, hours, minutes, seconds)
	r.require(err == nil && (sign == "+" || sign == "-") && hasHours && (hasMinutes || style.optionalMinutes))
	r.zone = zone
}

func (r *reading) twoDigits(separator string) (int, bool) {
	ahead := r.scanner
	if !ahead.accept(separator) || ahead.countDigits() < 2 {
		return 0, false
	}
	r.scanner = ahead
	return atoi(r.take(2)), true
}

func (r *reading) midnight() time.Time {
	year, hasYear := r.get('y', -999_999, 999_999)
	if !hasYear {
		year = 1970
	}
	if yearDay, given := r.get('D', 1, 366); given {
		date := time.Date(year, time.January, yearDay, 0, 0, 0, 0, time.UTC)
		r.require(date.Year() == year)
		r.set('M', int(date.Month()))
		r.set('d', date.Day())
	}
	month, _ := r.get('M', 1, 12)
	day, _ := r.get('d', 1, 31)
	midnight, valid := dateOf(year, month, day)
	r.require(valid)
	return midnight
}

func (r *reading) timeOfDay() time.Duration {
	if hour, given := r.get('k', 1, 24); given {
		r.set('H', hour%24)
	}
	if hour, given := r.get('h', 1, 12); given {
		r.set('K', hour%12)
	}
	if hour, given := r.get('H', 0, 23); given {
		r.set('K', hour%12)
		r.set('a', hour/12)
	}
	hour, _ := r.get('K', 0, 11)
	half, _ := r.get('a', 0, 1)
	minute, _ := r.get('m', 0, 59)
	second, _ := r.get('s', 0, 59)
	nanos, _ := r.get('S', 0, 1e9)
	seconds := (half*12+hour)*3600 + minute*60 + second
	return time.Duration(seconds)*time.Second + time.Duration(nanos)
}
