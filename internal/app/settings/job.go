// Package settings checks what the user asked for, and turns it into the job and the schedule that Temporal is given.
// Every error is a [fault.Settings].
package settings

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

const (
	maxConcurrency = 32
	minFileSize    = 1 << 10
	minShare       = 16 << 20 // of memory, for each file being read

	// Each file uses every core, so by default only a few are read at once: enough to fill the waits for the disk.
	usualConcurrency = 4
	usualShare       = 128 << 20
)

// Job checks a table's ingest settings and fills in the defaults.
func Job(ctx context.Context, t pipeline.Table) (protocol.Job, error) {
	job, err := newJob(ctx, t)
	if err != nil {
		return job, fault.Settingsf("%v", err)
	}
	return job, nil
}

// AdoptJob is [Job] for files that are not read, and so need no schema.
func AdoptJob(ctx context.Context, t pipeline.Table) (protocol.Job, error) {
	in := *t.Ingest
	isJSON := slices.Contains(jsonFormats, strings.ToLower(in.Format))
	if t.Ingest = &in; isJSON {
		in.Format = ""
	}
	job, err := Job(ctx, t)
	if isJSON {
		job.Records = &protocol.Records{}
	}
	return job, err
}

var jsonFormats = []string{"jsonl", "json", "ndjson"}

func newJob(ctx context.Context, t pipeline.Table) (protocol.Job, error) {
	in := t.Ingest
	job := protocol.Job{
		Source:      ledger.Source{ID: cmp.Or(in.SourceID, "default")},
		SourceMoved: in.SourceMoved, Timezone: t.Timezone, Include: in.Include, Exclude: in.Exclude,
		MinAge: time.Duration(*cmp.Or(in.MinAge, new(pipeline.DefaultMinAge))), ByPath: in.Order == "path", MaxFiles: in.MaxFiles,
		MaxAttempts: cmp.Or(in.MaxAttempts, pipeline.DefaultMaxAttempts), StopAfter: cmp.Or(in.StopAfter, pipeline.DefaultStopAfter),
		FileSize: int64(cmp.Or(in.FileSize, pipeline.DefaultFileSize)), Memory: int64(cmp.Or(in.Memory, pipeline.DefaultMemory)),
		DeadLetterMove: in.DeadLetterMove, Pack: in.Pack, Widen: in.Widen, SourceColumn: in.SourceColumn,
		Transforms: in.Transform, Handler: in.Handler, Listeners: t.OnCommit, Limits: fileLimitsOf(*in),
	}
	job.Concurrency = cmp.Or(in.Concurrency, int(min(max(job.Memory/usualShare, 1), usualConcurrency)))
	spec, err := partition.Parse(t.PartitionBy, t.Timezone)
	if err != nil {
		return job, err
	}
	job.PartitionBy = spec.Strings()
	if err := cmp.Or(CheckName(job.Source.ID), checkValues(job, *in), checkShares(job.Memory, job.Concurrency), job.Limits.Check()); err != nil {
		return job, err
	}
	if job.Records, err = formatOf(ctx, *in); err != nil {
		return job, err
	}
	if job.Dates, err = datesOf(*in); err != nil {
		return job, err
	}
	if job.Table, err = Table(ctx, t); err != nil {
		return job, err
	}
	if err := resolve(&job, t); err != nil {
		return job, err
	}
	return job, checkPlaces(job)
}

func checkValues(job protocol.Job, in pipeline.Ingest) error {
	for _, pattern := range slices.Concat(in.Include, in.Exclude) {
		if pattern == "" || !doublestar.ValidatePattern(pattern) {
			return fmt.Errorf("%q is not a pattern such as 'sensor-*' or '2024/**'", pattern)
		}
	}
	switch {
	case in.Order != "" && in.Order != "mtime" && in.Order != "path":
		return fmt.Errorf("order %q is unknown: it can be mtime or path", in.Order)
	case job.MinAge < 0, job.MaxFiles < 0, job.MaxAttempts < 0, job.StopAfter < 0:
		return fmt.Errorf("min-age, max-files, max-attempts and stop-after cannot be negative")
	case job.FileSize < minFileSize:
		return fmt.Errorf("file-size must be at least 1KB: give a unit, as in 128MB")
	case job.Handler != "" && len(job.PartitionBy) > 0:
		return fmt.Errorf("a handler takes the rows in place of the table, so there is nothing to partition")
	case job.Handler != "" && job.Pack:
		return fmt.Errorf("a handler takes each file by itself, so there is nothing to pack")
	case strings.HasPrefix(job.SourceColumn, "-"):
		return fmt.Errorf("source-column needs the new column's name, as in --source-column source_file")
	}
	return nil
}

