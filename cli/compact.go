package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

func (a *app) compactCommand() *cobra.Command {
	in := &pipeline.Compact{MinAge: new(pipeline.DefaultCompactMinAge), TargetSize: pipeline.DefaultTargetSize, Memory: pipeline.DefaultMemory}
	table := pipeline.Table{Compact: in}
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "compact TABLE",
		Short: "Merge the small Parquet or text files of a table, then exit",
		Long: `Compact merges the small files in each partition of a Hive table, whoever wrote them.
It deletes a file only after the merged one was read back, matched and put in place.
TABLE is a folder, or db.table with --warehouse.`,
		Example: `  # Look first
  millrace compact /lake/events --dry-run

  # One week of a Hive text table
  millrace compact logs.clicks --warehouse /warehouse --format text --from 20240520 --to 2024-05-26

  # One file for each 10 o'clock partition, sorted
  millrace compact /lake/events --where hour=10 --files 1 --sort-by 'user_id, ts desc'`,
		Args: oneTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			if table.Location = args[0]; !cmd.Flags().Changed("target-size") {
				in.TargetSize = 0
			}
			if cmd.Flags().Changed("from") && in.From == "" || cmd.Flags().Changed("to") && in.To == "" {
				return fault.Settingsf("--from or --to is empty: leave it out to take every partition")
			}
			if cmd.Flags().Changed("header-lines") && in.HeaderLines == 0 {
				in.HeaderLines = settings.NoHeader
			}
			job, err := settings.CompactJob(cmd.Context(), table)
			if err == nil {
				err = cmp.Or(ingest.CheckHooks(nil, "", job.Listeners), checkTable(cmd.Context(), job.Table, table))
			}
			switch {
			case err != nil:
				return err
			case dryRun:
				return a.previewCompaction(cmd.Context(), job)
			}
			return a.compact(cmd.Context(), job, table.Name != "")
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&dryRun, "dry-run", false, "show the plan, and write nothing")
	flags.StringVar(&in.From, "from", "", "first `value` of the first partition key, or first time, such as 2024-05-20 or 2024052010")
	flags.StringVar(&in.To, "to", "", "last such `value`; a day covers its hours")
	flags.Var(positive{&in.LastDays}, "last-days", "instead of --from: today and the `n` days before")
	flags.StringVar(&table.Timezone, "timezone", "", "time `zone` of --last-days (default UTC)")
	flags.StringArrayVar((*[]string)(&in.Where), "where", nil, "only partitions with this `key=value`; may be repeated")
	flags.Var(text{in.MinAge}, "min-age", "leave files modified within this `duration` for a later run")
	flags.Var(text{&in.TargetSize}, "target-size", "merge files of under half this `size`, up to it")
	flags.Var(positive{&in.Files}, "files", "instead of --target-size: make `n` files a partition")
	flags.StringVar(&in.Format, "format", protocol.Parquet, "the table's files are `parquet|text`")
	flags.Var(notNegative{positive{&in.HeaderLines}}, "header-lines", "each text file starts with `n` lines of header; 0 says that it has none")
	flags.StringArrayVar((*[]string)(&in.SortBy), "sort-by", nil, "sort each merged Parquet file by these `columns`")
	flags.StringVar(&in.Compression, "compression", "", "`codec` of the merged files, such as zstd, snappy, gzip or none (default: the inputs')")
	flags.Var(positive{&in.Concurrency}, "concurrency", "do `n` merges at once (default: one for each 256MB of memory, up to 4)")
	flags.Var(text{&in.Memory}, "memory", "`size` of the memory for rows")
	flags.StringVar(&in.Warehouse, "warehouse", "", "`folder` in which db.table is db.db/table")
	flags.StringVar(&table.Name, "name", "", "the table's `name` in Temporal (default: that of its folder)")
	encodingsFlag(flags, &table)
	listenerFlag(flags, &table)
	singleWriterFlag(flags, &table)
	return cmd
}

// notNegative is a flag for a count that may be 0.
type notNegative struct{ positive }

func (f notNegative) Set(s string) error {
	n, err := strconv.Atoi(s)
	if err != nil || n < 0 {
		return errors.New("it must be a whole number of at least 0")
	}
	*f.n = n
	return nil
}

// checkTable fails early, and with a hint, for a table that is not there.
func checkTable(ctx context.Context, table protocol.Table, given pipeline.Table) error {
	err := compact.CheckFolder(ctx, store.Open(table.Location))
	if errors.Is(err, fs.ErrNotExist) && given.Compact.Warehouse == "" && settings.IsHiveName(given.Location) {
		return fmt.Errorf("%w; if %s is db.table, give --warehouse", err, given.Location)
	}
	return err
}

type compacted struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	protocol.CompactResult
	Seconds float64 `json:"seconds"`
}

func (a *app) compact(ctx context.Context, job protocol.CompactJob, named bool) error {
	began := time.Now()
	result, err := runOnce[protocol.CompactResult](ctx, a, oneOff{
		workflow: protocol.CompactWorkflow, table: &job.Table, named: named, memory: job.Memory, gauge: compactGauge,
		input: func(sweep []string) (any, string) {
			return protocol.CompactInput{Format: ledger.Format, Job: job, Sweep: sweep}, protocol.CompactSummary(job)
		},
	})
	if result == nil {
		return err
	}
	o := compacted{job.Table.Name, job.Table.Location, *result, time.Since(began).Seconds()}
	noteLeft(o.CompactResult)
	if a.json {
		err = cmp.Or(err, sayJSON(o))
	} else {
		o.say()
	}
	if err == nil && o.Paused {
		return errPaused(o.Table)
	}
	if err == nil && o.Left.Count > 0 {
		return errFilesLeft
	}
	return err
}
