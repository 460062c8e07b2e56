// Package ingest is the work of an ingest run, apart from Temporal: it decides what is pending and what shape the rows
// take, and stages one file. The activities and --dry-run both go through it.
package ingest

import (
	"context"
	"time"

	"github.com/millrace-io/millrace/internal/adopt"
	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

// Stores are the places that a job touches.
type Stores struct{ Source, Table store.Store }

// StoresOf opens a job's stores.
func StoresOf(job protocol.Job) Stores {
	return Stores{store.Open(job.Source.Root), store.Open(job.Table.Location)}
}

// Ledger is a table's state, with the way to its pages.
type Ledger struct {
	ledger.State
	Read ledger.PageReader
}

// Plan is what a run would do.
type Plan struct {
	Pending   []discover.Found
	Census    protocol.Census
	Shape     protocol.Shape
	Moved     bool
	Unmatched []adopt.Line

	swept *sweep // if the whole of a dated source was listed, and nothing waits outside its recent folders
}

// MakePlan lists a job's source and compares it with the ledger. It writes nothing.
func MakePlan(ctx context.Context, s Stores, in protocol.ListInput, l Ledger) (Plan, error) {
	var plan Plan
	job := in.Job
	if err := CheckHooks(job.Transforms, job.Handler, nil); err != nil {
		return plan, err
	}
	if err := l.CheckSource(job.Source); err != nil {
		if !job.SourceMoved {
			return plan, fault.Settingsf("%v", err)
		}
		plan.Moved = true
	}
	now := time.Now()
	scope, err := scopeOf(ctx, s, in, l, now)
	if err != nil {
		return plan, err
	}
	index, err := discover.ReadIndex(job.Source, l.State, l.Read)
	if err != nil {
		return plan, err
	}
	if in.Adoption != nil {
		err = plan.adopt(ctx, s.Source, index, job, *in.Adoption)
		return plan, err
	}
	sorted, other, err := scope.list(ctx, s.Source, discover.Sorter{Index: index, Controls: l.Controls, Job: job, Now: now})
	if err != nil {
		return plan, err
	}
	plan.Pending, plan.Census = sorted.Result()
	plan.Census.Other = other
	due := plan.Pending
	if plan.Pending, err = discover.HoldOpen(ctx, s.Source, due, &plan.Census); err != nil {
		return plan, err
	}
	if scope.conclude(&plan, sorted.Young, due); job.Handler == "" {
		plan.Shape, err = shapeOf(ctx, s, job, l.State, plan.Pending)
	}
	return plan, err
}

// adopt heeds neither age nor skips, or a retry would load what the earlier job has.
func (p *Plan) adopt(ctx context.Context, source store.Store, index *discover.Index, job protocol.Job, a protocol.Adoption) error {
	var files []discover.Found
	other, err := discover.Walk(ctx, source, job, func(f discover.Found) error {
		files = append(files, f)
		return nil
	})
	if err == nil {
		files, p.Unmatched, err = adopt.Pick(files, job.Source.Root, a)
	}
	job.MinAge = 0
	sorter := discover.Sorter{Index: index, Job: job}
	for i := 0; err == nil && i < len(files); i++ {
		err = sorter.Add(files[i])
	}
	p.Pending, p.Census = sorter.Result()
	p.Census.Other = other
	return err
}
