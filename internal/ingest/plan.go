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
	files, other, err := scope.list(ctx, s.Source, job)
	if err == nil && in.Adoption != nil {
		job.MinAge, l.Skips = 0, nil // or a retry would load what the earlier job has
		files, plan.Unmatched, err = adopt.Pick(files, job.Source.Root, *in.Adoption)
	}
	if err != nil {
		return plan, err
	}
	if plan.Pending, plan.Census, err = discover.Sort(files, job, now, l.State, l.Read); err != nil {
		return plan, err
	}
	if plan.Census.Other = other; in.Adoption != nil {
		return plan, nil
	}
	if plan.Pending, err = discover.HoldOpen(ctx, s.Source, plan.Pending, &plan.Census); err != nil {
		return plan, err
	}
	if err = scope.conclude(files, &plan, job, l); err == nil && job.Handler == "" {
		plan.Shape, err = shapeOf(ctx, s, job, l.State, plan.Pending)
	}
	return plan, err
}
