package workflows

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
)

const runEvents = 2000

// run is what Ingest and Adopt share: opening the table, the queue of pending files, commits, and the end.
type run struct {
	protocol.Run
	in  protocol.IngestInput
	job *protocol.Job

	failure    error // what keeps the run from finishing
	commits    int
	outbox     []*posted
	committing bool
}

type posted struct {
	commit  ledger.Commit
	done    bool
	verdict ledger.Verdict
	err     error
}

// execute runs work, which reports whether it stopped only because the history is full.
func execute(ctx workflow.Context, in protocol.IngestInput, work func(*run) bool) (protocol.IngestResult, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.IngestResult{}, err
	}
	r := &run{in: in}
	r.job = &r.in.Job
	progress := func() (protocol.IngestResult, error) { return r.Result, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.ProgressQuery, progress); err != nil {
		return r.Result, err
	}
	if in.Resume != nil {
		r.Run = *in.Resume
	} else {
		r.fail(r.begin(ctx))
	}
	if !r.halted(ctx) && work(r) && !r.halted(ctx) {
		r.in.Resume, r.in.Sweep = &r.Run, nil
		return r.Result, workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, r.in)
	}
	return r.end(ctx)
}

// fail ends the run once the files in flight have settled. The first cause is kept.
func (r *run) fail(err error) { r.failure = cmp.Or(r.failure, err) }

func (r *run) halted(ctx workflow.Context) bool { return r.failure != nil || ctx.Err() != nil }

func (r *run) begin(ctx workflow.Context) error {
	open := protocol.OpenInput{Table: r.job.Table, Create: true, Sweep: r.in.Sweep}
	opened, err := call[protocol.OpenResult](ctx, patient, protocol.OpenTable, "", open)
	if err != nil {
		return err
	}
	r.job.Table.UUID = opened.UUID
	return r.list(ctx)
}

func (r *run) list(ctx workflow.Context) error {
	in := protocol.ListInput{Job: *r.job, Adoption: r.in.Adoption}
	listed, err := call[protocol.ListResult](ctx, brief, protocol.ListPending, r.job.Source.Root, in)
	if err != nil {
		return err
	}
	r.Shape, r.Queue, r.Result.Found = listed.Shape, listed.Queue, listed.Census
	r.Untidy = r.Untidy || listed.Queue.Rest != nil
	if !listed.Moved && r.in.Adoption == nil {
		return nil
	}
	// The source's root is recorded even if no file follows.
	c := r.newCommit(ctx, listed.Queue.Checked)
	c.Moved = listed.Moved
	_, err = r.commit(ctx, c)
	return err
}

// refill reports whether there are more pending files, and fetches the next page of them if it must.
func (r *run) refill(ctx workflow.Context) bool {
	for len(r.Queue.Files) == 0 && r.Queue.Rest != nil && !r.halted(ctx) && !historyFull(ctx, runEvents) {
		in := protocol.ReadInput{Table: r.job.Table, Source: r.job.Source.ID, Cursor: *r.Queue.Rest}
		page, err := call[protocol.ReadResult](ctx, brief, protocol.ReadPending, "", in)
		if r.fail(err); err == nil {
			r.Queue = page.Queue
			r.Result.Taken += page.Taken
		}
	}
	return r.queued() && !r.halted(ctx)
}

func (r *run) queued() bool { return len(r.Queue.Files) > 0 || r.Queue.Rest != nil }

// newCommit starts a commit that has no staged files to take its ID from.
func (r *run) newCommit(ctx workflow.Context, checked int64) ledger.Commit {
	r.commits++
	id := fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, r.commits)
	return ledger.Commit{ID: id, Source: r.job.Source, Checked: checked}
}

// commit returns a commit's verdict, or an error for a refusal. Commits that gather while one request is under way
// go together in the next, so the Table workflow publishes them with one receipt.
func (r *run) commit(ctx workflow.Context, c ledger.Commit) (ledger.Verdict, error) {
	p := &posted{commit: c}
	r.outbox = append(r.outbox, p)
	for await(ctx, func() bool { return p.done || !r.committing }); !p.done; {
		r.send(ctx)
	}
	if p.verdict.Outcome == ledger.Refused {
		return p.verdict, errors.New(p.verdict.Reason)
	}
	return p.verdict, p.err
}

func (r *run) send(ctx workflow.Context) {
	in, size := protocol.CommitInput{Table: r.job.Table}, 0
	for _, p := range r.outbox {
		if size += ledger.Size(p.commit); size > protocol.MaxGroupSize && len(in.Commits) > 0 {
			break
		}
		in.Commits = append(in.Commits, p.commit)
	}
	r.committing = true
	result, err := call[protocol.CommitResult](uncancelled(ctx), patient, protocol.Commit, "", in)
	r.committing = false
	for i, p := range r.outbox[:len(in.Commits)] {
		if p.done, p.err = true, err; err == nil {
			p.verdict = result.Verdicts[i]
		}
	}
	r.outbox = r.outbox[len(in.Commits):]
}

func (r *run) end(ctx workflow.Context) (protocol.IngestResult, error) {
	if r.Untidy {
		key := protocol.RunKey(workflow.GetInfo(ctx).WorkflowExecution.ID)
		sweep := protocol.OpenInput{Table: r.job.Table, Sweep: []string{key}}
		if _, err := call[protocol.OpenResult](uncancelled(ctx), brief, protocol.OpenTable, "sweep", sweep); err != nil {
			workflow.GetLogger(ctx).Debug("staged files stay until a later sweep", "error", err)
		}
	}
	if n := r.Result.Unreadable; n > 0 {
		r.fail(fmt.Errorf("%d of the files could not be read, and stay pending", n))
	}
	r.report(ctx)
	switch kind := typeOf(r.failure); {
	case ctx.Err() != nil:
		return r.Result, temporal.NewCanceledError(r.Result)
	case kind == protocol.ErrSettings, kind == protocol.ErrNameTaken:
		return r.Result, temporal.NewNonRetryableApplicationError(messageOf(r.failure), kind, nil)
	case r.failure != nil:
		r.Result.Stopped = messageOf(r.failure)
		return r.Result, temporal.NewNonRetryableApplicationError(r.Result.Stopped, protocol.ErrStopped, nil, r.Result)
	}
	return r.Result, nil
}

// report logs what someone who runs a worker wants to know. A run that had nothing to do logs nothing.
func (r *run) report(ctx workflow.Context) {
	log, table := workflow.GetLogger(ctx), r.job.Table.Name
	for _, f := range r.Result.DeadFiles {
		log.Warn("dead-lettered", "table", table, "file", string(f.Path), "cause", f.Cause, "copy", f.Copy)
	}
	for _, f := range r.Result.Unread {
		log.Warn("cannot read", "table", table, "file", string(f.Path), "cause", f.Cause)
	}
	if r.Result.Files > 0 {
		log.Info(protocol.RunLogMessage, "table", table, "files", r.Result.Files, "rows", r.Result.Rows, "pending", r.Result.Pending())
	}
	if r.failure != nil && ctx.Err() == nil {
		log.Error("the run could not finish", "table", table, "cause", messageOf(r.failure))
	}
}
