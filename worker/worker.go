// Package worker adds Millrace to a Temporal worker.
//
//	for _, queue := range worker.TaskQueues("readings") {
//		w := sdkworker.New(c, queue, sdkworker.Options{Plugins: []sdkworker.Plugin{worker.Plugin()}})
//		…
//	}
package worker

import (
	"cmp"
	"context"
	"time"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/millrace-io/millrace/activities"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/workflows"
)

// TaskQueues lists the task queues to poll for the table with a name.
func TaskQueues(table string) []string {
	return []string{protocol.TableID(table), protocol.IngestScheduleID(table), protocol.CompactScheduleID(table)}
}

// Plugin registers Millrace's workflows and activities, all of whose names start with "millrace.".
func Plugin() sdkworker.Plugin { return plugin{} }

type plugin struct{ sdkworker.PluginBase }

func (plugin) Name() string { return "millrace" }

// ConfigureWorker fills in only what the program left unset.
func (plugin) ConfigureWorker(_ context.Context, o sdkworker.PluginConfigureWorkerOptions) error {
	options := o.WorkerOptions
	// Heartbeats carry cancellation and progress, and a late one looks like a dead worker.
	options.MaxHeartbeatThrottleInterval = cmp.Or(options.MaxHeartbeatThrottleInterval, 900*time.Millisecond)
	// Reading files keeps every core busy, so a workflow task can stand still for longer than the default second.
	options.DeadlockDetectionTimeout = cmp.Or(options.DeadlockDetectionTimeout, 8*time.Second)
	// An attempt needs a moment to report that it was cut short.
	options.WorkerStopTimeout = cmp.Or(options.WorkerStopTimeout, 10*time.Second)
	return nil
}

func (plugin) StartWorker(ctx context.Context, o sdkworker.PluginStartWorkerOptions,
	next func(context.Context, sdkworker.PluginStartWorkerOptions) error,
) error {
	workflows.Register(o.WorkerRegistry)
	activities.Register(o.WorkerRegistry)
	return next(ctx, o)
}
