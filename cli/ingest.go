package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

func (a *app) ingestCommand() *cobra.Command {
	table := pipeline.Table{Ingest: &pipeline.Ingest{}}
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "ingest SOURCE TABLE",
		Short: "Take the new Avro or JSON files of a folder into a table, then exit",
		Long: `Ingest takes each Avro or JSON file under SOURCE that TABLE has not taken yet, exactly once.
A file that keeps failing is copied to the dead-letter folder, and the others go on.
Each location is a path, or a URL: file://, s3://, gs://, azblob:// or hdfs://.

Partition terms, separated by commas:
  column   key=column   key=a.b                   a column's own value
  key=year|month|day|hour(column)                 2024, 2024-05, 2024-05-20, 2024-05-20-10
  key=minutes(column, 15)                         2024-05-20-10-45
  key=format(column, yyyyMMdd)                    20240520
A time column holds timestamps, dates, ISO text or epoch milliseconds. For other
epoch numbers add the unit (s, us, ns), as in key=day(column, s).`,
		Example: `  # Everything new, by hour and sensor
  millrace ingest ./landing ./readings --partition-by 'ts_hour=hour(timestamp),sensor=sensor_name'

  # The classic layout, in Berlin time, one file a run
  millrace ingest ./landing ./events --partition-by 'dt=format(ts, yyyyMMdd),hour=format(ts, HH)' \
      --timezone Europe/Berlin --max-files 1

  # From HDFS to a MinIO bucket
  millrace ingest hdfs:///landing 's3://lake/readings?endpoint=http://minio:9000' --date-pattern yyyy/MM/dd

  # JSON, leaving out the bad records
  millrace ingest ./logs ./clicks --format jsonl --schema 'ts TIMESTAMP, page STRING' --mode dropmalformed

  # Look first
  millrace ingest ./landing ./readings --partition-by 'dt=day(timestamp)' --dry-run`,
		Args: sourceAndTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			table.Ingest.Source, table.Location = args[0], args[1]
			job, err := settings.Job(cmd.Context(), table)
			switch err = cmp.Or(err, ingest.CheckHooks(job.Transforms, job.Handler, job.Listeners)); {
			case err != nil:
				return err
			case dryRun:
				return a.dryRun(cmd.Context(), job)
			}
			return a.ingest(cmd.Context(), job, table.Name != "")
		},
	}
	in, flags := table.Ingest, cmd.Flags()
	in.MinAge, in.FileSize, in.Memory = new(pipeline.DefaultMinAge), pipeline.DefaultFileSize, pipeline.DefaultMemory
	in.MaxAttempts, in.StopAfter = pipeline.DefaultMaxAttempts, pipeline.DefaultStopAfter
	flags.SortFlags = false
	flags.StringArrayVar((*[]string)(&table.PartitionBy), "partition-by", nil, "partition `terms` (default: the table's own, or none)")
	flags.StringVar(&table.Timezone, "timezone", "", "time `zone` of the partition terms (default: the table's own, or UTC)")
	flags.BoolVar(&dryRun, "dry-run", false, "show the pending files, the schema and sample partitions, and write nothing")
	flags.Var(text{in.MinAge}, "min-age", "leave files modified within this `duration` for a later run")
	flags.StringVar(&in.Order, "order", "mtime", "take files by `mtime|path`, oldest or first one first")
	flags.Var(positive{&in.MaxFiles}, "max-files", "take at most `n` files (default: all)")
	flags.StringVar(&in.DatePattern, "date-pattern", "", "the source's folders are named by this `pattern`, such as yyyy/MM/dd; list the recent ones only")
	flags.Var(text{&in.LookBack}, "look-back", "with --date-pattern: folders within this `duration` are recent (default 2d)")
	flags.Var(text{&in.FullSweep}, "full-sweep", "with --date-pattern: list all folders if this `duration` has passed since that was done (default 1h)")
	flags.Var(positive{&in.Concurrency}, "concurrency", "read `n` files at once; 1 commits them in order (default: up to 4)")
	flags.Var(positive{&in.MaxAttempts}, "max-attempts", "dead-letter a file after `n` failures of its own")
	flags.Var(positive{&in.StopAfter}, "stop-after", "stop when `n` files in a row fail for one cause")
	flags.StringVar(&in.DeadLetter, "dead-letter", "", "`folder` for failed files (default TABLE/_millrace/dead-letter)")
	flags.BoolVar(&in.DeadLetterMove, "dead-letter-move", false, "move failed files there instead of copying; needs a folder outside the table")
	flags.Var(text{&in.FileSize}, "file-size", "start a new Parquet file at about this `size`")
	flags.Var(text{&in.Memory}, "memory", "`size` of the memory for rows; the rest is spilled to disk")
	flags.BoolVar(&in.Pack, "pack", false, "write the rows of many small files into shared Parquet files")
	encodingsFlag(flags, &table)
	flags.BoolVar(&in.Widen, "widen", false, "let an int column become long")
	flags.StringVar(&in.SourceColumn, "source-column", "", "add a column of this `name` with each row's source file")
	flags.StringVar(&in.Format, "format", "avro", "the source files are `avro|jsonl`")
	flags.StringVar(&in.Schema, "schema", "", "of JSON: an .avsc `file`, or columns such as 'id BIGINT, tags ARRAY<STRING>'")
	flags.StringVar(&in.Mode, "mode", "", "for a bad JSON record: `permissive|dropmalformed|failfast` (default permissive)")
	flags.StringVar(&in.EpochUnit, "epoch-unit", "", "JSON timestamps that are numbers are in `s|ms|us|ns` (default: the .avsc's, or by their size)")
	flags.StringArrayVar((*[]string)(&in.Transform), "transform", nil, "pass rows through the registered transform of this `name`; may be repeated")
	flags.StringVar(&in.Handler, "handler", "", "give rows to the registered handler of this `name` instead of the table")
	flags.StringVar(&table.OnMissing, "on-missing", "restart", "if the table was here before and has gone: `restart|stop`")
	listenerFlag(flags, &table)
	sourceFlags(flags, &table)
	limitFlags(flags, in)
	return cmd
}

