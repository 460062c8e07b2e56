// Package datetime reads and spells dates and times as Spark does: in its casts, and with Java's patterns.
//
// A date is days since 1970, and an instant is microseconds since then. A wall time is what a clock shows, held as the
// [time.Time] at which a clock in UTC shows it.
package datetime

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/data/isotime"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/partition"
)

const secondsPerDay = 24 * 60 * 60

// Wall returns what a clock in a zone shows at an instant.
func Wall(micros int64, zone *time.Location) time.Time {
	at := time.UnixMicro(micros).In(zone)
	_, offset := at.Zone()
	return at.UTC().Add(time.Duration(offset) * time.Second)
}

// Midnight returns the wall time at which a date starts.
func Midnight(days int64) time.Time { return time.Unix(days*secondsPerDay, 0).UTC() }

// Days returns the date of a wall time.
func Days(wall time.Time) int64 { return number.FloorDivide(wall.Unix(), secondsPerDay) }

// Instant returns when a clock in a zone shows a wall time. If it does so twice, that is the earlier. A time that the clock
// skips moves forward by the length of the gap.
func Instant(wall time.Time, zone *time.Location) (int64, error) {
	micros, err := number.Multiply(isotime.Instant(wall.Unix(), zone), 1e6)
	if err != nil {
		return 0, err
	}
	return number.Add(micros, int64(wall.Nanosecond()/1000))
}

// shortZones are the abbreviations that Java takes for a zone.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", //nolint:misspell // Java's own name
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
	"EST": "-05:00", "MST": "-07:00", "HST": "-10:00", "Z": "UTC", "UT": "UTC",
}

var (
	offsetPattern = regexp.MustCompile(`^(?:UTC|GMT|UT)?([+-])(?:(\d\d?)(?::(\d\d?)|:(\d\d):(\d\d))?|(\d\d)(\d\d)(\d\d)?)$`)
	regionPattern = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[\w+-]+)*$`)
	loadedZones   sync.Map // by name; it holds only regions and short offsets, of which there are a few thousand
)

// LoadZone finds a zone by its name, or makes one of an offset such as +05:30.
func LoadZone(name string) (*time.Location, error) {
	if zone, found := loadedZones.Load(name); found {
		return zone.(*time.Location), nil
	}
	full := cmp.Or(shortZones[name], name)
	if parts := offsetPattern.FindStringSubmatch(full); parts != nil {
		zone, err := fixedZone(parts[1], atoi(parts[2]+parts[6]), atoi(parts[3]+parts[4]+parts[7]), atoi(parts[5]+parts[8]))
		if err == nil && len(name) <= len("+00:00") {
			loadedZones.Store(strings.Clone(name), zone)
		}
		return zone, err
	}
	if !regionPattern.MatchString(full) {
		return nil, fmt.Errorf("%.40q is not a time zone", name)
	}
	zone, err := partition.LoadZone(strings.Clone(full)) // the zone keeps its name, and a batch's buffers are reused
	if err == nil {
		loadedZones.Store(strings.Clone(name), zone)
	}
	return zone, err
}

func fixedZone(sign string, hours, minutes, seconds int) (*time.Location, error) {
	offset := hours*3600 + minutes*60 + seconds
	if minutes > 59 || seconds > 59 || offset > 18*3600 {
		return nil, errors.New("the offset from UTC is out of range")
	}
	if sign == "-" {
		offset = -offset
	}
	return time.FixedZone("", offset), nil
}

// atoi reads digits that were already checked, and gives 0 for none.
func atoi(digits string) int {
	value := 0
	for _, digit := range []byte(digits) {
		value = value*10 + int(digit-'0')
	}
	return value
}
