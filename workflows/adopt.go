package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// adoptWorkflow marks files as consumed, a page of them a commit, without reading them.
func adoptWorkflow(ctx workflow.Context, in protocol.IngestInput) (protocol.IngestResult, error) {
	return execute(ctx, in, func(r *run) bool {
		for r.refill(ctx) {
			if historyFull(ctx, runEvents) {
				return true
			}
			r.fail(r.adoptPage(ctx))
		}
		return false
	})
}

func (r *run) adoptPage(ctx workflow.Context) error {
	c := r.newCommit(ctx, r.Queue.Checked)
	c.Adopted = true
	for _, f := range r.Queue.Files {
		c.Entries = append(c.Entries, ledger.Entry{File: f, Status: ledger.Consumed})
	}
	verdict, err := r.commit(ctx, c)
	if err != nil {
		return err
	}
	if verdict.Outcome != ledger.Committed { // an ingest took one of them: find out which
		err := r.list(ctx)
		r.Result.Found.Pending += r.Result.Files
		r.Result.Found.Consumed -= r.Result.Files
		r.Result.Taken = 0
		return err
	}
	r.Result.Files, r.Queue.Files = r.Result.Files+len(c.Entries), nil
	return nil
}
