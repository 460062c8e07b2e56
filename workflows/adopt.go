package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// adoptWorkflow marks files as consumed, a page of them a commit, without reading them.
func adoptWorkflow(ctx workflow.Context, in protocol.IngestInput) (protocol.IngestResult, error) {
	run := newFileRun(in)
	run.takeFiles = run.adoptFiles
	return execute(ctx, run.session, run)
}

func (r *fileRun) adoptFiles(ctx workflow.Context) (historyIsFull bool) {
	for r.refillQueue(ctx) {
		if historyFull(ctx, runEvents) {
			return true
		}
		r.session.fail(r.adoptPage(ctx))
	}
	return false
}

func (r *fileRun) adoptPage(ctx workflow.Context) error {
	commit := r.newCommit(ctx, r.progress.Queue.Checked)
	commit.Adopted = true
	for _, file := range r.progress.Queue.Files {
		commit.Entries = append(commit.Entries, ledger.Entry{FileVersion: file, Status: ledger.Consumed})
	}
	verdict, err := r.session.commit(ctx, commit)
	if err != nil {
		return err
	}
	result := &r.progress.Result
	if verdict.Outcome == ledger.Committed {
		result.Files += len(commit.Entries)
		r.progress.Queue.Files = nil
		return nil
	}

	// An ingest took one of the files, and a new listing tells which. It counts those that this run adopted as consumed before.
	err = r.listPending(ctx)
	result.Found.Pending += result.Files
	result.Found.Consumed -= result.Files
	result.Taken = 0
	return err
}
