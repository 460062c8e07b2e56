package partition

import (
	"math"
	"time"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

// The years 1 to 9999, in seconds. A time outside them is nearly always an epoch number read in the wrong unit.
const (
	firstSecond = -62135596800
	lastSecond  = 253402300799
)

// clock turns instants into wall-clock readings, both as seconds since 1970. It looks the zone up only when an
// instant leaves the stretch of time that it looked up last.
type clock struct {
	zone        *time.Location
	from, until int64
	offset      int64
}

func (c *clock) wall(second int64) int64 {
	if second < firstSecond-day || second > lastSecond+day {
		return second
	}
	if second < c.from || second >= c.until {
		t := time.Unix(second, 0).In(c.zone)
		_, offset := t.Zone()
		c.offset, c.from, c.until = int64(offset), math.MinInt64, math.MaxInt64
		start, end := t.ZoneBounds()
		if !start.IsZero() {
			c.from = start.Unix()
		}
		if !end.IsZero() {
			c.until = end.Unix()
		}
	}
	return second + c.offset
}

func floorDiv(a, b int64) int64 {
	q := a / b
	if a%b < 0 {
		q--
	}
	return q
}

// shown moves a reading that the zone's clocks skip forward, to that of the instant which it stands for.
func (c *clock) shown(wall int64) int64 {
	if wall < firstSecond || wall > lastSecond || c.wall(wall-c.offset) == wall {
		return wall
	}
	return c.wall(isotime.Instant(wall, c.zone))
}

// parseISO returns the wall-clock reading of a date or a time.
func (c *clock) parseISO(text []byte) (int64, bool) {
	t, ok := isotime.Parse(text)
	if t.Zoned {
		return c.wall(t.Wall - t.Offset), ok
	}
	return c.shown(t.Wall), ok
}
