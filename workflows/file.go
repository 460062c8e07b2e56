package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const (
	// maxStagings is how often a file is staged for commits that come back stale or lost.
	maxStagings = 5

	// maxCause is how much of a cause the ledger and a run's result keep. The report beside the copy has all of it.
	maxCause = 600
)

// file is one source file on its way through a window.
type file struct {
	*window
	ledger.File
	pack    []ledger.File // if it is the first of several that go together: all of them
	checked int64
	number  int
	slot    bool // it was started with a slot, and still has it
	suspect bool // a worker died while reading it
	dropped bool // it was skipped while it was being read
	crashes int  // how often one did while reading nothing else
}

// take brings a file to its end: consumed, dead-lettered, or still pending.
func (f *file) take(ctx workflow.Context) ending {
	var verdict ledger.Verdict
	for range maxStagings {
		shape, staged, err := f.stage(ctx)
		switch {
		case f.dropped:
			return f.skipped()
		case err != nil:
			return f.failed(ctx, err)
		case staged.Changed:
			f.Result.Waiting++
			return ending{}
		}
		verdict, err = f.commitRows(ctx, shape, staged, []ledger.Entry{consumed(f.File, staged.Rows, staged.Records.Flaw())})
		if verdict.Outcome == ledger.Committed {
			if bad := staged.Records.Example; bad != nil {
				f.Result.BadFiles = listed(f.Result.BadFiles, protocol.Trouble{Path: f.Path, Cause: bad.Error()})
			}
			return ending{consumed: true}
		}
		if f.Untidy = true; f.lostTo(verdict) {
			return ending{}
		}
		if verdict.InTheWay {
			f.Result.Unplaced.Add(f.Path, verdict.Reason)
			return ending{}
		}
		if err == nil && f.awaitTurn(ctx) {
			if historyFull(ctx, runEvents) { // each staging adds copies of the schema to it
				f.handBack(f.File)
				return ending{}
			}
			err = f.refreshSchema(ctx)
		}
		if f.fail(err); f.halted(ctx) {
			return ending{}
		}
	}
	f.fail(fmt.Errorf("%q was staged %d times and could not be committed: %s", f.Path, maxStagings, verdict.Reason))
	return ending{}
}

// consumed makes a file's entry. flaw says that most of its records were bad, if they were.
func consumed(file ledger.File, rows int64, flaw string) ledger.Entry {
	file.From = ""
	return ledger.Entry{File: file, Status: ledger.Consumed, Rows: rows, Cause: flaw}
}

// handBack has files taken again, with the head at which they were pending and not that of a later page.
func (f *file) handBack(files ...ledger.File) {
	if len(f.Loose.Files) == 0 || f.checked < f.Loose.Checked {
		f.Loose.Checked = f.checked
	}
	f.Loose.Files = slices.Concat(f.Loose.Files, files)
}

func (f *file) skipped() ending {
	f.Untidy = true
	f.Result.Skipped++
	return ending{}
}

// lostTo counts a file whose commit came after another run's, or after an operator's skip.
func (f *file) lostTo(verdict ledger.Verdict) bool {
	switch verdict.Outcome {
	case ledger.Taken:
		f.Result.Taken++
	case ledger.Skipped:
		f.skipped()
	default:
		return false
	}
	return true
}

// untilSkipped returns a context that is cancelled if the file is skipped before done is called.
func (f *file) untilSkipped(parent workflow.Context) (_ workflow.Context, done func()) {
	ctx, cancel := workflow.WithCancel(parent)
	over := false
	workflow.Go(parent, func(watching workflow.Context) {
		for seen := -1; !over && !f.dropped; {
			if await(watching, func() bool { return over || seen != f.views }); !over {
				seen, f.dropped = f.views, f.View.Skipped(f.job.Source, f.Path)
			}
		}
		cancel()
	})
	return ctx, func() { over = true }
}

// awaitTurn reports false if the run ends first.
func (f *file) awaitTurn(ctx workflow.Context) bool {
	await(ctx, func() bool { return f.turn == f.number || f.halted(ctx) })
	return !f.halted(ctx)
}

