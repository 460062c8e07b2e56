package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
)

// visit is any run's dealings with its table: opening it, commits, and tidying up at the end.
type visit struct {
	table     *protocol.Table
	jobs      protocol.Registration
	controls  *protocol.View
	views     int // how often they have changed
	listeners []string
	mail      *mailbox
	telling   bool
	told      time.Time

	failure error // what keeps the run from finishing
	changed bool  // one of its commits has gone through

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

// open has the table brought up to date, and notes its UUID.
func (v *visit) open(ctx workflow.Context, create bool, sweep []string) error {
	in := protocol.OpenInput{Table: *v.table, Create: create, Sweep: sweep, Run: workflow.GetInfo(ctx).WorkflowExecution.ID, Jobs: v.jobs}
	opened, err := call[protocol.OpenResult](ctx, patient, protocol.OpenTable, "", in)
	v.table.UUID = opened.UUID
	v.obey(opened.View, false)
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
	if !v.changed && (kind == protocol.ErrSettings || kind == protocol.ErrNameTaken) {
		return temporal.NewNonRetryableApplicationError(cause, kind, nil)
	}
	*stopped = cause
	return temporal.NewNonRetryableApplicationError(cause, protocol.ErrStopped, nil, result)
}
