package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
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
	more := !r.halted(ctx) && work(r)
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
	return r.list(ctx)
}

func (r *run) list(ctx workflow.Context) error {
	in := protocol.ListInput{Job: *r.job, Adoption: r.in.Adoption}
	listed, err := call[protocol.ListResult](ctx, brief, protocol.ListPending, r.job.Source.Root, in)
	if err != nil {
		return err
	}
	r.Shape, r.Queue, r.Result.Found = listed.Shape, listed.Queue, listed.Census
	r.measureBacklog(ctx)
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

func (r *run) queued() bool { return len(r.Loose.Files)+len(r.Queue.Files) > 0 || r.Queue.Rest != nil }

// newCommit starts a commit that has no staged files to take its ID from.
func (r *run) newCommit(ctx workflow.Context, checked int64) ledger.Commit {
	return ledger.Commit{ID: r.ids.next(ctx), Source: r.job.Source, Checked: checked}
}

func (r *run) end(ctx workflow.Context) (protocol.IngestResult, error) {
	if r.Untidy {
		r.sweep(ctx)
	}
	if n := r.Result.Unreadable; n > 0 {
		r.fail(fmt.Errorf("%d of the files could not be read, and stay pending", n))
	}
	r.fail(r.tell(ctx))
	r.Result.Summary = r.Result.Line()
	workflow.SetCurrentDetails(ctx, r.Result.Summary)
	r.report(ctx)
	r.measureBacklog(ctx)
	r.measureEnd(ctx, r.Result.Paused)
	err := r.verdict(ctx, &r.Result, &r.Result.Stopped)
	return r.Result, err
}

// measureBacklog goes by the oldest file that the listing found pending, for as long as any is.
func (r *run) measureBacklog(ctx workflow.Context) {
	if r.failure != nil && r.Result.Found.Pending == 0 {
		return // there may have been no listing
	}
	m, age := r.metrics(ctx), 0.0
	if r.Result.Pending() > 0 {
		age = max(workflow.Now(ctx).Sub(r.Result.Found.Oldest).Seconds(), 0)
	}
	m.Gauge("millrace_backlog_files").Update(float64(r.Result.Pending()))
	m.Gauge("millrace_backlog_age_seconds").Update(age)
	for _, name := range []string{"millrace_files", "millrace_rows", "millrace_read_bytes", "millrace_written_bytes", "millrace_dead_letters"} {
		m.Counter(name).Inc(0) // so that the first increase shows
	}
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
	r.reportRecords(ctx, r.Result.Records)
	if r.Result.Files > 0 {
		log.Info(protocol.IngestLogMessage, "table", table, "files", r.Result.Files, "rows", r.Result.Rows, "pending", r.Result.Pending())
	}
}