func (f *file) takeSlot(ctx workflow.Context) {
	if !f.slot {
		await(ctx, f.slotFree)
		f.reading++
	}
}

func (f *file) freeSlot() { f.slot, f.reading = false, f.reading-1 }

// stage runs ProcessFile. A worker's death may be anyone's doing, so it counts against the file only when the worker
// was reading no other, which the file asks for from the first death on.
func (f *file) stage(ctx workflow.Context) (protocol.Shape, protocol.ProcessResult, error) {
	f.takeSlot(ctx)
	defer f.freeSlot()
	ctx, done := f.untilSkipped(ctx)
	defer done()
	for {
		in := protocol.ProcessInput{Job: *f.job, File: f.File, Shape: f.Shape, Memory: f.share(), Alone: f.suspect, Crashes: f.crashes}
		staged, err := call[protocol.ProcessResult](ctx, perFile, protocol.ProcessFile, string(f.Path), in)
		timeout, ok := errors.AsType[*temporal.TimeoutError](err)
		if !ok || timeout.TimeoutType() != enumspb.TIMEOUT_TYPE_HEARTBEAT || f.halted(ctx) {
			return in.Shape, staged, err
		}
		f.suspect, f.Untidy = true, true
		var last protocol.Heartbeat
		if timeout.LastHeartbeatDetails(&last) == nil && last.Alone {
			f.crashes++
		}
		if f.crashes >= f.job.MaxAttempts {
			cause := fault.Filef(fault.Crash, "the worker died or froze each time that it read this file and no other")
			return in.Shape, staged, temporal.NewNonRetryableApplicationError(cause.Error(), protocol.ErrFile, nil,
				protocol.Failure{File: *cause, Attempts: f.crashes})
		}
		if historyFull(ctx, runEvents+1000) {
			return in.Shape, staged, errors.New("workers keep dying")
		}
	}
}

// commitRows returns no verdict and no error if the run ends before the commit is sent.
func (f *file) commitRows(ctx workflow.Context, shape protocol.Shape, staged protocol.ProcessResult, entries []ledger.Entry) (ledger.Verdict, error) {
	c := ledger.Commit{ID: staged.ID, Source: f.job.Source, Checked: f.checked, Entries: entries}
	if staged.Records.UsedZone {
		c.Zone = shape.Zone
	}
	if staged.Files > 0 {
		c.Rows = &ledger.Rows{Layout: shape.Layout, Base: shape.Base, Writes: staged.Writes}
		if staged.Writes != f.Shape.Base && f.awaitTurn(ctx) && staged.Writes != f.Shape.Base {
			if shape.Base != f.Shape.Base {
				return ledger.Verdict{Outcome: ledger.Stale, Reason: "an earlier file changed the table's schema"}, nil
			}
			c.Rows.Schema = cmp.Or(staged.Schema, shape.Schema)
		}
	}
	if f.halted(ctx) {
		return ledger.Verdict{}, nil
	}
	verdict, err := f.commit(ctx, c)
	if verdict.Outcome != ledger.Committed {
		return verdict, err
	}
	if c.Rows != nil && c.Rows.Schema != nil {
		f.Shape.Schema, f.Shape.Base = c.Rows.Schema, c.Rows.Writes
	}
	r, read := &f.Result, int64(0)
	for _, e := range entries {
		read += e.Size
		if e.MostlyBad() {
			r.MostlyBad.Add(e.Path, e.Cause)
		}
	}
	r.Files, r.Rows, r.BytesRead = r.Files+len(entries), r.Rows+staged.Rows, r.BytesRead+read
	r.Records.Add(staged.Records)
	m := f.metrics(ctx)
	m.Counter("millrace_bad_records").Inc(staged.Records.Corrupt + staged.Records.Dropped)
	m.Counter("millrace_files").Inc(int64(len(entries)))
	m.Counter("millrace_rows").Inc(staged.Rows)
	m.Counter("millrace_read_bytes").Inc(read)
	m.Counter("millrace_written_bytes").Inc(staged.Bytes)
	r.FilesWritten, r.BytesWritten = r.FilesWritten+staged.Files, r.BytesWritten+staged.Bytes
	return verdict, nil
}

