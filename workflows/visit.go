package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// visit is any run's dealings with its table: opening it, commits, and tidying up at the end.
type visit struct {
	table     *protocol.Table
	jobs      protocol.Registration
	feed      protocol.Feed
	controls  *protocol.View
	views     int // how often they have changed
	listeners []string
	mail      *mailbox
	telling   bool
	told      time.Time

	failure error // what keeps the run from finishing
	changed bool  // one of its commits has gone through
	missing bool  // the table has gone, and none has taken its place
	mends   bool  // the table may know of a failure that is over if this run finishes

	outbox     []*posted
	committing bool
}

type posted struct {
	commit  ledger.Commit
	done    bool
	verdict ledger.Verdict
	err     error
}

// fail ends the run once the work in flight has settled. The first cause is kept.
func (v *visit) fail(err error) { v.failure = cmp.Or(v.failure, err) }

func (v *visit) halted(ctx workflow.Context) bool { return v.failure != nil || ctx.Err() != nil }

// identify says whose run it is. One that has continued as new does not know what it mends.
func (v *visit) identify(ctx workflow.Context, job, source string, resumed bool) {
	scheduled := protocol.ScheduleOf(v.table.Name, workflow.GetInfo(ctx).WorkflowExecution.ID) != ""
	v.feed = protocol.Feed{Job: job, Source: source, Scheduled: scheduled}
	v.mends = resumed
}

// open has the table brought up to date, and notes its UUID. There is none if the table is not there and the run is paused.
func (v *visit) open(ctx workflow.Context, create bool, sweep []string) error {
	in := protocol.OpenInput{
		Table: *v.table, Create: create, Sweep: sweep, Run: workflow.GetInfo(ctx).WorkflowExecution.ID, Jobs: v.jobs, Feed: v.feed,
	}
	opened, err := call[protocol.OpenResult](ctx, patient, protocol.OpenTable, "", in)
	v.table.UUID = opened.UUID
	v.missing = opened.Missing
	v.mends = v.mends || opened.Failing
	v.obey(opened.View, false)
	paused := v.feed.AddsRows() && v.controls.IngestPaused
	if v.missing && v.table.StopIfMissing && !paused {
		return errors.New(protocol.MissingWords(v.table.Name, v.table.Location))
	}
	return err
}

// commit returns a commit's verdict, or an error for a refusal. Commits that gather while one request is under way
// go together in the next, so the Table workflow publishes them with one receipt.
func (v *visit) commit(ctx workflow.Context, c ledger.Commit) (ledger.Verdict, error) {
	p := &posted{commit: c}
	v.outbox = append(v.outbox, p)
	for await(ctx, func() bool { return p.done || !v.committing }); !p.done; {
		v.send(ctx)
	}
	if v.changed = v.changed || p.verdict.Outcome == ledger.Committed; p.verdict.Outcome == ledger.Refused {
		return p.verdict, errors.New(p.verdict.Reason)
	}
	return p.verdict, p.err
}

func (v *visit) send(ctx workflow.Context) {
	in, size := protocol.CommitInput{Table: *v.table, Run: workflow.GetInfo(ctx).WorkflowExecution.ID, Knows: v.controls.Fingerprint()}, 0
	for _, p := range v.outbox {
		if size += ledger.Size(p.commit); size > protocol.MaxGroupSize && len(in.Commits) > 0 {
			break
		}
		in.Commits = append(in.Commits, p.commit)
	}
	v.committing = true
	result, err := call[protocol.CommitResult](uncancelled(ctx), patient, protocol.Commit, labelOf(in.Commits), in)
	v.committing = false
	v.obey(result.View, false)
	for i, p := range v.outbox[:len(in.Commits)] {
		if p.done, p.err = true, err; err == nil {
			p.verdict = result.Verdicts[i]
		}
	}
	if v.outbox = v.outbox[len(in.Commits):]; !v.telling && workflow.Now(ctx).Sub(v.told) >= tellEvery {
		_ = v.tell(ctx) // the end of the run tries again, and reports
	}
}

// labelOf names the first file or partition of some commits.
func labelOf(commits []ledger.Commit) string {
	label := ""
	if first := commits[0]; len(first.Entries) > 0 {
		label = string(first.Entries[0].Path)
	} else if first.Merged != "" {
		label = path.Dir(string(first.Merged))
	}
	if len(commits) > 1 {
		label += fmt.Sprintf(" and %d more", len(commits)-1)
	}
	return label
}

// sweep removes what the run has left in staging.
func (v *visit) sweep(ctx workflow.Context) {
	in := protocol.OpenInput{Table: *v.table, Sweep: []string{protocol.RunKey(workflow.GetInfo(ctx).WorkflowExecution.ID)}}
	if _, err := call[protocol.OpenResult](uncancelled(ctx), brief, protocol.OpenTable, "sweep", in); err != nil {
		workflow.GetLogger(ctx).Debug("staged files stay until a later sweep", "error", err)
	}
}

// refused reports whether the run has failed for its settings, before it changed anything.
func (v *visit) refused() bool {
	kind := typeOf(v.failure)
	return !v.changed && (kind == protocol.ErrSettings || kind == protocol.ErrNameTaken)
}

// reportEnd tells the table that the run has failed, or that it has finished after a failure.
func (v *visit) reportEnd(ctx workflow.Context, paused bool) {
	report := protocol.RunReport{Feed: v.feed}
	if v.failure != nil {
		report.Cause = fault.Clip(messageOf(v.failure), protocol.MaxFailureCause)
		report.Mistake = v.refused() && !v.feed.Scheduled
	}
	switch {
	case v.feed.Job == "", ctx.Err() != nil:
	case v.failure == nil && (paused || !v.mends):
	case report.Mistake && !v.feed.AddsRows(): // it says nothing of whether the table is fed
	case changed(ctx, "report-end"):
		in := protocol.OpenInput{Table: *v.table, Report: &report}
		if _, err := call[protocol.OpenResult](ctx, brief, protocol.OpenTable, "report", in); err != nil {
			workflow.GetLogger(ctx).Warn("status will not know how the run has ended", "table", v.table.Name, "cause", messageOf(err))
		}
	}
}

// verdict is the error that the run ends with. It carries the result, in which stopped is the field for the cause.
func (v *visit) verdict(ctx workflow.Context, result any, stopped *string) error {
	v.leave(ctx)
	if ctx.Err() != nil {
		return temporal.NewCanceledError(result)
	}
	if v.failure == nil {
		return nil
	}
	cause, kind := messageOf(v.failure), typeOf(v.failure)
	workflow.GetLogger(ctx).Error("the run could not finish", "table", v.table.Name, "cause", cause)
	if v.refused() {
		return temporal.NewNonRetryableApplicationError(cause, kind, nil)
	}
	*stopped = cause
	return temporal.NewNonRetryableApplicationError(cause, protocol.ErrStopped, nil, result)
}
