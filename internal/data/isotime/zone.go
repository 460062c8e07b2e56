package isotime

import "time"

// Instant returns the second since 1970 at which a zone's clocks show a time, which is given as if it were in UTC. A time
// that the clocks skip is moved forward by the length of the gap, and of a time that they show twice it is the earlier, as in
// Java and Spark. [time.Date] promises neither.
func Instant(wall int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return wall
	}
	const day = 24 * 60 * 60
	offsetBefore := offsetAt(wall-day, zone)
	if offsetAt(wall-offsetBefore, zone) == offsetBefore {
		return wall - offsetBefore
	}
	offsetAfter := offsetAt(wall-offsetBefore, zone)
	if offsetAt(wall-offsetAfter, zone) == offsetAfter {
		return wall - offsetAfter
	}
	return wall - offsetBefore // in the gap
}

func offsetAt(second int64, zone *time.Location) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return int64(offset)
}
