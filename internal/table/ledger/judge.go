package ledger

import (
	"cmp"
	"fmt"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// Outcome is what became of a commit.
type Outcome string

// The outcomes. Only a committed commit changed the table.
const (
	Committed Outcome = "committed" // now or before: asking again is harmless
	Taken     Outcome = "taken"     // one of its files was settled, or changed, by someone else first
	Skipped   Outcome = "skipped"   // an operator has had one of its files skipped
	Stale     Outcome = "stale"     // the table's schema changed meanwhile: stage the rows again
	Lost      Outcome = "lost"      // its staged files are gone: stage them again
	Refused   Outcome = "refused"   // it cannot be done, and neither can others like it
)

// Verdict is the answer to a commit.
type Verdict struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`

	// InTheWay narrows a refusal: the cause lies in a folder of this commit's files, so others may go through.
	InTheWay bool `json:"inTheWay,omitempty"`
}

// Against judges a commit by the last entry of one of its files. It returns nil if the entry is not in its way.
// "Is this mine?" comes first: a commit that is repeated would otherwise conflict with itself.
func (c Commit) Against(last Entry, mine Entry) *Verdict {
	switch {
	case last.Commit == c.ID:
		return &Verdict{Outcome: Committed}
	case last.Status == Dead && mine.Status != Dead:
		return nil // rows that were read beat a failure to read them, and so does an operator's word
	case c.Revises && last.Status == Consumed:
		return nil
	case last.Settles(mine.File):
		return &Verdict{Outcome: Taken, Reason: fmt.Sprintf("%q is already %s", mine.Path, last.Status)}
	default:
		return nil
	}
}

// Recheck is a commit's file that was found pending before the last fold, so that a page may know better.
type Recheck struct {
	Commit int `json:"commit"` // an index in [Plan.Accepted]
	Entry  int `json:"entry"`
}

// Plan is a group of commits, judged in order.
type Plan struct {
	Accepted []Commit
	Rechecks []Recheck
	Verdicts []Verdict // one for each commit; they hold only once the accepted commits are published
}

// Plan judges commits. known holds verdicts, by commit ID, that an attempt to publish them came back with.
// A commit with a shift must be alone, since it changes the paths that the others would be judged by.
func (s State) Plan(commits []Commit, known map[string]Verdict) Plan {
	last := make(map[Key]Entry, len(s.Recent))
	note := func(stored []Entry) {
		for _, e := range stored {
			if e, inside := s.Roots.Translate(e); inside {
				last[e.Key()] = e
			}
		}
	}
	note(s.Recent)
	var plan Plan
	for _, c := range commits {
		verdict := s.judge(c, last)
		if v, ok := known[c.ID]; ok && verdict == nil {
			verdict = &v
		}
		if verdict != nil {
			plan.Verdicts = append(plan.Verdicts, *verdict)
			continue
		}
		for i, e := range c.Entries {
			if _, recent := last[Key{c.Source.ID, e.Path}]; !recent && c.Checked < s.Folded {
				plan.Rechecks = append(plan.Rechecks, Recheck{len(plan.Accepted), i})
			}
		}
		plan.Accepted, plan.Verdicts = append(plan.Accepted, c), append(plan.Verdicts, Verdict{Outcome: Committed})
		s = s.with(c)
		note(s.Recent[len(s.Recent)-len(c.Entries):])
	}
	return plan
}

// judge returns nil for a commit that is new and may be published.
func (s State) judge(c Commit, last map[Key]Entry) *Verdict {
	if c.Stream != nil {
		return cmp.Or(s.judgeAdvance(c), s.judgeRows(c))
	}
	for _, e := range c.Entries {
		if before, ok := last[Key{c.Source.ID, e.Path}]; ok {
			if v := c.Against(before, e); v != nil {
				return v
			}
		}
	}
	for _, e := range c.Entries {
		if e.Status != Retried && !c.Adopted && !c.Revises && s.Skipped(c.Source, e.Path) {
			return &Verdict{Outcome: Skipped, Reason: fmt.Sprintf("%q is skipped", e.Path)}
		}
	}
	if c.Checked > s.Head {
		return &Verdict{Outcome: Refused, Reason: "the table was replaced by an older copy during the run"}
	}
	if err := s.CheckSource(c.Source); err != nil && !c.Moved {
		return &Verdict{Outcome: Refused, Reason: err.Error()}
	}
	if root := s.RootOf(c.Source.ID); c.Shift != nil && root != c.Shift.From && root != c.Source.Root {
		return &Verdict{Outcome: Refused, Reason: "another run has moved the source to " + root}
	}
	return s.judgeRows(c)
}

func (s State) judgeRows(c Commit) *Verdict {
	if err := s.CheckZone(c.Zone); err != nil {
		return &Verdict{Outcome: Refused, Reason: err.Error()}
	}
	if c.Rows == nil {
		return nil
	}
	if err := s.CheckLayout(c.Rows.Layout); err != nil {
		return &Verdict{Outcome: Refused, Reason: err.Error()}
	}
	if now := schema.Fingerprint(s.Schema); c.Rows.Writes == now || c.Rows.Base == now && c.Rows.Schema != nil {
		return nil
	}
	return &Verdict{Outcome: Stale, Reason: "the table's schema changed while the file was read"}
}
