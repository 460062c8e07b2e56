package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// pageWorkflow holds one page of a table's ledger, and answers queries for it.
func pageWorkflow(ctx workflow.Context, in protocol.PageInput) error {
	if err := checkFormat(in.Format); err != nil {
		return err
	}
	page := func() ([]byte, error) { return in.Page, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.PageQuery, page); err != nil {
		return err
	}
	return workflow.Await(ctx, func() bool { return false }) // retention would delete a closed workflow
}
