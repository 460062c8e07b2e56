package settings

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/pipeline"
)

// Scheduled is a job, and when it runs: at an interval, or else by a cron expression in a time zone.
type Scheduled struct {
	Job   protocol.Job
	Every time.Duration
	Cron  string
	Zone  string
}

// Schedules checks all tables of a settings file, each alone and against the others.
func Schedules(ctx context.Context, tables []pipeline.Table) ([]Scheduled, error) {
	if len(tables) == 0 {
		return nil, fault.Settingsf("the settings list no tables")
	}
	var all []Scheduled
	for i, t := range tables {
		s, err := schedule(ctx, t)
		for _, other := range all {
			err = cmp.Or(err, overlap(s.Job.Table, other.Job.Table))
		}
		if err != nil {
			return nil, fault.Settingsf("table %s: %v", cmp.Or(t.Name, s.Job.Table.Name, fmt.Sprint(i+1)), err)
		}
		all = append(all, s)
	}
	return all, nil
}

func overlap(a, b protocol.Table) error {
	switch {
	case a.Name == b.Name:
		return fmt.Errorf("two tables have this name: give each its own")
	case store.Overlap(a.Location, b.Location):
		return fmt.Errorf("its location overlaps that of table %s", b.Name)
	}
	return nil
}

func schedule(ctx context.Context, t pipeline.Table) (s Scheduled, err error) {
	if s.Job, err = Job(ctx, t); err != nil {
		return s, err
	}
	in := t.Ingest
	if in.Cron == "" {
		if s.Every = time.Duration(cmp.Or(in.Every, pipeline.DefaultEvery)); s.Every < time.Second || s.Every%time.Second != 0 {
			return s, fmt.Errorf("every must be a whole number of seconds, at least 1s")
		}
		return s, nil
	}
	if in.Every != 0 {
		return s, fmt.Errorf("give every or cron, not both")
	}
	s.Cron, s.Zone = strings.TrimSpace(in.Cron), cmp.Or(t.Timezone, "UTC")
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
		return s, fmt.Errorf(`cron %q is not an expression such as "*/5 * * * *": %w`, in.Cron, err)
	}
	return s, nil
}
