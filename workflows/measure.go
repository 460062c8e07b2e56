package workflows

import (
	"strings"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// This file is what runs log and measure.

func (v *visit) metrics(ctx workflow.Context) client.MetricsHandler {
	return workflow.GetMetricsHandler(ctx).WithTags(map[string]string{"table": v.table.Name})
}

// measureEnd records how a run of a job ended.
func (v *visit) measureEnd(ctx workflow.Context, paused bool) {
	m, now := v.metrics(ctx), float64(workflow.Now(ctx).Unix())
	m.Gauge("millrace_last_run_timestamp_seconds").Update(now)
	m.Gauge("millrace_paused").Update(float64(oneIf(paused)))
	if ctx.Err() == nil {
		m.Gauge("millrace_failing").Update(float64(oneIf(v.failure != nil)))
	}
	failed := m.Counter("millrace_failed_runs")
	if failed.Inc(0); v.failure != nil && ctx.Err() == nil {
		failed.Inc(1)
	} else if !paused && ctx.Err() == nil {
		m.Gauge("millrace_last_success_timestamp_seconds").Update(now)
	}
}

// reportRecords logs the records that did not simply become rows.
func (v *visit) reportRecords(ctx workflow.Context, records protocol.RecordTally) {
	if !records.Notable() {
		return
	}
	var rest protocol.Tally
	rest.AddRecords(records)
	fields := []any{"table", v.table.Name, "found", strings.Join(rest, ", ")}
	if bad := records.Example; bad != nil {
		fields = append(fields, "example", strings.TrimSpace(bad.Record+" "+bad.Error()))
	}
	workflow.GetLogger(ctx).Warn("records do not fit the schema", fields...)
}

// measureBacklog goes by the oldest file that the listing found pending, for as long as any is.
func (r *run) measureBacklog(ctx workflow.Context) {
	if !r.Listed && r.Result.Found.Pending == 0 {
		return
	}
	m, age := r.metrics(ctx), 0.0
	if r.Result.Pending() > 0 {
		age = max(workflow.Now(ctx).Sub(r.Result.Found.Oldest).Seconds(), 0)
	}
	m.Gauge("millrace_backlog_files").Update(float64(r.Result.Pending()))
	m.Gauge("millrace_backlog_age_seconds").Update(age)
	for _, name := range []string{"millrace_files", "millrace_rows", "millrace_read_bytes", "millrace_written_bytes", "millrace_dead_letters"} {
		m.Counter(name).Inc(0) // so that the first increase shows
	}
}

// report logs what someone who runs a worker wants to know. A run that had nothing to do logs nothing.
func (r *run) report(ctx workflow.Context) {
	log, table := workflow.GetLogger(ctx), r.job.Table.Name
	for _, f := range r.Result.DeadFiles {
		log.Warn("dead-lettered", "table", table, "file", string(f.Path), "cause", f.Cause, "copy", f.Copy)
	}
	for _, f := range r.Result.Unread {
		log.Warn("cannot read", "table", table, "file", string(f.Path), "cause", f.Cause)
	}
	for _, f := range r.Result.Unplaced.Named {
		log.Warn("cannot place", "table", table, "file", string(f.Path), "cause", f.Cause)
	}
	for _, f := range r.Result.Found.Reused.Named {
		log.Warn("a path is used again", "table", table, "file", string(f.Path), "cause", f.Cause)
	}
	r.reportTable(ctx)
	r.reportCensus(ctx)
	r.reportRecords(ctx, r.Result.Records)
	if r.Result.Files > 0 {
		log.Info(protocol.IngestLogMessage, "table", table, "files", r.Result.Files, "rows", r.Result.Rows, "pending", r.Result.Pending())
	}
}

// standing measures something that stays wrong until someone acts, and logs it for as long as it lasts.
func (v *visit) standing(ctx workflow.Context, metric string, count int, message, cause string) {
	v.metrics(ctx).Gauge(metric).Update(float64(count))
	if count > 0 {
		workflow.GetLogger(ctx).Warn(message, "table", v.table.Name, "cause", cause)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// reportTable is about a table that is gone, or has begun again.
func (v *visit) reportTable(ctx workflow.Context) {
	if v.controls.At.IsZero() {
		return // it could not be opened
	}
	v.standing(ctx, "millrace_table_missing", oneIf(v.missing), protocol.MissingLogMessage, protocol.MissingWords(v.table.Name, v.table.Location))
	began := v.controls.BeganAgain
	v.standing(ctx, "millrace_table_began_again", oneIf(!began.IsZero()), protocol.BeganAgainLogMessage, protocol.BeganAgainWords(v.table.Name, began))
}

// reportCensus is about the files that the listing found to need someone. That they are not in the recent folders tells nothing.
func (r *run) reportCensus(ctx workflow.Context) {
	found := r.Result.Found
	if !r.Listed {
		return
	}
	bad := found.MostlyBad
	bad.Join(r.Result.MostlyBad)
	r.standing(ctx, "millrace_mostly_bad_files", bad.Count, protocol.MostlyBadLogMessage, bad.First())
	if !found.RecentOnly || found.Future.Count > 0 {
		r.standing(ctx, "millrace_future_files", found.Future.Count, protocol.FutureLogMessage, found.Future.First())
	}
	if !found.RecentOnly || found.Changed > 0 {
		r.standing(ctx, "millrace_changed_files", found.Changed, protocol.ChangedLogMessage, found.ChangedExamples().First())
	}
	if found.RecentOnly {
		return
	}
	ignored := 0
	var reasons []string
	for _, i := range found.Ignored {
		ignored += i.Count
		reasons = append(reasons, i.String())
	}
	r.metrics(ctx).Gauge("millrace_ignored_files").Update(float64(ignored))
	if ignored > 0 {
		workflow.GetLogger(ctx).Info(protocol.IgnoredLogMessage, "table", r.table.Name, "cause", strings.Join(reasons, ", "))
	}
}
