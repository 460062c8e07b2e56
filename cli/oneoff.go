package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/devserver"
	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
)

// orphanAfter is how long a one-off run must have had no worker to be given up. A live one polls every minute.
const orphanAfter = 3 * time.Minute

// oneOff is a run that one command starts and sees to its end.
type oneOff struct {
	workflow string
	table    *protocol.Table // its name changes if it is taken and the user did not choose it
	named    bool
	memory   int64
	input    func(sweep []string) (input any, summary string)
	gauge    gauge
}

// runOnce runs a workflow to its end in this process. It has a result even if the run could not finish.
func runOnce[Result any](ctx context.Context, a *app, run oneOff) (*Result, error) {
	limitMemory(run.memory)
	c, err := a.connect(ctx, devserver.Options{})
	if err != nil {
		return nil, err
	}
	defer a.disconnect(c)
	var result *Result
	err = c.execute(ctx, run, &result)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == protocol.ErrNameTaken && !run.named {
		run.table.Name = settings.OtherName(run.table.Location)
		err = c.execute(ctx, run, &result)
	}
	err = explain(&result, err)
	return result, err
}

// explain takes a run's own words, and what it got done, out of Temporal's error.
func explain(result any, err error) error {
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		_ = cancelled.Details(result) // none if it had not begun
		return errInterrupted
	}
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case !ok:
		return err
	case failure.Type() != protocol.ErrStopped:
		return fault.Settingsf("%s", failure.Message())
	}
	_ = failure.Details(result) // the message is what matters
	return errors.New(failure.Message())
}

// execute gives the run a task queue of its own. If this process is killed, no other will resume the run with
// flags that the user may since have changed.
func (c *connection) execute(ctx context.Context, run oneOff, result any) error {
	name := run.table.Name
	id := protocol.NewID(name, protocol.OneOff)
	input, summary := run.input(c.endOrphans(ctx, name))
	if err := errors.Join(c.poll(protocol.TableID(name), id), ctx.Err()); err != nil {
		return err
	}
	started, err := c.ExecuteWorkflow(c.alive, client.StartWorkflowOptions{ID: id, TaskQueue: id, StaticSummary: summary}, run.workflow, input)
	if err != nil {
		return fmt.Errorf("start the run: %w", err)
	}
	defer context.AfterFunc(ctx, func() {
		note("stopping; Ctrl-C again ends the process at once, which is safe too")
		_ = c.CancelWorkflow(c.alive, id, "") // it may have just ended
	})()
	defer c.showProgress(id, run.gauge)()
	if err = started.Get(c.alive, result); c.alive.Err() != nil {
		err = context.Cause(c.alive)
	}
	return err
}

// endOrphans terminates a table's one-off runs whose process is gone, and returns their keys. An orphan that is
// missed does nothing, since no worker polls its queue.
func (c *connection) endOrphans(ctx context.Context, name string) (keys []string) {
	open, _ := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: 100,
		Query: fmt.Sprintf("ExecutionStatus = 'Running' AND WorkflowId BETWEEN '%[1]s0' AND '%[1]sz'",
			protocol.OneOffID(name)),
	})
	for _, run := range open.GetExecutions() {
		id := run.GetExecution().GetWorkflowId()
		if protocol.IsOneOff(name, id) && c.orphaned(ctx, run) &&
			c.TerminateWorkflow(ctx, id, "", "the process that started this run is gone") == nil {
			keys = append(keys, protocol.RunKey(id))
		}
	}
	return keys
}

func (c *connection) orphaned(ctx context.Context, run *workflowpb.WorkflowExecutionInfo) bool {
	began := run.GetStartTime().AsTime()
	if c.server != nil && began.Before(c.server.Started) {
		return true
	}
	pollers, err := tableclient.Pollers(ctx, c.Client, run.GetTaskQueue(), orphanAfter)
	return err == nil && pollers == nil && time.Since(began) >= orphanAfter
}
