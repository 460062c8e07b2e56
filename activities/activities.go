// Package activities adapts Millrace's work to Temporal: it heartbeats, and says which errors are worth a retry.
// The work itself is in the internal packages, which know nothing of Temporal.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/status"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// Registry is the part of a worker that takes activities.
type Registry interface {
	RegisterActivityWithOptions(a any, options activity.RegisterOptions)
}

// Register adds Millrace's activities. Most programs want the plugin in package worker instead.
// drain is how long a file or a merge may go on once the worker is told to stop.
func Register(r Registry, drain time.Duration) {
	for name, a := range map[string]any{
		protocol.OpenTable:   adapt(openTable),
		protocol.Commit:      adapt(commit),
		protocol.ListPending: adapt(listPending),
		protocol.ReadPending: adapt(readPending),
		protocol.ProcessFile: func(ctx context.Context, in protocol.ProcessInput) (protocol.ProcessResult, error) {
			return processFile(ctx, in, drain)
		},
		protocol.ProcessPack:      draining(processPack, drain),
		protocol.DeadLetter:       adapt(deadLetter),
		protocol.RemoveSource:     adapt(removeSource),
		protocol.PlanCompaction:   adapt(planCompaction),
		protocol.CompactPartition: draining(compactPartition, drain),
		protocol.PlanBatch:        adapt(planBatch),
		protocol.ReadSplit:        draining(readSplit, drain),
		protocol.CommitOffset:     adapt(commitOffset),
		protocol.Relay:            adapt(relay),
		protocol.Revive:           adapt(revive),
		protocol.TellListeners:    adapt(tellListeners),
		protocol.SurveyTable:      adapt(status.Survey),
		protocol.AcceptTable:      adapt(acceptTable),
		protocol.Sync:             adapt(syncTable),
		protocol.Publish:          adapt(publish),
	} {
		r.RegisterActivityWithOptions(a, activity.RegisterOptions{Name: name})
	}
}

func adapt[In, Result any](work func(context.Context, In) (Result, error)) func(context.Context, In) (Result, error) {
	return draining(work, stopGrace)
}

func draining[In, Result any](work func(context.Context, In) (Result, error), grace time.Duration) func(context.Context, In) (Result, error) {
	return func(ctx context.Context, in In) (Result, error) {
		ctx, stop := attend(ctx, grace, func() any { return nil })
		defer stop()
		result, err := work(ctx, in)
		return result, classify(ctx, err)
	}
}

// stopGrace is how long bookkeeping may go on once its worker is told to stop.
const stopGrace = 500 * time.Millisecond

// maxMessage keeps an error that quotes many names from filling a history.
const maxMessage = 4000

// classify is the one place that decides whether an error other than a file's own fault is retried.
func classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return app // the Table workflow's answer
	}
	message := fault.Clip(err.Error(), maxMessage)
	switch {
	case errors.Is(context.Cause(ctx), errWorkerStops):
		return temporal.NewApplicationErrorWithOptions(errWorkerStops.Error(), "", temporal.ApplicationErrorOptions{NextRetryDelay: time.Second})
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.IsSettings(err):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrSettings, nil)
	case errors.Is(err, errNameTaken):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrNameTaken, nil)
	case errors.Is(err, ingest.ErrUnreadable):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrUnreadable, nil)
	case errors.Is(err, receipts.ErrReplaced):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrBlocked, nil)
	default:
		return temporal.NewApplicationError(message, "")
	}
}

// stagingID names a staging folder of the calling run.
func stagingID(ctx context.Context) string {
	return stage.NewID(protocol.RunKey(activity.GetInfo(ctx).WorkflowExecution.ID))
}
