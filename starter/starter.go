// Package starter is the client side of Millrace: it sets schedules, starts runs and sends signals. The work is done by
// workers that have the plugin of package worker.
package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

// Result is what a run did.
type Result struct {
	Summary string
	Files   int   // consumed, or merged
	Rows    int64 // consumed
	Failed  int   // files that were dead-lettered, or could not be merged
	Paused  bool  // it stopped early, or did nothing, because the table is paused
}

// Ingest starts one ingest of a table, and waits for it. The run goes on if ctx ends first.
func Ingest(ctx context.Context, c client.Client, table pipeline.Table) (Result, error) {
	if table.Ingest == nil {
		return Result{}, errors.New("the table has no Ingest")
	}
	job, err := settings.Job(ctx, table)
	if err != nil {
		return Result{}, err
	}
	var r protocol.IngestResult
	options := client.StartWorkflowOptions{TaskQueue: protocol.IngestScheduleID(job.Table.Name), StaticSummary: protocol.RunSummary(job)}
	err = run(ctx, c, job.Table, options, protocol.IngestWorkflow, protocol.IngestInput{Format: ledger.Format, Job: job}, &r)
	return Result{r.Summary, r.Files, r.Rows, r.Dead, r.Paused}, err
}

// Stream does the same for one run of a table's stream, which takes all its backlog.
func Stream(ctx context.Context, c client.Client, table pipeline.Table) (Result, error) {
	if table.Stream == nil {
		return Result{}, errors.New("the table has no Stream")
	}
	job, err := settings.StreamJob(ctx, table)
	if err != nil {
		return Result{}, err
	}
	var r protocol.StreamResult
	options := client.StartWorkflowOptions{TaskQueue: protocol.IngestScheduleID(job.Table.Name), StaticSummary: protocol.StreamSummary(job)}
	err = run(ctx, c, job.Table, options, protocol.StreamWorkflow, protocol.StreamInput{Format: ledger.Format, Job: job}, &r)
	return Result{Summary: r.Summary, Rows: r.Rows, Paused: r.Paused}, err
}

// Compact does the same for one compaction.
func Compact(ctx context.Context, c client.Client, table pipeline.Table) (Result, error) {
	table.Compact = cmp.Or(table.Compact, &pipeline.Compact{})
	job, err := settings.CompactJob(ctx, table)
	if err != nil {
		return Result{}, err
	}
	var r protocol.CompactResult
	options := client.StartWorkflowOptions{TaskQueue: protocol.CompactScheduleID(job.Table.Name), StaticSummary: protocol.CompactSummary(job)}
	err = run(ctx, c, job.Table, options, protocol.CompactWorkflow, protocol.CompactInput{Format: ledger.Format, Job: job}, &r)
	return Result{r.Summary, r.FilesMerged(), 0, r.Left.Count, r.Paused}, err
}

func run(ctx context.Context, c client.Client, table protocol.Table, options client.StartWorkflowOptions, workflow string, in, result any) error {
	options.ID = protocol.NewID(table.Name, "started")
	started, err := c.ExecuteWorkflow(ctx, options, workflow, in)
	if err == nil {
		err = started.Get(ctx, result)
	}
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failure.Details(result) // what it got done, if anything
	}
	return err
}

// Pause starts no new file or merge in a table. only is "ingest" or "compact", or empty for both.
//
// Like the other signals, it fails if the table's workflow is not running: [Apply] and any run start that.
func Pause(ctx context.Context, c client.Client, table, only string) error {
	return signal(ctx, c, table, ledger.Pause, only)
}

// Resume ends a pause.
func Resume(ctx context.Context, c client.Client, table, only string) error {
	return signal(ctx, c, table, ledger.Resume, only)
}

// Skip passes files over. Each is a path under the source, a URL or a glob.
func Skip(ctx context.Context, c client.Client, table string, files ...string) error {
	return signal(ctx, c, table, ledger.Skip, paths(files))
}

// Retry makes dead-lettered and skipped files pending again.
func Retry(ctx context.Context, c client.Client, table string, files ...string) error {
	return signal(ctx, c, table, ledger.Retry, paths(files))
}

func paths(files []string) (all []ledger.Path) {
	for _, f := range files {
		all = append(all, ledger.Path(f))
	}
	return all
}

// signal refuses what the table would, before it is in any history.
func signal(ctx context.Context, c client.Client, table, name string, input any) error {
	spelt, _ := json.Marshal(input) // text always can be
	_, err := protocol.Signal{Name: name, Input: spelt}.Order(nil)
	if err != nil {
		return fault.Settingsf("%s: %v", name, err)
	}
	if err := c.SignalWorkflow(ctx, protocol.TableID(table), "", name, input); err != nil {
		return fmt.Errorf("signal the workflow %s: %w", protocol.TableID(table), err)
	}
	return nil
}
