package settings

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

// Timing is when a job runs: at an interval, or else by a cron expression in a time zone.
type Timing struct {
	Every time.Duration
	Cron  string
	Zone  string
}

// Scheduled is a job with its timing.
type Scheduled struct {
	Timing
	Table    protocol.Table
	ID       string // of the schedule
	Queue    string // of its runs
	Workflow string
	Input    any
	Summary  string // for the Web UI
	Does     string // for the terminal
	Memory   int64
	Jobs     protocol.Registration
}

// Schedules checks all tables of a settings file, each alone and against the others.
func Schedules(ctx context.Context, tables []pipeline.Table) ([]Scheduled, error) {
	if len(tables) == 0 {
		return nil, fault.Settingsf("the settings list no tables")
	}
	var all []Scheduled
	for i, t := range tables {
		table, err := Table(ctx, t)
		for _, other := range all {
			err = cmp.Or(err, overlap(table, other.Table))
		}
		if t.Ingest == nil && t.Stream == nil && t.Compact == nil {
			err = cmp.Or(err, fmt.Errorf("there is no ingest, stream or compact, so nothing to do"))
		}
		add := func(s Scheduled, cause error) { all, err = append(all, s), cmp.Or(err, cause) }
		if t.Ingest != nil {
			add(scheduleIngest(ctx, t))
		}
		if t.Stream != nil {
			add(scheduleStream(ctx, t))
		}
		if t.Compact != nil {
			add(scheduleCompact(ctx, t))
		}
		if err != nil {
			return nil, fault.Settingsf("table %s: %v", cmp.Or(t.Name, table.Name, fmt.Sprint(i+1)), err)
		}
	}
	return all, nil
}

func overlap(a, b protocol.Table) error {
	switch {
	case a.Name == b.Name:
		return fmt.Errorf("two tables have this name: give each its own")
	case location.Overlap(a.Location, b.Location):
		return fmt.Errorf("its location overlaps that of table %s", b.Name)
	}
	return nil
}

func scheduleIngest(ctx context.Context, t pipeline.Table) (Scheduled, error) {
	job, err := Job(ctx, t)
	every := t.Ingest.Every
	if t.Ingest.Cron == "" {
		every = cmp.Or(every, pipeline.DefaultEvery)
	}
	when, timingErr := timing(every, t.Ingest.Cron, t.Timezone)
	return Scheduled{
		Timing: when, Table: job.Table, ID: protocol.IngestScheduleID(job.Table.Name), Queue: protocol.IngestScheduleID(job.Table.Name), Memory: job.Memory,
		Workflow: protocol.IngestWorkflow, Input: protocol.IngestInput{Format: ledger.Format, Job: job},
		Jobs:    protocol.Registration{Location: job.Table.Location, Ingest: job.ForStatus()},
		Summary: protocol.RunSummary(job), Does: job.Source.Root + " into " + job.Table.Location,
	}, cmp.Or(err, timingErr)
}

func scheduleStream(ctx context.Context, t pipeline.Table) (Scheduled, error) {
	job, err := StreamJob(ctx, t)
	every := t.Stream.Every
	if t.Stream.Cron == "" {
		every = cmp.Or(every, pipeline.DefaultStreamEvery)
	}
	when, timingErr := timing(every, t.Stream.Cron, t.Timezone)
	return Scheduled{
		Timing: when, Table: job.Table, ID: protocol.StreamScheduleID(job.Table.Name), Queue: protocol.IngestScheduleID(job.Table.Name),
		Workflow: protocol.StreamWorkflow, Input: protocol.StreamInput{Format: ledger.Format, Job: job}, Memory: job.Memory,
		Jobs:    protocol.Registration{Location: job.Table.Location},
		Summary: protocol.StreamSummary(job), Does: "streams " + job.Name + " into " + job.Table.Location,
	}, cmp.Or(err, timingErr)
}

func scheduleCompact(ctx context.Context, t pipeline.Table) (Scheduled, error) {
	job, err := CompactJob(ctx, t)
	expression := t.Compact.Cron
	if t.Compact.Every == 0 {
		expression = cmp.Or(expression, pipeline.DefaultCompactCron)
	}
	when, timingErr := timing(t.Compact.Every, expression, t.Timezone)
	return Scheduled{
		Timing: when, Table: job.Table, ID: protocol.CompactScheduleID(job.Table.Name), Queue: protocol.CompactScheduleID(job.Table.Name), Memory: job.Memory,
		Workflow: protocol.CompactWorkflow, Input: protocol.CompactInput{Format: ledger.Format, Job: job},
		Jobs:    protocol.Registration{Location: job.Table.Location, Compact: &job},
		Summary: protocol.CompactSummary(job), Does: "compacts " + job.Table.Location,
	}, cmp.Or(err, timingErr)
}

func timing(every pipeline.Duration, expression, zone string) (s Timing, err error) {
	if expression == "" {
		if s.Every = time.Duration(every); s.Every < time.Second || s.Every%time.Second != 0 {
			return s, fmt.Errorf("every must be a whole number of seconds, at least 1s")
		}
		return s, nil
	}
	if every != 0 {
		return s, fmt.Errorf("give every or cron, not both")
	}
	s.Cron, s.Zone = strings.TrimSpace(expression), cmp.Or(zone, "UTC")
	if prefix, rest, _ := strings.Cut(s.Cron, " "); strings.HasPrefix(prefix, "CRON_TZ=") || strings.HasPrefix(prefix, "TZ=") {
		_, s.Zone, _ = strings.Cut(prefix, "=")
		s.Cron = strings.TrimSpace(rest)
	}
	if _, err := partition.LoadZone(s.Zone); err != nil {
		return s, err
	}
	// Cron allows 7 for Sunday, and so does Temporal; the library that checks the expression does not.
	fields := strings.Fields(s.Cron)
	if len(fields) == 5 {
		fields[4] = strings.ReplaceAll(fields[4], "7", "6")
	}
	if _, err := cron.ParseStandard(strings.Join(fields, " ")); err != nil {
		return s, fmt.Errorf(`cron %q is not an expression such as "*/5 * * * *": %w`, expression, err)
	}
	return s, nil
}
