package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
)

// heartbeatInterval is also how soon an activity hears that it was cancelled.
const heartbeatInterval = time.Second

var errWorkerStops = errors.New("the worker is stopping")

// keepAlive heartbeats until stop returns, which says that the worker lives however long one step of the work takes.
//
// The context ends a grace after the worker is told to stop. The attempt then reports in time that it
// was cut short; left to the SDK it would fall silent, which looks like a crash.
func keepAlive(parent context.Context, grace time.Duration, details func() any) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	alive, quit := context.WithCancel(context.WithoutCancel(parent))
	var helpers sync.WaitGroup
	helpers.Go(func() {
		for sleep(alive, heartbeatInterval) {
			heartbeat(alive, details())
		}
	})
	helpers.Go(func() {
		select {
		case <-activity.GetWorkerStopChannel(parent):
			if sleep(alive, grace) {
				cancel(errWorkerStops)
			}
		case <-alive.Done():
		}
	})
	return ctx, sync.OnceFunc(func() {
		quit()
		helpers.Wait()
		cancel(nil)
	})
}

// sleep reports false if the context ends first.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// heartbeat tells Temporal that an attempt lives, and waits for the answer for as long as the heartbeat time-out.
//
// It does not go through the SDK, which uses one interval both to space heartbeats and as their deadline, and cancels an
// activity whose heartbeat is late. Frequent heartbeats would then turn each short stall of the connection into a new attempt.
func heartbeat(ctx context.Context, details any) {
	info := activity.GetInfo(ctx)
	payloads, _ := converter.GetDefaultDataConverter().ToPayloads(details) // they are only counts
	sending, cancel := context.WithTimeout(ctx, max(info.HeartbeatTimeout, heartbeatInterval))
	defer cancel()
	request := &workflowservice.RecordActivityTaskHeartbeatRequest{Namespace: info.Namespace, TaskToken: info.TaskToken, Details: payloads}
	answer, err := activity.GetClient(ctx).WorkflowService().RecordActivityTaskHeartbeat(sending, request)
	_, givenUp := errors.AsType[*serviceerror.NotFound](err)
	if givenUp || answer.GetCancelRequested() || answer.GetActivityPaused() || answer.GetActivityReset() {
		activity.RecordHeartbeat(ctx, details) // the SDK gets the same answer, and cancels the attempt with that cause
	}
}
