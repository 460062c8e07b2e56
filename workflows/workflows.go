// Package workflows holds Millrace's orchestration. It is deterministic and does no I/O.
//
// Table is the one committer of a table and keeps its ledger; Page keeps an archived part of that ledger; Ingest,
// Adopt, Stream and Compact are runs. Table and Page stay open for ever, so a change here must replay their histories: see
// docs/internals.md.
package workflows

import (
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Registry is the part of a worker, or of a replayer, that takes workflows.
type Registry interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}

// Register adds Millrace's workflows, which need the [Interceptor] too. Most programs want the plugin in package worker instead.
func Register(r Registry) {
	r.RegisterWorkflowWithOptions(tableWorkflow, workflow.RegisterOptions{Name: protocol.TableWorkflow})
	r.RegisterWorkflowWithOptions(pageWorkflow, workflow.RegisterOptions{Name: protocol.PageWorkflow})
	r.RegisterWorkflowWithOptions(ingestWorkflow, workflow.RegisterOptions{Name: protocol.IngestWorkflow})
	r.RegisterWorkflowWithOptions(adoptWorkflow, workflow.RegisterOptions{Name: protocol.AdoptWorkflow})
	r.RegisterWorkflowWithOptions(compactWorkflow, workflow.RegisterOptions{Name: protocol.CompactWorkflow})
	r.RegisterWorkflowWithOptions(streamWorkflow, workflow.RegisterOptions{Name: protocol.StreamWorkflow})
	r.RegisterWorkflowWithOptions(statusWorkflow, workflow.RegisterOptions{Name: protocol.StatusWorkflow})
	r.RegisterWorkflowWithOptions(acceptWorkflow, workflow.RegisterOptions{Name: protocol.AcceptWorkflow})
}

// heartbeatTimeout lets a connection stall for ten seconds, even if that begins just before a heartbeat is due.
const heartbeatTimeout = 12 * time.Second

// forTable is for the Table workflow's own steps. They are short and safe to repeat, and after a crash every run waits for
// their time-out.
var forTable = workflow.ActivityOptions{
	StartToCloseTimeout: 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout / 2,
	RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: 5},
}

// brief is for steps of bookkeeping. It gives up after some seconds, so that an outage ends a run with its cause
// instead of hiding behind retries; the next run tries again.
var brief = workflow.ActivityOptions{
	StartToCloseTimeout: 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumAttempts: 5},
}

// patient is for asking the Table workflow, which may be out of reach for a while but reports its own failures.
var patient = workflow.ActivityOptions{
	StartToCloseTimeout: 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	RetryPolicy: &temporal.RetryPolicy{
		InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second, MaximumAttempts: 12,
	},
}

// perFile is for ProcessFile, which counts its own attempts, by whose fault they were. A worker that dies is not
// retried here but by the run, with no other file beside it.
var perFile = workflow.ActivityOptions{
	StartToCloseTimeout: 7 * 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	WaitForCancellation: true,
	RetryPolicy: &temporal.RetryPolicy{
		InitialInterval: 500 * time.Millisecond, MaximumInterval: 10 * time.Second,
		NonRetryableErrorTypes: []string{"TemporalTimeout:Heartbeat"},
	},
}

// perMerge is for CompactPartition and ReadSplit. What they cannot read they report, so any failure is of the surroundings.
var perMerge = workflow.ActivityOptions{
	StartToCloseTimeout: 7 * 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	WaitForCancellation: true,
	RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumAttempts: 4},
}

// perPack gets past one restart of a worker. After that, a pack's files are taken one by one.
var perPack = workflow.ActivityOptions{
	StartToCloseTimeout: 7 * 24 * time.Hour,
	HeartbeatTimeout:    heartbeatTimeout,
	WaitForCancellation: true,
	RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 500 * time.Millisecond, MaximumAttempts: 2},
}

// call runs an activity. label is what the Web UI shows beside it.
func call[Result any](ctx workflow.Context, options workflow.ActivityOptions, name, label string, in any) (Result, error) {
	var result Result
	options.Summary = protocol.Label(label)
	// Temporal would hand each activity to the worker that runs the workflow, and leave the others idle.
	options.DisableEagerExecution = options.WaitForCancellation && workflow.GetInfo(ctx).TaskQueueName != workflow.GetInfo(ctx).WorkflowExecution.ID
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, in).Get(ctx, &result)
	return result, err
}

// commitIDs names a workflow's commits that have no staging folder to be named after.
type commitIDs int

func (n *commitIDs) next(ctx workflow.Context) string {
	*n++
	return fmt.Sprintf("%s-%d", workflow.GetInfo(ctx).WorkflowExecution.RunID, *n)
}

// changed reports whether a workflow goes by a change of this code. It does not while it replays a history from before that.
func changed(ctx workflow.Context, change string) bool {
	return workflow.GetVersion(ctx, change, workflow.DefaultVersion, 1) == 1
}

// uncancelled is for what must finish even though the workflow was cancelled.
func uncancelled(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// await blocks until a condition holds, through a cancellation too.
func await(ctx workflow.Context, condition func() bool) {
	_ = workflow.Await(uncancelled(ctx), condition) // fails only when cancelled
}

// historyFull reports whether it is time to continue as new, with room left for the work in flight.
func historyFull(ctx workflow.Context, events int) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || info.GetCurrentHistoryLength() > events || info.GetCurrentHistorySize() > 2<<20
}

func checkFormat(format int) error {
	if err := ledger.CheckFormat("the workflow's input", format); err != nil {
		return temporal.NewNonRetryableApplicationError(err.Error(), protocol.ErrSettings, nil)
	}
	return nil
}

// typeOf returns the type of the application error in err, if there is one.
func typeOf(err error) string {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return app.Type()
	}
	return ""
}

// messageOf returns an activity's own words, without what Temporal wraps them in.
func messageOf(err error) string {
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return fault.Explain(app.Message())
	}
	if _, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		return "a worker died, froze or lost its connection to Temporal at each attempt"
	}
	return fault.Explain(err.Error())
}

func pageWorkflow(ctx workflow.Context, in protocol.PageInput) error {
	if err := checkFormat(in.Format); err != nil {
		return err
	}
	if err := workflow.SetQueryHandler(ctx, protocol.PageQuery, func() ([]byte, error) { return in.Page, nil }); err != nil {
		return err
	}
	return workflow.Await(ctx, func() bool { return false }) // retention would delete a closed workflow
}
