// Package worker adds Millrace to a Temporal worker.
//
//	w := sdkworker.New(c, worker.TaskQueue("readings"), sdkworker.Options{Plugins: []sdkworker.Plugin{worker.Plugin()}})
//
// Each table has a task queue of its own, so a process runs one worker for each table that it serves.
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

// TaskQueue is the task queue of the table with a name.
func TaskQueue(table string) string { return protocol.TableID(table) }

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
	return nil
}

func (plugin) StartWorker(ctx context.Context, o sdkworker.PluginStartWorkerOptions,
	next func(context.Context, sdkworker.PluginStartWorkerOptions) error,
) error {
	workflows.Register(o.WorkerRegistry)
	activities.Register(o.WorkerRegistry)
	return next(ctx, o)
}
