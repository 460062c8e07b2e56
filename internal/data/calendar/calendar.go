// Package calendar moves dates and timestamps from the hybrid calendar, which is Julian before 15 October 1582, to the
// proleptic Gregorian calendar that Parquet and Avro specify.
//
// Spark wrote the hybrid calendar before version 3, and still does in its LEGACY rebase mode. As in Spark's own reader, a
// value keeps its year, month, day and time of day, and its number changes.
package calendar

import (
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

// The keys of Spark's metadata, in an Avro file's header and in a Parquet file's footer.
const (
	VersionKey     = "org.apache.spark.version"
	LegacyKey      = "org.apache.spark.legacyDateTime"
	LegacyInt96Key = "org.apache.spark.legacyINT96"
	ZoneKey        = "org.apache.spark.timeZone"
)

const (
	secondsPerDay = 24 * 60 * 60

	firstGregorianDay = -141427     // 1582-10-15
	firstAgreedSecond = -2208988800 // 1900-01-01, from which Java's old and new classes agree on zones' offsets
)

// IsHybrid reports whether a file's metadata says that its dates and timestamps are in the hybrid calendar.
func IsHybrid(metadata map[string]string) bool { return isMarked(metadata, LegacyKey, "3.0.0") }

// IsHybridInt96 is [IsHybrid] for Parquet's INT96 timestamps, which Spark changed one version later.
func IsHybridInt96(metadata map[string]string) bool {
	return isMarked(metadata, LegacyInt96Key, "3.1.0")
}

func isMarked(metadata map[string]string, key, since string) bool {
	version, bySpark := metadata[VersionKey]
	_, marked := metadata[key]
	return marked || bySpark && version < since // as text, which is how Spark compares them
}

// RebaseDays rebases a number of days since 1970. A leap day that only the Julian calendar has becomes 1 March.
func RebaseDays(days int32) int32 { return int32(rebaseDays(int64(days))) }

func rebaseDays(days int64) int64 {
	if days >= firstGregorianDay {
		return days
	}
	// Counted from 1 March, a year has its leap day last, and every four Julian years have the same length.
	const marchOfYearZero, fourYears = -719470, 4*365 + 1
	sinceZero := days - marchOfYearZero
	year := floorDiv(4*sinceZero+3, fourYears)
	dayOfYear := sinceZero - floorDiv(year*fourYears, 4)
	return time.Date(int(year), time.March, 1+int(dayOfYear), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// Zone rebases the timestamps that were written in one time zone. It is safe for concurrent use.
type Zone struct {
	location *time.Location
	standard int64 // today's offset outside summer, which the writer took for all times before 1900
}

// WriterZone returns the zone that a file's metadata names, or else the one named fallback, which is UTC if empty.
func WriterZone(metadata map[string]string, fallback string) (*Zone, error) {
	name, named := metadata[ZoneKey]
	if !named {
		name = fallback
	}
	location, err := loadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("its times are in Spark's legacy calendar, and in the unknown time zone %.60q", name)
	}
	const year = 2030 // any whose rules are today's
	_, winter := time.Date(year, time.January, 1, 0, 0, 0, 0, location).Zone()
	_, summer := time.Date(year, time.July, 1, 0, 0, 0, 0, location).Zone()
	return &Zone{location: location, standard: int64(min(winter, summer))}, nil
}

// loadLocation also takes Java's names for fixed offsets.
func loadLocation(name string) (*time.Location, error) {
	for _, layout := range []string{"Z07:00", "GMT-07:00", "UTC-07:00", "UT-07:00"} {
		if t, err := time.Parse(layout, name); err == nil {
			_, offset := t.Zone()
			return time.FixedZone(name, offset), nil
		}
	}
	return time.LoadLocation(name)
}

// Rebase rebases a timestamp that counts perSecond units a second since 1970. One so early that the result would
// overflow stays as it is.
func (z *Zone) Rebase(value, perSecond int64) int64 {
	second := floorDiv(value, perSecond)
	if second >= firstAgreedSecond {
		return value
	}
	wall := second + z.standard
	day := floorDiv(wall, secondsPerDay)
	wall += (rebaseDays(day) - day) * secondsPerDay
	shift := (isotime.Instant(wall, z.location) - second) * perSecond
	if value+shift > 0 {
		return value
	}
	return value + shift
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