func formatOf(ctx context.Context, in pipeline.Ingest) (*protocol.Records, error) {
	switch format := strings.ToLower(in.Format); {
	case format == "" || format == "avro":
		if in.Schema != "" || in.Mode != "" || in.EpochUnit != "" {
			return nil, fmt.Errorf("schema, mode and epoch-unit are for the format jsonl: an Avro file has its own schema")
		}
		return nil, nil
	case slices.Contains(jsonFormats, format):
		if in.Schema == "" {
			return nil, fmt.Errorf("the format jsonl needs a schema: an .avsc file, or columns such as 'id BIGINT, tags ARRAY<STRING>'")
		}
		return recordsOf(ctx, in.Schema, in.Mode, in.EpochUnit)
	}
	return nil, fmt.Errorf("format %q is not supported: it can be avro or jsonl", in.Format)
}

func datesOf(in pipeline.Ingest) (*protocol.Dates, error) {
	if in.DatePattern == "" {
		if in.LookBack != 0 || in.FullSweep != 0 {
			return nil, fmt.Errorf("look-back and full-sweep need a date-pattern, such as yyyy/MM/dd")
		}
		return nil, nil
	}
	dates := &protocol.Dates{
		Pattern:  strings.Trim(in.DatePattern, "/"),
		LookBack: time.Duration(cmp.Or(in.LookBack, pipeline.DefaultLookBack)), FullSweep: time.Duration(cmp.Or(in.FullSweep, pipeline.DefaultFullSweep)),
	}
	if dates.LookBack < 0 || dates.FullSweep < 0 {
		return nil, fmt.Errorf("look-back and full-sweep cannot be negative")
	}
	_, err := partition.Recent(dates.Pattern, time.Now().UTC(), dates.LookBack)
	return dates, err
}

func resolve(job *protocol.Job, t pipeline.Table) (err error) {
	if job.Source.Root, err = store.Resolve(t.Ingest.Source); err != nil {
		return fmt.Errorf("the source: %w", err)
	}
	deadLetter := cmp.Or(t.Ingest.DeadLetter, location.Join(job.Table.Location, receipts.Folder+"/dead-letter"))
	if job.DeadLetter, err = store.Resolve(deadLetter); err != nil {
		return fmt.Errorf("the dead-letter folder: %w", err)
	}
	return nil
}

func checkPlaces(job protocol.Job) error {
	if under, inside := location.Within(job.Table.Location, job.Source.Root); inside && !store.Hidden(under) {
		return fmt.Errorf("the source %s lies in the table %s: keep the two apart", job.Source.Root, job.Table.Location)
	}
	if _, inside := location.Within(job.DeadLetter, job.Source.Root); inside {
		return fmt.Errorf("the source lies in the dead-letter folder %s: keep the two apart", job.DeadLetter)
	}
	if _, inside := location.Within(job.DeadLetter, job.Table.Location); inside {
		return fmt.Errorf("the table lies in the dead-letter folder %s: keep the two apart", job.DeadLetter)
	}
	under, inside := location.Within(job.Table.Location, job.DeadLetter)
	own, isOwn := location.Within(receipts.Folder, under)
	switch {
	case !inside:
		return nil
	case !store.Hidden(under) || strings.Contains(under, "="):
		return fmt.Errorf(`the table's readers would trip on the dead-letter folder %s: put it outside the table, `+
			`or start its name with "_"`, job.DeadLetter)
	case isOwn && !strings.HasPrefix(own, "dead-letter"):
		return fmt.Errorf("%s is for Millrace's own files: put the dead-letter folder elsewhere", job.DeadLetter)
	case job.DeadLetterMove:
		return fmt.Errorf("dead-letter-move needs a dead-letter folder outside the table, " +
			"or deleting the table would delete the only copy")
	}
	return nil
}

func checkShares(memory int64, concurrency int) error {
	switch {
	case concurrency < 1 || concurrency > maxConcurrency:
		return fmt.Errorf("concurrency must be between 1 and %d", maxConcurrency)
	case memory/int64(concurrency) < minShare:
		return fmt.Errorf("memory must be at least %dMB for a concurrency of %d", concurrency*minShare>>20, concurrency)
	}
	return nil
}
