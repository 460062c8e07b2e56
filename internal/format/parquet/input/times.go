package input

import (
	"encoding/binary"
	"math"
	"sync"
	"sync/atomic"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/calendar"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

const (
	secondsPerDay = 24 * 60 * 60
	nanosPerDay   = secondsPerDay * 1_000_000_000
	julianEpoch   = 2_440_588   // the Julian day of 1970-01-01
	year1900      = -2208988800 // in seconds; no later timestamp is rebased
)

// rebaser makes the converters of a file's dates and timestamps, which undo Spark's legacy calendar if the file is in it.
type rebaser struct {
	keys map[string]string
	zone func() (*calendar.Zone, error)

	rebased  atomic.Bool
	usedZone atomic.Bool // the user's, since the file names none
}

func newRebaser(keys []toolmeta.KeyValue, userZone string) *rebaser {
	r := &rebaser{keys: map[string]string{}}
	for _, pair := range keys {
		r.keys[pair.Key] = ""
		if pair.Value != nil {
			r.keys[pair.Key] = *pair.Value
		}
	}
	r.zone = sync.OnceValues(func() (*calendar.Zone, error) {
		_, named := r.keys[calendar.ZoneKey]
		r.usedZone.Store(!named)
		return calendar.WriterZone(r.keys, userZone)
	})
	return r
}

func (r *rebaser) report(tally *format.Tally) {
	if r.rebased.Load() {
		tally.AddNotice("dates before 1582 and timestamps before 1900 were moved from Spark's legacy calendar, so that they read as in Spark")
	}
	if r.usedZone.Load() {
		tally.UsedZone = true
		tally.AddNotice("a file in Spark's legacy calendar does not name its writer's time zone, so that of --timezone, or else UTC, was taken")
	}
}

func (r *rebaser) dates() converter {
	if !calendar.IsHybrid(r.keys) {
		return nil
	}
	return func(v *values, _ *scratch) *fault.File {
		days := column.View[int32](v.data)
		for i, day := range days {
			days[i] = calendar.RebaseDays(day)
			if days[i] != day {
				r.rebased.Store(true)
			}
		}
		return nil
	}
}

func (r *rebaser) timestamps(unit schema.Unit) converter {
	if !calendar.IsHybrid(r.keys) {
		return nil
	}
	return func(v *values, _ *scratch) *fault.File { return r.rebase(column.View[int64](v.data), unit.PerSecond()) }
}

func (r *rebaser) rebase(times []int64, perSecond int64) *fault.File {
	for i, t := range times {
		if t >= year1900*perSecond {
			continue
		}
		zone, err := r.zone()
		if err != nil {
			return badValue(i, fault.Unsupported, "%v", err)
		}
		times[i] = zone.Rebase(t, perSecond)
		if times[i] != t {
			r.rebased.Store(true)
		}
	}
	return nil
}

// int96 reads timestamps that are stored as the nanosecond of a day, and then the Julian day.
func (r *rebaser) int96(unit schema.Unit) converter {
	isHybrid := calendar.IsHybridInt96(r.keys)
	_, bySpark := r.keys[calendar.VersionKey]
	perDay := secondsPerDay * unit.PerSecond()
	maxDays := math.MaxInt64/perDay - 1
	return func(v *values, s *scratch) *fault.File {
		stored := v.data
		out := replace[int64](v, s)
		for i := range out {
			within := int64(binary.LittleEndian.Uint64(stored[12*i:]))
			days := int64(int32(binary.LittleEndian.Uint32(stored[12*i+8:]))) - julianEpoch
			// Spark's writer overflows past the year 287,000, and its reader overflows back.
			wrapsBack := bySpark && unit == schema.Micros && days < 0 && days+julianEpoch >= -maxDays
			switch {
			case within > nanosPerDay || within < -nanosPerDay:
				return badValue(i, fault.Corrupt, "an INT96 timestamp is %d nanoseconds into its day", within)
			case (days > maxDays || days < -maxDays) && !wrapsBack:
				return badValue(i, fault.Schema, "an INT96 timestamp is %d days from 1970, which 64 bits of %s cannot hold", days, unit)
			case unit == schema.Nanos:
			case within%1000 != 0:
				return badValue(i, fault.Schema,
					"an INT96 timestamp has nanoseconds, which TIMESTAMP would lose; if --types makes the column BIGINT, it has nanoseconds since 1970")
			default:
				within /= 1000
			}
			out[i] = days*perDay + within
		}
		if isHybrid {
			return r.rebase(out, unit.PerSecond())
		}
		return nil
	}
}