func (f *file) refreshSchema(ctx workflow.Context) error {
	opened, err := call[protocol.OpenResult](ctx, patient, protocol.OpenTable, "", protocol.OpenInput{Table: f.job.Table})
	if err == nil && opened.Schema != nil {
		f.Shape.Schema, f.Shape.Base = opened.Schema, schema.Fingerprint(opened.Schema)
	}
	return err
}

// failed acts on whose fault it was that a file could not be staged.
func (f *file) failed(ctx workflow.Context, err error) ending {
	var failure protocol.Failure
	app, _ := errors.AsType[*temporal.ApplicationError](err)
	trouble := protocol.Trouble{Path: f.Path, Cause: fault.Clip(messageOf(err), maxCause)}
	example := fmt.Sprintf("%q: %s", f.Path, trouble.Cause)
	switch kind := typeOf(err); {
	case ctx.Err() != nil:
		f.Untidy = true
	case kind == protocol.ErrUnreadable:
		f.Result.Unreadable++
		f.Result.Unread = listed(f.Result.Unread, trouble)
		if !changed(ctx, "pass-unreadable") { // they stay pending, so a run that stopped for them would stop there each time
			return ending{cause: kind, example: example}
		}
	case kind == protocol.ErrFile && app.Details(&failure) == nil:
		if !f.awaitTurn(ctx) {
			break
		}
		if f.View.Skipped(f.job.Source, f.Path) {
			return f.skipped()
		}
		dead, err := f.deadLetter(ctx, failure, trouble)
		if f.fail(err); dead {
			return ending{cause: string(failure.Kind) + " " + failure.Column, example: example}
		}
	default:
		f.Untidy = true
		f.fail(fmt.Errorf("%s; the file stays pending", example))
	}
	return ending{}
}

// deadLetter copies, commits and removes, in that order: a file is never recorded as dead without its copy, nor gone
// from its source without both.
func (f *file) deadLetter(ctx workflow.Context, failure protocol.Failure, trouble protocol.Trouble) (bool, error) {
	in := protocol.DeadLetterInput{Job: *f.job, File: f.File, Failure: failure}
	copied, err := call[protocol.DeadLetterResult](ctx, brief, protocol.DeadLetter, string(f.Path), in)
	if err != nil {
		return false, fmt.Errorf("%q could not be dead-lettered, and stays pending: %s", f.Path, messageOf(err))
	}
	if copied.Changed {
		f.Result.Waiting++
		return false, nil
	}
	c := f.newCommit(ctx, f.checked)
	entry := ledger.Entry{File: f.File, Status: ledger.Dead, Cause: trouble.Cause, Copy: copied.Copy}
	if f.From != "" {
		entry.From = ""
		entry.How = ledger.HowExpired
	} else if f.job.DeadLetterMove {
		entry.How = ledger.HowMoved
	}
	c.Entries = []ledger.Entry{entry}
	verdict, err := f.commit(ctx, c)
	if f.lostTo(verdict) || verdict.Outcome != ledger.Committed {
		return false, err
	}
	trouble.Copy = string(copied.Copy)
	f.metrics(ctx).Counter("millrace_dead_letters").Inc(1)
	f.Result.Dead++
	f.Result.DeadFiles = listed(f.Result.DeadFiles, trouble)
	if f.job.DeadLetterMove {
		if _, err := call[any](uncancelled(ctx), brief, protocol.RemoveSource, string(f.Path), in); err != nil {
			return true, fmt.Errorf("%q is dead-lettered, but could not be removed from the source: %s", f.Path, messageOf(err))
		}
	}
	return true, nil
}

func listed(list []protocol.Trouble, t protocol.Trouble) []protocol.Trouble {
	if len(list) == protocol.MaxListed {
		return list
	}
	return append(list, t)
}
