package record

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// The starts of some years, in seconds since 1970.
const (
	year1     = -62_135_596_800
	year2     = -62_104_060_800
	year1800  = -5_364_662_400
	year1980  = 315_532_800
	year2200  = 7_258_118_400
	year9999  = 253_370_764_800
	year10000 = 253_402_300_800
)

// What a sample gives as [schema.Type.Epoch] if a column's numbers do not show their unit. No table keeps these, so a later
// sample may still decide.
const (
	// UnclearEpoch says that none of them is a recent time in any unit. The first that is asks for another sample.
	UnclearEpoch schema.Unit = "unclear"

	// DisputedEpoch says that the unit which some of them suggest suits fewer of them than another does.
	DisputedEpoch schema.Unit = "disputed"
)

func isDecided(unit schema.Unit) bool {
	return unit != "" && unit != UnclearEpoch && unit != DisputedEpoch
}

var epochUnits = [...]schema.Unit{schema.Seconds, schema.Millis, schema.Micros, schema.Nanos}

// placesOf is the number of a unit's digits after the second.
func placesOf(u schema.Unit) int {
	switch u {
	case schema.Seconds:
		return 0
	case schema.Micros:
		return 6
	case schema.Nanos:
		return 9
	}
	return 3
}

// recentUnit returns the unit in which a number is a time between 1980 and 2200, if there is one. There is never a second.
func recentUnit(v int64) schema.Unit {
	switch {
	case v >= year1980 && v < year2200:
		return schema.Seconds
	case v >= year1980*1e3 && v < year2200*1e3:
		return schema.Millis
	case v >= year1980*1e6 && v < year2200*1e6:
		return schema.Micros
	case v >= year1980*1e9 && v < year2200*1e9:
		return schema.Nanos
	}
	return ""
}

// plausible reports whether a number can be taken to be in a unit that nobody has stated. The years 1 and 9999 are, since
// databases write them for "always" and "never".
func plausible(v int64, unit schema.Unit) bool {
	if recent := recentUnit(max(v, -v)); recent != "" && recent != unit {
		return false
	}
	second := v / unit.PerSecond()
	return second >= year1800 && second < year2200 || second >= year1 && second < year2 || second >= year9999 && second < year10000
}

// Epoch is how one timestamp column reads numbers.
type Epoch struct {
	Unit   schema.Unit // empty while no sample has seen a number
	Stated bool        // by the user, and not worked out from a sample
}

// EpochOf returns the unit that the user gave, if any, and otherwise the one that a known column has.
func EpochOf(stated, known schema.Unit) Epoch {
	if stated != "" {
		return Epoch{Unit: stated, Stated: true}
	}
	return Epoch{Unit: known}
}

// Kept is the [schema.Type.Epoch] for a codec's schema, from which the table takes it.
func (e Epoch) Kept() schema.Unit {
	if !isDecided(e.Unit) {
		return ""
	}
	return e.Unit
}

// Timestamp converts a number to a column's unit, and drops what is finer. Its error is [format.ErrMustInfer], or says why
// the number does not fit.
func (e Epoch) Timestamp(n *Number, to schema.Unit) (int64, error) {
	whole, exact, fits := n.scaled(0)
	switch {
	case whole == 0 && exact && fits:
		return 0, nil // in any unit
	case e.Unit == "", e.Unit == UnclearEpoch && fits && recentUnit(whole) != "":
		return 0, format.ErrMustInfer
	case !isDecided(e.Unit):
		return 0, fmt.Errorf("the column's numbers, such as %.40s, do not show whether they are s, ms, us or ns since 1970: "+
			"say which with --epoch-unit", n.Text)
	case !e.Stated && (!fits || !plausible(whole, e.Unit)):
		return 0, fmt.Errorf("%.40s is no likely time in %s since 1970, which is the unit of the column's other numbers: "+
			"if it is meant, give the unit with --epoch-unit", n.Text, e.Unit)
	}
	v, exact, fits := n.scaled(placesOf(to) - placesOf(e.Unit))
	if second := v / to.PerSecond(); !fits || second < year1 || second >= year10000 || v == math.MinInt64 {
		return 0, fmt.Errorf("%.40s in %s since 1970 is not between the years 1 and 9999: is --epoch-unit right?", n.Text, e.Unit)
	}
	if n.negative && !exact {
		v-- // as the same time in ISO 8601 would be cut
	}
	return v, nil
}

// Whole is the quick way for the usual number: a recent time with no fraction. If it reports false, [Epoch.Timestamp] decides.
func (e Epoch) Whole(v int64, to schema.Unit) (int64, bool) {
	shift := placesOf(to) - placesOf(e.Unit)
	if shift < 0 || e.Unit == "" || recentUnit(v) != e.Unit {
		return 0, false
	}
	return v * int64(tens[shift]), true
}

// EpochSample decides the one unit of a column's numbers.
type EpochSample struct {
	seen      bool
	recent    [len(epochUnits)]bool
	plausible [len(epochUnits)]int64
}

// Add takes a number into account.
func (s *EpochSample) Add(n *Number) {
	whole, exact, fits := n.scaled(0)
	s.seen = s.seen || whole != 0 || !exact || !fits
	if !fits {
		return
	}
	for i, unit := range epochUnits {
		s.recent[i] = s.recent[i] || recentUnit(whole) == unit
		if plausible(whole, unit) {
			s.plausible[i]++
		}
	}
}

// Unit returns the column's [schema.Type.Epoch], given the one that it had. A unit that was decided stays. Otherwise it is
// the one that suits the most numbers, provided that one of them is a time between 1980 and 2200 in it.
func (s *EpochSample) Unit(known schema.Unit) schema.Unit {
	if !s.seen || isDecided(known) {
		return known
	}
	most := max(s.plausible[0], s.plausible[1], s.plausible[2], s.plausible[3])
	for i, unit := range epochUnits {
		if s.recent[i] && s.plausible[i] == most {
			return unit
		}
	}
	if slices.Contains(s.recent[:], true) {
		return DisputedEpoch
	}
	return UnclearEpoch
}

// Timestamp converts a date and time to a column's type, and drops what is finer than its unit. It reports false if the
// type cannot hold it. The zone matters if column.Local == t.Zoned.
func Timestamp(t isotime.Time, column *schema.Type, zone *time.Location) (int64, bool) {
	second := t.Wall - t.Offset
	switch {
	case zone == time.UTC:
	case column.Local && t.Zoned:
		_, offset := time.Unix(second, 0).In(zone).Zone()
		second += int64(offset)
	case !column.Local && !t.Zoned:
		second = isotime.Instant(second, zone)
	}
	perSecond := column.Unit.PerSecond()
	limit := math.MaxInt64/perSecond - 1
	return second*perSecond + t.Nanos/(1e9/perSecond), second <= limit && second >= -limit
}
