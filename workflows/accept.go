package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// acceptWorkflow lets someone who cannot see a table's folders have a worker accept what it finds there.
func acceptWorkflow(ctx workflow.Context, in protocol.AcceptInput) (protocol.AcceptResult, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.AcceptResult{}, err
	}
	return call[protocol.AcceptResult](ctx, bookkeeping, protocol.AcceptTable, in.Location, in)
}
