package workflows

import (
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const runEvents = 2000

// run is what Ingest and Adopt share: the queue of pending files, and the end.
type run struct {
	visit
	protocol.Run
	in  protocol.IngestInput
	job *protocol.Job
	ids commitIDs
}

// execute runs work, which reports whether it stopped only because the history is full.
func execute(ctx workflow.Context, in protocol.IngestInput, work func(*run) bool) (protocol.IngestResult, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.IngestResult{}, err
	}
	r := &run{in: in}
	r.job, r.table, r.controls, r.listeners = &r.in.Job, &r.in.Job.Table, &r.View, in.Job.Listeners
	if in.Adoption == nil {
		r.jobs.Ingest = r.job.ForStatus()
		r.identify(ctx, ledger.IngestJob, r.job.Source.ID, in.Resume != nil)
	}
	progress := func() (protocol.IngestResult, error) { return r.Result, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.ProgressQuery, progress); err != nil {
		return r.Result, err
	}
	if in.Resume != nil {
		r.Run = *in.Resume
	}
	if r.listen(ctx); in.Resume == nil {
		r.fail(r.begin(ctx))
	}
	more := !r.halted(ctx) && r.table.UUID != "" && work(r)
	if r.leave(ctx); more && !r.halted(ctx) {
		r.in.Resume, r.in.Sweep = &r.Run, nil
		return r.Result, workflow.NewContinueAsNewError(ctx, workflow.GetInfo(ctx).WorkflowType.Name, r.in)
	}
	return r.end(ctx)
}

func (r *run) begin(ctx workflow.Context) error {
	if err := r.open(ctx, true, r.in.Sweep); err != nil {
		return err
	}
	if r.table.UUID == "" {
		r.Result.Paused = true
		return nil
	}
	return r.list(ctx)
}

func (r *run) list(ctx workflow.Context) error {
	in := protocol.ListInput{Job: *r.job, Adoption: r.in.Adoption}
	listed, err := call[protocol.ListResult](ctx, brief, protocol.ListPending, r.job.Source.Root, in)
	if err != nil {
		return err
	}
	r.Shape = listed.Shape
	r.Result.Found = listed.Census
	r.Listed = true
	r.takeQueue(listed)
	r.measureBacklog(ctx)
	if !listed.Moved && r.in.Adoption == nil {
		return nil
	}
	// The source's root is recorded even if no file follows.
	c := r.newCommit(ctx, listed.Queue.Checked)
	c.Moved = listed.Moved
	c.Shift = listed.Shift
	_, err = r.commit(ctx, c)
	return err
}

func (r *run) takeQueue(listed protocol.ListResult) {
	r.Queue = listed.Queue
	r.Cut = listed.Cut
	r.Untidy = r.Untidy || listed.Queue.Rest != nil
}

// refill reports whether there are more pending files, and fetches the next page of them if it must.
func (r *run) refill(ctx workflow.Context) bool {
	for len(r.Queue.Files) == 0 && r.unfetched() && !r.halted(ctx) && !historyFull(ctx, runEvents) {
		if r.Queue.Rest != nil {
			r.fail(r.readPage(ctx))
		} else {
			r.fail(r.listRest(ctx))
		}
	}
	return r.queued() && !r.halted(ctx)
}

func (r *run) readPage(ctx workflow.Context) error {
	in := protocol.ReadInput{Table: r.job.Table, Source: r.job.Source.ID, Cursor: *r.Queue.Rest}
	page, err := call[protocol.ReadResult](ctx, brief, protocol.ReadPending, "", in)
	if err == nil {
		r.Queue = page.Queue
		r.Result.Taken += page.Taken
	}
	return err
}

// listRest is for a run with --max-files, too many of whose first files could not be taken.
func (r *run) listRest(ctx workflow.Context) error {
	in := protocol.ListInput{Job: *r.job, After: r.Cut}
	listed, err := call[protocol.ListResult](ctx, brief, protocol.ListPending, r.job.Source.Root, in)
	if err == nil {
		r.takeQueue(listed)
	}
	return err
}

func (r *run) unfetched() bool { return r.Queue.Rest != nil || r.Cut != nil }

func (r *run) queued() bool { return len(r.Loose.Files)+len(r.Queue.Files) > 0 || r.unfetched() }

// newCommit starts a commit that has no staged files to take its ID from.
func (r *run) newCommit(ctx workflow.Context, checked int64) ledger.Commit {
	return ledger.Commit{ID: r.ids.next(ctx), Source: r.job.Source, Checked: checked}
}

// leftBehind names what the run has gone on without, through no fault of the files.
func (r *run) leftBehind() error {
	var causes []string
	if n := r.Result.Unreadable; n > 0 {
		unread := protocol.Examples{Count: n, Named: r.Result.Unread}
		causes = append(causes, fmt.Sprintf("%d of the files could not be read, and stay pending: %s", n, unread.First()))
	}
	if unplaced := r.Result.Unplaced; unplaced.Count > 0 {
		causes = append(causes, fmt.Sprintf("%d of the files have rows that could not be put in place, and stay pending: %s", unplaced.Count, unplaced.First()))
	}
	if unlisted := r.Result.Found.Unlisted; unlisted.Count > 0 {
		causes = append(causes, "a part of the source could not be listed (--exclude leaves it out): "+unlisted.First())
	}
	if causes == nil {
		return nil
	}
	return errors.New(strings.Join(causes, "; "))
}

func (r *run) end(ctx workflow.Context) (protocol.IngestResult, error) {
	if r.Untidy {
		r.sweep(ctx)
	}
	r.fail(r.leftBehind())
	r.fail(r.tell(ctx))
	r.reportEnd(ctx, r.Result.Paused)
	r.Result.BeganAgain = r.View.BeganAgain
	r.Result.Summary = r.Result.Line()
	workflow.SetCurrentDetails(ctx, r.Result.Summary)
	r.report(ctx)
	r.measureBacklog(ctx)
	r.measureEnd(ctx, r.Result.Paused)
	err := r.verdict(ctx, &r.Result, &r.Result.Stopped)
	return r.Result, err
}
