// Package starter is the client side of Millrace: it makes the schedules that start runs.
package starter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/settings"
	"github.com/millrace-io/millrace/pipeline"
)

// cronCatchUp is how late a cron run may still start, after Temporal was down at its time.
const cronCatchUp = 24 * time.Hour

// Schedule creates or updates the ingest schedule of each table, after checking them all. A run that is due while the
// last one is still going is skipped. A schedule with an interval also runs at once, unless an operator has paused it.
func Schedule(ctx context.Context, c client.Client, tables []pipeline.Table) error {
	all, err := settings.Schedules(ctx, tables)
	if err != nil {
		return err
	}
	for _, s := range all {
		if err := upsert(ctx, c, s); err != nil {
			return fmt.Errorf("schedule the ingest of %s: %w", s.Job.Table.Name, err)
		}
	}
	return nil
}

func upsert(ctx context.Context, c client.Client, s settings.Scheduled) error {
	name := s.Job.Table.Name
	options := client.ScheduleOptions{
		ID:            protocol.IngestScheduleID(name),
		Spec:          client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: s.Zone},
		Overlap:       enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: cronCatchUp,
		Action: &client.ScheduleWorkflowAction{
			ID: protocol.IngestScheduleID(name), TaskQueue: protocol.IngestScheduleID(name), Workflow: protocol.IngestWorkflow,
			Args:          []any{protocol.IngestInput{Format: ledger.Format, Job: s.Job}},
			StaticSummary: protocol.RunSummary(s.Job),
		},
	}
	if s.Every > 0 {
		options.Spec = client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: s.Every}}}
		options.CatchupWindow, options.TriggerImmediately = 10*time.Second, true // the least that Temporal allows
	}
	_, err := c.ScheduleClient().Create(ctx, options)
	if !errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
		return err
	}
	return update(ctx, c, options, s.Job)
}

// update also cancels a run that is going on with other settings, which could otherwise work through a whole backlog.
func update(ctx context.Context, c client.Client, options client.ScheduleOptions, job protocol.Job) error {
	handle, paused := c.ScheduleClient().GetHandle(ctx, options.ID), false
	var outdated []client.ScheduleWorkflowExecution
	err := handle.Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := in.Description.Schedule
			if !runs(schedule.Action, job) {
				outdated = in.Description.Info.RunningWorkflows
			}
			schedule.Spec, schedule.Action = &options.Spec, options.Action
			schedule.Policy = &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow}
			paused = schedule.State != nil && schedule.State.Paused
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
	for i := 0; err == nil && i < len(outdated); i++ {
		_ = c.CancelWorkflow(ctx, outdated[i].WorkflowID, "") // it may have ended by now
	}
	if err != nil || paused || !options.TriggerImmediately {
		return err
	}
	return handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: options.Overlap})
}

// runs reports whether a stored action starts a job.
func runs(action client.ScheduleAction, job protocol.Job) bool {
	start, ok := action.(*client.ScheduleWorkflowAction)
	if !ok || len(start.Args) != 1 {
		return false
	}
	stored, _ := start.Args[0].(*commonpb.Payload)
	wanted, err := converter.GetDefaultDataConverter().ToPayload(protocol.IngestInput{Format: ledger.Format, Job: job})
	return err == nil && bytes.Equal(stored.GetData(), wanted.GetData())
}
