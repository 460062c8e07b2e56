// Package status says what state a table's files are in, by its receipts and its folders. It writes nothing.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/compact"
	"github.com/millrace-io/millrace/internal/deadletter"
	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/foreign"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/receipts"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/pipeline"
)

type surveyor struct {
	protocol.StatusInput
	protocol.Survey
	state ledger.State
	pages ledger.PageReader
}

// Survey looks at a table, or at one file of its sources. What it cannot look at is in the result.
func Survey(ctx context.Context, in protocol.StatusInput) (protocol.Survey, error) {
	s, log := &surveyor{StatusInput: in}, receipts.Log{Table: store.Open(in.Location)}
	state, err := log.Load(ctx)
	if s.Exists = !errors.Is(err, receipts.ErrNoTable); s.Exists && err != nil {
		s.note(err)
		return s.Survey, ctx.Err()
	}
	s.state, s.pages = state, log.PageReader(ctx, state.Folded)
	s.state.Controls = in.Controls
	for _, job := range s.jobs() {
		if in.File != "" {
			s.note(s.find(ctx, job))
		} else {
			s.note(s.count(ctx, job))
		}
	}
	if in.File == "" {
		s.note(s.measure(ctx, log.Table))
	}
	return s.Survey, ctx.Err()
}

func (s *surveyor) note(err error) {
	if err != nil && len(s.Errors) < protocol.MaxListed {
		s.Errors = append(s.Errors, fault.Clip(err.Error(), 1000))
	}
}

// jobs has the table's last ingest, and one with the defaults for each other source.
func (s *surveyor) jobs() (jobs []protocol.Job) {
	if s.Ingest != nil {
		jobs = append(jobs, *s.Ingest)
	}
	for _, source := range s.state.Sources {
		if s.Ingest == nil || s.Ingest.Source.ID != source.ID {
			jobs = append(jobs, protocol.Job{Table: protocol.Table{Location: s.Location}, Source: source, MinAge: time.Duration(pipeline.DefaultMinAge)})
		}
	}
	return jobs
}

func (s *surveyor) count(ctx context.Context, job protocol.Job) error {
	source := store.Open(job.Source.Root)
	index, err := discover.ReadIndex(job.Source, s.state, s.pages)
	if err != nil {
		return err
	}
	letters, err := deadletter.Letters(s.state, s.pages, job.Source.ID)
	if err != nil {
		return err
	}
	sorter, listed := discover.Sorter{Index: index, Controls: s.state.Controls, Job: job, Now: time.Now()}, map[ledger.Path]ledger.File{}
	other, listErr := discover.Walk(ctx, source, job, func(f discover.Found) error {
		if _, dead := slices.BinarySearchFunc(letters, f.Path, func(e ledger.Entry, p ledger.Path) int { return cmp.Compare(e.Path, p) }); dead {
			listed[f.Path] = f.File
		}
		return sorter.Add(f)
	})
	pending, census := sorter.Result()
	if _, err = discover.HoldOpen(ctx, source, pending, &census); err != nil {
		return err
	}
	for _, e := range letters {
		if now, present := listed[e.Path]; !s.state.Skipped(job.Source, e.Path) && (present && e.Settles(now) || !present && awaits(ctx, e)) {
			s.Dead.Add(protocol.Trouble{Path: e.Path, Cause: e.Cause, Copy: string(e.Copy)})
		}
	}
	census.Other, census.Dead = other, 0
	s.Found.Add(census)
	s.Found.Dead = s.Dead.Count
	return listErr
}

// awaits reports whether a file that is not in its source still needs someone: it was moved, and its copy is there.
func awaits(ctx context.Context, e ledger.Entry) bool {
	if !e.Moved() {
		return false
	}
	folder, name := deadletter.OpenCopy(e)
	there, err := store.Exists(ctx, folder, name)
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

// find adds the fates of the files that the question means, in one source.
func (s *surveyor) find(ctx context.Context, job protocol.Job) error {
	patterns, err := protocol.ParsePattern(string(s.File), []ledger.Source{job.Source})
	if err != nil {
		return nil // it lies in another source
	}
	meant, entries := patterns[0], map[ledger.Path]ledger.Entry{}
	err = s.state.Scan(0, s.pages, func(e ledger.Entry) {
		if e.Source == job.Source.ID && meant.Matches(job.Source, e.Path) {
			entries[e.Path] = e
		}
	})
	if err != nil {
		return err
	}
	source, present := store.Open(job.Source.Root), map[ledger.Path]discover.Found{}
	names := slices.Collect(maps.Keys(entries))
	_, listErr := discover.Walk(ctx, source, job, func(f discover.Found) error {
		if meant.Matches(job.Source, f.Path) {
			present[f.Path], names = f, append(names, f.Path)
		}
		return nil
	})
	if len(names) == 0 && !meant.IsGlob() {
		names = []ledger.Path{meant.Text}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !protocol.Fits(s.Fates) {
			return fmt.Errorf("more files match than the %d shown", len(s.Fates))
		}
		e, now := entries[name], present[name]
		fate := protocol.Fate{Source: job.Source.Root, Path: name, ModTime: now.ModTime, Rows: e.Rows, Commit: e.Commit}
		info, err := source.Stat(ctx, string(name))
		fate.Present = err == nil
		if fate.State = s.stateOf(job, fate, e, now, info.Writing); e.Status == ledger.Dead {
			fate.Cause, fate.Copy = e.Cause, string(e.Copy)
		}
		s.Fates = append(s.Fates, fate)
	}
	return listErr
}

func (s *surveyor) stateOf(job protocol.Job, fate protocol.Fate, e ledger.Entry, now discover.Found, open bool) string {
	switch listed := now.Path != ""; {
	case e.Status == ledger.Consumed && listed && now.File != e.File:
		return "changed"
	case e.Status == ledger.Consumed:
		return "consumed"
	case s.state.Skipped(job.Source, fate.Path):
		return "skipped"
	case e.Status == ledger.Dead && (!listed || now.File == e.File):
		return "dead-lettered"
	case !listed && fate.Present:
		return "ignored"
	case !listed:
		return "unknown"
	case open, job.MinAge > 0 && time.Since(now.ModTime) < job.MinAge:
		return "too young"
	}
	return "pending"
}
