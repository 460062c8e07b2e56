package isotime

import (
	"bytes"
	"fmt"
	"regexp"
	"sync"
	"time"
)

var (
	looseTime   = regexp.MustCompile(`^(\d{4})(?:[-/](\d\d?)(?:[-/](\d\d?)(?:[T ](?:(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?)?)? *(.*))?)?)?)?$`)
	looseOffset = regexp.MustCompile(`^(?:Z|UTC?|GMT)$|^(?:UTC?|GMT)?([+-])(\d\d?)(?::?(\d\d))?$`)
	regionName  = regexp.MustCompile(`^[A-Z][A-Za-z]+(/[A-Z][\w+-]+){1,2}$`)

	regions sync.Map // of *time.Location, by name
)

// ParseLoose reads the further spellings that Spark takes, such as 2024-05, 2024-5-2 1:02:03, and times that end in GMT+2 or
// Europe/Berlin; and 2024/05/02. It takes no abbreviation such as CST, since those have several meanings. It is much slower
// than [Parse].
func ParseLoose(text []byte) (Time, bool) {
	part := looseTime.FindSubmatch(bytes.TrimSpace(text))
	if part == nil {
		return Time{}, false
	}
	t, ok := Parse(fmt.Appendf(nil, "%s-%02s-%02sT%02s:%02s:%02s.%s0", part[1], orOne(part[2]), orOne(part[3]), part[4], part[5], part[6], part[7]))
	zone := part[8]
	if !ok || len(zone) == 0 {
		return t, ok
	}
	t.Zoned = true
	if offset := looseOffset.FindSubmatch(zone); offset != nil {
		s := isoText{rest: fmt.Appendf(nil, "%s%02s:%02s", offset[1], offset[2], offset[3])}
		t.Offset, _ = s.offset() // with no sign it is 0
		return t, !s.bad
	}
	region := loadRegion(string(zone))
	if region == nil {
		return Time{}, false
	}
	t.Offset = t.Wall - Instant(t.Wall, region)
	return t, true
}

func orOne(digits []byte) []byte {
	if len(digits) == 0 {
		return []byte("1")
	}
	return digits
}

// loadRegion returns nil for a name that is no region's.
func loadRegion(name string) *time.Location {
	if known, ok := regions.Load(name); ok {
		return known.(*time.Location)
	}
	if !regionName.MatchString(name) {
		return nil
	}
	region, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	regions.Store(name, region)
	return region
}

// ParsePlain is [Parse] for text that is surely a date or a time, and says no more than a [Time] holds. So it takes no
// 20240520, no leap second, no zone's name and no digits past the nanosecond.
func ParsePlain(text []byte) (Time, bool) {
	const date, minute, second = len("2024-05-20"), len("2024-05-20T10:00"), len("2024-05-20T10:00:00")
	switch {
	case len(text) < date || text[4] != '-' || text[7] != '-' || string(text[:4]) == "0000":
		return Time{}, false
	case len(text) == date:
		return Parse(text)
	case len(text) < minute || text[13] != ':' || text[len(text)-1] == ']' || text[len(text)-1] <= ' ':
		return Time{}, false
	case len(text) >= second && string(text[minute:second]) == ":60":
		return Time{}, false
	case len(text) > second+10 && len(bytes.TrimLeft(text[second+1:second+11], "0123456789")) == 0:
		return Time{}, false
	}
	return Parse(text)
}
