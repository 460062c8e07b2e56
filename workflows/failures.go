package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file is what the Table workflow remembers for status --check, and how an operator clears it.

// noteRun keeps the last failure of each job and source, until a run has finished.
func (t *table) noteRun(ctx workflow.Context, meant protocol.Table, report protocol.RunReport) {
	defer t.describe(ctx)
	if !report.Scheduled && !location.Same(t.Location, meant.Location) {
		return
	}
	if report.Cause == "" {
		t.dropFailures(report.Mends)
		return
	}
	isLike := func(f protocol.RunReport) bool { return f.Feed == report.Feed && f.Mistake == report.Mistake }
	report.Runs = 1
	report.Time = workflow.Now(ctx).UTC()
	if i := slices.IndexFunc(t.Failures, isLike); i >= 0 {
		report.Runs += t.Failures[i].Runs
	}
	t.dropFailures(isLike)
	t.Failures = append(t.Failures[max(len(t.Failures)+1-protocol.MaxFailures, 0):], report)
	if report.Mistake && t.State != nil && len(t.State.Sources) > 0 {
		t.unregister(report.Source) // status goes by the settings of the last run that was not refused
	}
}

func (t *table) dropFailures(which func(protocol.RunReport) bool) {
	t.Failures = slices.DeleteFunc(slices.Clone(t.Failures), which)
}

func (t *table) unregister(source string) {
	if t.Ingest != nil && t.Ingest.Source.ID == source {
		t.Ingest = nil
	}
}

// accept leaves the failures of scheduled runs, which the next run mends or repeats.
func (t *table) accept(ctx workflow.Context) {
	t.Missing = nil
	t.dropFailures(func(f protocol.RunReport) bool { return !f.Scheduled })
	badStream := t.State != nil && slices.ContainsFunc(t.State.Streams, func(s ledger.Stream) bool { return s.MostlyBad > 0 })
	if badStream || !t.controls.BeganAgain.IsZero() {
		t.enqueue(ctx, ledger.Order{Signal: ledger.Accept})
	}
}

// forget has status leave out a source or a stream. What was consumed from it stays consumed.
func (t *table) forget(ctx workflow.Context, source string) {
	t.unregister(source)
	t.dropFailures(func(f protocol.RunReport) bool { return f.Source == source })
	if t.State != nil && (t.State.RootOf(source) != "" || t.State.Stream(source).ID != "") {
		t.enqueue(ctx, ledger.Order{Signal: ledger.Forget, Source: source})
	}
}
