// Package record turns records that stand alone, such as the lines of a JSON file or the messages of a stream, into rows.
// It decides what becomes of a bad one, and counts them.
//
// A format supplies a [Decoder] for one record, and for files a [Splitter] that finds the records in a [Text]. A [Reading]
// makes a [Codec] of the decoder. Records are gathered in a [Chunk], by a [File] or by a stream, and any goroutine can
// decode that.
package record

import (
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format"
)

// Reading is one pass over the records of a file, or of a split of a stream.
type Reading struct {
	format.Config

	// Columns are added to each row of a stream.
	Columns []format.Column

	// Skipped reports whether an operator has asked to skip the bad record with a [Place.ID]. It may be nil.
	Skipped func(id string) bool

	mu    sync.Mutex
	tally format.Tally
}

// Tally counts what has been decoded so far.
func (r *Reading) Tally() format.Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tally
}

func (r *Reading) count(t format.Tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Add(t)
}

// AddNotice keeps a sentence for the run's summary.
func (r *Reading) AddNotice(notice string) { r.count(format.Tally{Notices: []string{notice}}) }

// checkBadLimit fails a file whose bad records so far are more than the user allows.
func (r *Reading) checkBadLimit() error {
	tally := r.Tally()
	excess := r.MaxBad.Excess(tally)
	if excess == "" {
		return nil
	}
	return faultLike(tally.Example, "%s; and %s", tally.Example.Cause, excess)
}

// faultLike makes a fault of a whole file that points at its first bad record.
func faultLike(first *fault.File, format string, args ...any) error {
	verdict := fault.Filef(fault.Corrupt, format, args...)
	verdict.Line = first.Line
	verdict.Column = first.Column
	return verdict
}
