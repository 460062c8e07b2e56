// Package starter is the client side of Millrace: it makes the schedules that start runs.
package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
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
			ID: protocol.IngestScheduleID(name), TaskQueue: protocol.TableID(name), Workflow: protocol.IngestWorkflow,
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
	handle, paused := c.ScheduleClient().GetHandle(ctx, options.ID), false
	err = handle.Update(ctx, client.ScheduleUpdateOptions{
		DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
			schedule := in.Description.Schedule
			schedule.Spec, schedule.Action = &options.Spec, options.Action
			schedule.Policy = &client.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow}
			paused = schedule.State != nil && schedule.State.Paused
			return &client.ScheduleUpdate{Schedule: &schedule}, nil
		},
	})
	if err != nil || paused || !options.TriggerImmediately {
		return err
	}
	return handle.Trigger(ctx, client.ScheduleTriggerOptions{Overlap: options.Overlap})
}
