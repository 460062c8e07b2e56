// Package status says what state a table's files are in, by its receipts and its folders. It writes nothing.
package status

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/deadletter"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

type surveyor struct {
	protocol.StatusInput
	protocol.Survey
	ledger ingest.Ledger
}

// Survey looks at a table, or at some files of its sources. What it cannot look at is in the result.
func Survey(ctx context.Context, in protocol.StatusInput) (protocol.Survey, error) {
	s, log := &surveyor{StatusInput: in}, receipts.Log{Table: store.Open(in.Location)}
	state, err := log.Load(ctx)
	s.Exists = !errors.Is(err, receipts.ErrNoTable)
	if s.Exists && err != nil {
		s.note(err)
		return s.Survey, ctx.Err()
	}
	state.Controls = in.Controls
	s.UUID = state.UUID
	s.ledger = ingest.Ledger{State: state, Read: log.PageReader(ctx, state.Folded)}
	jobs, err := Jobs(ctx, log.Table, in.Ingest, s.ledger)
	s.note(err)
	if in.File != "" || in.Files != nil {
		s.findAll(ctx, jobs)
		return s.Survey, ctx.Err()
	}
	for _, job := range jobs {
		if !slices.Contains(state.Forgotten, job.Source.ID) {
			s.note(s.count(ctx, job))
		}
	}
	s.note(s.measure(ctx, log.Table))
	return s.Survey, ctx.Err()
}

func (s *surveyor) note(err error) {
	if err != nil && len(s.Errors) < protocol.MaxListed {
		s.Errors = append(s.Errors, fault.Clip(err.Error(), 1000))
	}
}

// Jobs returns, for each of a table's sources, a job that lists it by its own settings. last is the table's last ingest, or nil.
func Jobs(ctx context.Context, table store.Store, last *protocol.Job, l ingest.Ledger) (jobs []protocol.Job, _ error) {
	sources := l.Sources
	if last != nil && l.RootOf(last.Source.ID) == "" {
		sources = append(slices.Clone(sources), last.Source)
	}
	for _, source := range sources {
		job, err := ingest.ListingOf(ctx, table, source, l)
		if err != nil {
			return jobs, err
		}
		if last != nil && last.Source.ID == source.ID && !last.Abridged && l.CheckSource(last.Source) == nil {
			job = *last
		}
		job.Table.Location = table.Location()
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func (s *surveyor) count(ctx context.Context, job protocol.Job) error {
	source := store.Open(job.Source.Root)
	index, err := discover.ReadIndex(job.Source, s.ledger.State, s.ledger.Read)
	if err != nil {
		return err
	}
	letters, err := deadletter.Letters(s.ledger.State, s.ledger.Read, job.Source.ID)
	if err != nil {
		return err
	}
	sorter := &discover.Sorter{Index: index, Controls: s.ledger.Controls, Job: job, Now: time.Now()}
	listed := map[ledger.Path]ledger.File{}
	census, listErr := discover.Walk(ctx, source, job, func(f discover.Found) error {
		if _, dead := slices.BinarySearchFunc(letters, f.Path, func(e ledger.Entry, p ledger.Path) int { return cmp.Compare(e.Path, p) }); dead {
			listed[f.Path] = f.File
		}
		return sorter.Add(f)
	})
	if listErr == nil {
		listErr = deadletter.AddRetried(ctx, source, sorter)
	}
	pending, sorted := sorter.Result()
	if _, err = discover.HoldOpen(ctx, source, pending, &sorted); err != nil {
		return err
	}
	census.Add(sorted)
	census.Dead = s.countDead(ctx, job.Source, letters, listed)
	s.Found.Add(census)
	if len(s.Sources) < protocol.MaxListed {
		s.Sources = append(s.Sources, protocol.SourceStatus{Source: job.Source, Found: census.Counts()})
	}
	return listErr
}

// countDead counts the dead letters that still need someone: those in their source, and the copies of those that Millrace
// took from there. One that someone else has removed from its source is only named.
func (s *surveyor) countDead(ctx context.Context, source ledger.Source, letters []ledger.Entry, listed map[ledger.Path]ledger.File) int {
	before := s.Dead.Count
	for _, e := range letters {
		now, present := listed[e.Path]
		switch {
		case e.Status != ledger.Dead, s.ledger.Skipped(source, e.Path), present && !e.Settles(now), !present && !hasCopy(ctx, e):
		case present, e.Moved(), e.How == ledger.HowExpired:
			s.Dead.Add(protocol.Trouble{Path: e.Path, Cause: e.Cause, Copy: string(e.Copy)})
		default:
			s.Expired.Add(e.Path, e.Cause)
		}
	}
	return s.Dead.Count - before
}

// hasCopy takes a copy that cannot be looked for to be there.
func hasCopy(ctx context.Context, e ledger.Entry) bool {
	_, there, err := deadletter.FindCopy(ctx, e)
	return there || err != nil
}

func (s *surveyor) measure(ctx context.Context, table store.Store) error {
	if there, err := store.Exists(ctx, table, ""); err != nil || !there {
		return err
	}
	target, small := int64(pipeline.DefaultTargetSize), map[string]int{}
	if s.Compact != nil {
		target = s.Compact.TargetSize
	}
	return table.Walk(ctx, foreign.Visible, func(f store.Info) error {
		if s.Data.Add(1, f.Size); compact.IsSmall(f.Size, protocol.CompactJob{TargetSize: target}) {
			s.Small.Add(1, f.Size)
			if small[path.Dir(f.Path)]++; small[path.Dir(f.Path)] == 2 {
				s.Untidy++
			}
		}
		return nil
	})
}
