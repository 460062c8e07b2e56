package ledger

import (
	"fmt"
	"slices"
	"time"
)

// Stream is how far a table has read a source that has offsets.
type Stream struct {
	ID      string    `json:"id"`
	Source  string    `json:"source"` // the name that it is registered under
	Offset  string    `json:"offset"`
	Commit  string    `json:"commit"` // the last
	Time    time.Time `json:"time"`   // at which the offset was reached
	Rows    int64     `json:"rows"`
	Bad     int64     `json:"badRecords"` // kept as their text, dropped or skipped
	Stopped *Stop     `json:"stopped,omitempty"`

	// Named are the last records that it has stopped at and not yet passed. A skip passes no other that can be decoded,
	// since a source may use a name again.
	Named []string `json:"named,omitempty"`

	BadInARow int64 `json:"badInARow,omitempty"` // bad records in the last batches, if each had mostly such
	MostlyBad int64 `json:"mostlyBad,omitempty"` // the most that there have been of those, until that is accepted
}

const maxNamed = 10

// manyBad keeps one bad record that was alone in its batch from counting as a broken feed.
const manyBad = 10

func streamsAfter(streams []Stream, o Order) []Stream {
	if o.Signal != Accept {
		return streams
	}
	streams = slices.Clone(streams)
	for i := range streams {
		streams[i].BadInARow = 0
		streams[i].MostlyBad = 0
	}
	return streams
}

// Stop is why a stream gets no further.
type Stop struct {
	Cause  string `json:"cause"`
	Record string `json:"record,omitempty"` // that a skip would pass
}

// Advance takes a stream to its first offset or past a batch, or says that it has stopped.
type Advance struct {
	Stream          // with only what it adds to the counts
	From   string   `json:"from,omitempty"`   // the [Stream.Mark] that it follows
	Passed []string `json:"passed,omitempty"` // of the named records
}

// OffsetID names the stream's offset in few bytes. That of a stream that has not started is empty.
func (s Stream) OffsetID() string {
	if s.Offset == "" {
		return ""
	}
	return PageID([]byte(s.Offset))
}

// Stream returns the stream of an ID, which is empty if it has not started.
func (s State) Stream(id string) Stream {
	for _, stream := range s.Streams {
		if stream.ID == id {
			return stream
		}
	}
	return Stream{}
}

// maxStreamsSize bounds the offsets in a table's state.
const maxStreamsSize = 40 << 10

// advanced returns the streams after a commit of one.
func (s State) advanced(c Commit) []Stream {
	last := s.Stream(c.Stream.ID)
	next := c.Stream.Stream
	next.Commit = c.ID
	next.Rows += last.Rows
	next.Bad += last.Bad
	next.Named = c.Stream.namedAfter(last.Named)
	if next.Offset == last.Offset {
		next.Time = last.Time
	}
	if next.Offset == last.Offset || next.BadInARow > 0 {
		next.BadInARow += last.BadInARow
	}
	next.MostlyBad = last.MostlyBad
	if next.BadInARow >= manyBad {
		next.MostlyBad = max(next.MostlyBad, next.BadInARow)
	}
	others := slices.DeleteFunc(slices.Clone(s.Streams), func(other Stream) bool { return other.ID == next.ID })
	return append(others, next)
}

// namedAfter returns a stream's [Stream.Named] without the records that the advance passes, and with the one that it stops at.
func (a Advance) namedAfter(before []string) []string {
	named := slices.DeleteFunc(slices.Clone(before), func(id string) bool { return slices.Contains(a.Passed, id) })
	if a.Stopped == nil || a.Stopped.Record == "" || slices.Contains(named, a.Stopped.Record) {
		return named
	}
	named = append(named, a.Stopped.Record)
	return named[max(len(named)-maxNamed, 0):]
}

// judgeAdvance returns nil for one that follows the stream's offset.
func (s State) judgeAdvance(c Commit) *Verdict {
	last := s.Stream(c.Stream.ID)
	switch {
	// Rule: a batch that is repeated is known by its stream's last commit.
	case last.Commit == c.ID:
		return &Verdict{Outcome: Committed}
	case last.OffsetID() != c.Stream.From:
		return &Verdict{Outcome: Taken, Reason: "another run has taken the stream further"}
	case last.Offset == "" && Size(s.Streams)+len(c.Stream.Offset) > maxStreamsSize:
		return &Verdict{Outcome: Refused, Reason: fmt.Sprintf("the offsets of the table's %d streams would take over %d KB", len(s.Streams)+1, maxStreamsSize>>10)}
	}
	return nil
}
