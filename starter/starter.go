// Package starter is the client side of Millrace: it makes the schedules that start runs.
package starter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/settings"
	"github.com/millrace-io/millrace/pipeline"
)

// cronCatchUp is how late a cron run may still start, after Temporal was down at its time.
const cronCatchUp = 24 * time.Hour

// Schedule creates or updates the schedules of each table, after checking them all, and deletes that of an ingest or a
// compaction which a table no longer has. A run that is due while the last one is still going is skipped. A schedule
// with an interval also runs at once, unless an operator has paused it.
func Schedule(ctx context.Context, c client.Client, tables []pipeline.Table) error {
	all, err := settings.Schedules(ctx, tables)
	if err != nil {
		return err
	}
	for _, s := range all {
		err := upsert(ctx, c, s)
		for _, id := range []string{protocol.IngestScheduleID(s.Table.Name), protocol.CompactScheduleID(s.Table.Name)} {
			if err == nil && !slices.ContainsFunc(all, func(s settings.Scheduled) bool { return s.ID == id }) {
				err = remove(ctx, c, id)
			}
		}
		if err != nil {
			return fmt.Errorf("set the schedules of %s: %w", s.Table.Name, err)
		}
	}
	return nil
}

func remove(ctx context.Context, c client.Client, id string) error {
	handle := c.ScheduleClient().GetHandle(ctx, id)
	schedule, err := handle.Describe(ctx)
	if _, absent := errors.AsType[*serviceerror.NotFound](err); absent {
		return nil
	}
	if err == nil {
		err = handle.Delete(ctx)
	}
	if err == nil {
		cancel(ctx, c, schedule.Info.RunningWorkflows)
	}
	return err
}

func cancel(ctx context.Context, c client.Client, runs []client.ScheduleWorkflowExecution) {
	for _, run := range runs {
		_ = c.CancelWorkflow(ctx, run.WorkflowID, "") // it may have ended by now
	}
}

func upsert(ctx context.Context, c client.Client, s settings.Scheduled) error {
	options := client.ScheduleOptions{
		ID:            s.ID,
		Spec:          client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: s.Zone},
		Overlap:       enumspb.SCHEDULE_OVERLAP_POLICY_SKIP,
		CatchupWindow: cronCatchUp,
		Action: &client.ScheduleWorkflowAction{
			ID: s.ID, TaskQueue: s.ID, Workflow: s.Workflow, Args: []any{s.Input}, StaticSummary: s.Summary,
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
	return update(ctx, c, options, s.Input)
}

// update also cancels a run that is going on with other settings, which could otherwise work through a whole backlog.
func update(ctx context.Context, c client.Client, options client.ScheduleOptions, input any) error {
	handle, paused := c.ScheduleClient().GetHandle(ctx, options.ID), false
	var outdated []client.ScheduleWorkflowExecution
	err := handle.Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := in.Description.Schedule
			if !runs(schedule.Action, input) {
				outdated = in.Description.Info.RunningWorkflows
			}
			schedule.Spec, schedule.Action = &options.Spec, options.Action
			schedule.Policy = &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow}
			paused = schedule.State != nil && schedule.State.Paused
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
	if err == nil {
		cancel(ctx, c, outdated)
	}
	if err != nil || paused || !options.TriggerImmediately {
		return err
	}
	return handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: options.Overlap})
}

// runs reports whether a stored action has an input.
func runs(action client.ScheduleAction, input any) bool {
	start, ok := action.(*client.ScheduleWorkflowAction)
	if !ok || len(start.Args) != 1 {
		return false
	}
	stored, _ := start.Args[0].(*commonpb.Payload)
	wanted, err := converter.GetDefaultDataConverter().ToPayload(input)
	return err == nil && bytes.Equal(stored.GetData(), wanted.GetData())
}
