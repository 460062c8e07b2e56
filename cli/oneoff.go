package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/devserver"
	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/settings"
	"github.com/millrace-io/millrace/internal/store"
)

// orphanAfter is how long a one-off run must have had no worker to be given up. A live one polls every minute.
const orphanAfter = 3 * time.Minute

// outcome is how a one-off run ended. It has a result even if the run could not finish.
type outcome struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	protocol.IngestResult
	Pending int     `json:"pending"`
	Seconds float64 `json:"seconds"`
}

// runOnce runs a workflow to its end in this process. named says that the user chose the table's name.
func (a *app) runOnce(ctx context.Context, workflow string, in protocol.IngestInput, named bool) (_ *outcome, err error) {
	began := time.Now()
	if err := discover.CheckSource(ctx, store.Open(in.Job.Source.Root)); err != nil {
		return nil, err
	}
	limitMemory(in.Job.Memory)
	c, err := a.connect(ctx, devserver.Options{})
	if err != nil {
		return nil, err
	}
	defer func() {
		if closeErr := c.close(); closeErr != nil {
			a.log.Warn("Temporal did not stop cleanly", "error", closeErr)
		}
	}()
	result, err := c.execute(ctx, workflow, in)
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == protocol.ErrNameTaken && !named {
		in.Job.Table.Name = settings.OtherName(in.Job.Table.Location)
		result, err = c.execute(ctx, workflow, in)
	}
	if result, err = explain(result, err); result == nil {
		return nil, err
	}
	return &outcome{in.Job.Table.Name, in.Job.Table.Location, *result, result.Pending(), time.Since(began).Seconds()}, err
}

// explain takes a run's own words, and what it got done, out of Temporal's error.
func explain(result *protocol.IngestResult, err error) (*protocol.IngestResult, error) {
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		_ = cancelled.Details(&result) // none if it had not begun
		return result, errInterrupted
	}
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case !ok:
		return result, err
	case failure.Type() != protocol.ErrStopped:
		return nil, fault.Settingsf("%s", failure.Message())
	}
	_ = failure.Details(&result) // the message is what matters
	return result, errors.New(failure.Message())
}

// execute gives the run a task queue of its own. If this process is killed, no other will resume the run with
// flags that the user may since have changed.
func (c *connection) execute(ctx context.Context, workflow string, in protocol.IngestInput) (*protocol.IngestResult, error) {
	name := in.Job.Table.Name
	id := protocol.OneOffID(name, time.Now().UTC().Format("20060102-150405-")+strings.ToLower(rand.Text()[:8]))
	in.Format, in.Sweep = ledger.Format, c.endOrphans(ctx, name)
	if err := errors.Join(c.poll(protocol.TableID(name), id), ctx.Err()); err != nil {
		return nil, err
	}
	options := client.StartWorkflowOptions{ID: id, TaskQueue: id, StaticSummary: protocol.RunSummary(in.Job)}
	run, err := c.ExecuteWorkflow(c.alive, options, workflow, in)
	if err != nil {
		return nil, fmt.Errorf("start the run: %w", err)
	}
	defer context.AfterFunc(ctx, func() {
		note("stopping; Ctrl-C again ends the process at once, which is safe too")
		_ = c.CancelWorkflow(c.alive, id, "") // it may have just ended
	})()
	defer c.showProgress(id, in.Job.MaxFiles)()
	var result *protocol.IngestResult
	if err = run.Get(c.alive, &result); c.alive.Err() != nil {
		err = context.Cause(c.alive)
	}
	return result, err
}

// endOrphans terminates a table's one-off runs whose process is gone, and returns their keys. An orphan that is
// missed does nothing, since no worker polls its queue.
func (c *connection) endOrphans(ctx context.Context, name string) (keys []string) {
	open, _ := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: 100,
		Query: fmt.Sprintf("ExecutionStatus = 'Running' AND WorkflowId BETWEEN '%[1]s0' AND '%[1]sz'",
			protocol.OneOffID(name, "")),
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
	queue, err := c.DescribeTaskQueue(ctx, run.GetTaskQueue(), enumspb.TASK_QUEUE_TYPE_ACTIVITY)
	alive := err != nil || time.Since(began) < orphanAfter
	for _, poller := range queue.GetPollers() {
		alive = alive || time.Since(poller.GetLastAccessTime().AsTime()) < orphanAfter
	}
	return !alive
}
