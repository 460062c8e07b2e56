package discover

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
)

// Sorter compares files with a ledger as they are listed. It counts them all, and keeps only those that wait.
type Sorter struct {
	Index    *Index
	Controls ledger.Controls
	Job      protocol.Job
	Now      time.Time

	Young   []Found
	census  protocol.Census
	pending []Found
}

// Add takes a file.
func (s *Sorter) Add(f Found) error {
	switch status, changed := s.Index.lookUp(f.File); {
	case status == consumed && changed:
		s.census.Changed++
		at, _ := slices.BinarySearch(s.census.ChangedFiles, f.Path)
		s.census.ChangedFiles = slices.Insert(s.census.ChangedFiles, at, f.Path)[:min(s.census.Changed, protocol.MaxListed)]
	case status == consumed:
		s.census.Consumed++
	case s.Controls.Skipped(s.Job.Source, f.Path):
		s.census.Skipped++
	case status == dead && !changed:
		s.census.Dead++
	case s.Index.twinOf(f.File) != "":
		return fault.Settingsf("%s was consumed from the source %q, and would be loaded again from the source %q: "+
			"give that source's folder and --source-id, or leave its files out with --exclude", f.Path, s.Index.twinOf(f.File), s.Job.Source.ID)
	case s.Job.MinAge > 0 && s.Now.Sub(f.ModTime) < s.Job.MinAge:
		s.Young = append(s.Young, f)
	default:
		s.pending = append(s.pending, f)
	}
	return nil
}

// Result returns the files that are ready to be taken, in the job's order. Each is there once, though a listing can
// meet a name twice while its file is replaced.
func (s *Sorter) Result() ([]Found, protocol.Census) {
	slices.SortFunc(s.pending, func(a, b Found) int { return cmp.Compare(a.Path, b.Path) })
	s.pending = slices.CompactFunc(s.pending, func(a, b Found) bool { return a.Path == b.Path })
	if !s.Job.ByPath {
		slices.SortFunc(s.pending, func(a, b Found) int { return cmp.Or(a.ModTime.Compare(b.ModTime), cmp.Compare(a.Path, b.Path)) })
	}
	census := s.census
	census.TooYoung = len(s.Young)
	for _, f := range s.pending {
		census.Add(f.pending())
	}
	return s.pending, census
}