func encodingsFlag(flags *pflag.FlagSet, table *pipeline.Table) {
	flags.StringVar(&table.Encodings, "encodings", "auto", "`auto|classic`: choose by the data, or write only what Spark 2 and Hive 2 read")
}

func listenerFlag(flags *pflag.FlagSet, table *pipeline.Table) {
	flags.StringArrayVar((*[]string)(&table.OnCommit), "on-commit", nil, "tell the registered listener of this `name` of each commit; may be repeated")
}

// sourceFlags are the flags that say which files and which table are meant.
func sourceFlags(flags *pflag.FlagSet, table *pipeline.Table) {
	in := table.Ingest
	flags.StringArrayVar((*[]string)(&in.Include), "include", nil, "take only files that match this `glob`; may be repeated")
	flags.StringArrayVar((*[]string)(&in.Exclude), "exclude", nil, "leave out files and folders that match this `glob`; may be repeated")
	flags.StringVar(&table.Name, "name", "", "the table's `name` in Temporal (default: that of its folder)")
	flags.StringVar(&in.SourceID, "source-id", "", "`name` of this source, if the table has several")
	flags.BoolVar(&in.SourceMoved, "source-moved", false, "SOURCE is the table's source in a new place")
	singleWriterFlag(flags, table)
}

func singleWriterFlag(flags *pflag.FlagSet, table *pipeline.Table) {
	flags.BoolVar(&table.SingleWriter, "single-writer", false, "accept a store with no create-if-absent, since only one process writes to the table")
}

// outcome is how an ingest or an adoption ended.
type outcome struct {
	Table    string `json:"table"`
	Location string `json:"location"`
	protocol.IngestResult
	Pending int     `json:"pending"`
	Seconds float64 `json:"seconds"`
}

// takeFiles runs an Ingest or an Adopt workflow. named says that the user chose the table's name.
func (a *app) takeFiles(ctx context.Context, workflow string, in protocol.IngestInput, named bool) (*outcome, error) {
	began := time.Now()
	source := store.Open(in.Job.Source.Root)
	if err := discover.CheckSource(ctx, source); err != nil {
		return nil, err
	}
	if there, err := store.Exists(ctx, source, ""); err == nil && !there {
		note("there is nothing under %s", source.Location())
	}
	result, err := runOnce[protocol.IngestResult](ctx, a, oneOff{
		workflow: workflow, table: &in.Job.Table, named: named, memory: in.Job.Memory, gauge: ingestGauge(in.Job.MaxFiles),
		input: func(sweep []string) (any, string) {
			in.Format, in.Sweep = ledger.Format, sweep
			return in, protocol.RunSummary(in.Job)
		},
	})
	if result == nil {
		return nil, err
	}
	return &outcome{in.Job.Table.Name, in.Job.Table.Location, *result, result.Pending(), time.Since(began).Seconds()}, err
}

func (a *app) ingest(ctx context.Context, job protocol.Job, named bool) error {
	o, err := a.takeFiles(ctx, protocol.IngestWorkflow, protocol.IngestInput{Job: job}, named)
	if o == nil {
		return err
	}
	noteTrouble(o)
	if a.json {
		err = cmp.Or(err, sayJSON(o))
	} else {
		sayIngested(o)
	}
	if err == nil && o.Paused {
		return errPaused(o.Table)
	}
	if err == nil && o.Dead > 0 {
		return errFilesLeft
	}
	return err
}
