package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// statusWorkflow lets someone who cannot see a table's folders have a worker look. It changes nothing.
func statusWorkflow(ctx workflow.Context, in protocol.StatusInput) (protocol.Survey, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.Survey{}, err
	}
	return call[protocol.Survey](ctx, bookkeeping, protocol.SurveyTable, in.Location, in)
}
