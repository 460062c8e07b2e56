// Package activities adapts Millrace's work to Temporal: it heartbeats, and says which errors are worth a retry.
// The work itself is in the internal packages, which know nothing of Temporal.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/stage"
)

// Registry is the part of a worker that takes activities.
type Registry interface {
	RegisterActivityWithOptions(a any, options activity.RegisterOptions)
}

// Register adds Millrace's activities. Most programs want the plugin in package worker instead.
func Register(r Registry) {
	for name, a := range map[string]any{
		protocol.OpenTable:    adapt(openTable),
		protocol.Commit:       adapt(commit),
		protocol.ListPending:  adapt(listPending),
		protocol.ReadPending:  adapt(readPending),
		protocol.ProcessFile:  processFile,
		protocol.DeadLetter:   adapt(deadLetter),
		protocol.RemoveSource: adapt(removeSource),
		protocol.Sync:         adapt(syncTable),
		protocol.Publish:      adapt(publish),
	} {
		r.RegisterActivityWithOptions(a, activity.RegisterOptions{Name: name})
	}
}

func adapt[In, Result any](work func(context.Context, In) (Result, error)) func(context.Context, In) (Result, error) {
	return func(ctx context.Context, in In) (Result, error) {
		defer heartbeat(ctx, func() any { return nil })()
		result, err := work(ctx, in)
		return result, classify(ctx, err)
	}
}

// heartbeat beats until stop returns. It says that the worker lives, however long one step of the work takes.
func heartbeat(ctx context.Context, details func() any) (stop func()) {
	ticker, quit, done := time.NewTicker(time.Second), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-ticker.C:
				activity.RecordHeartbeat(ctx, details())
			case <-quit:
				return
			}
		}
	}()
	return func() {
		ticker.Stop()
		close(quit)
		<-done
	}
}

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
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.IsSettings(err):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrSettings, nil)
	case errors.Is(err, errNameTaken):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrNameTaken, nil)
	case errors.Is(err, ingest.ErrUnreadable):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrUnreadable, nil)
	case errors.Is(err, ingest.ErrReplaced):
		return temporal.NewNonRetryableApplicationError(message, protocol.ErrBlocked, nil)
	default:
		return temporal.NewApplicationError(message, "")
	}
}

// stagingID names a staging folder of the calling run.
func stagingID(ctx context.Context) string {
	return stage.NewID(protocol.RunKey(activity.GetInfo(ctx).WorkflowExecution.ID))
}
