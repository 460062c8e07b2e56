package cli

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/pipeline"
)

const demoInterval = 5 * time.Second

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [FOLDER]",
		Short: "Write sample sensor files and ingest them, with the Web UI",
		Long: `Demo writes Avro files of sensor readings, one of them corrupt, adds one every few seconds,
and ingests them on a schedule. All that it writes, Temporal's state too, is in FOLDER
(default ./millrace-demo), which you may delete afterwards.`,
		Example: `  millrace demo
  millrace demo /tmp/demo --port 0 --ui-port 0`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			folder := "millrace-demo"
			if len(args) > 0 {
				folder = args[0]
			}
			return a.demo(cmd.Context(), folder, a.withFlags(pipeline.Settings{}, cmd.Flags()))
		},
	}
	a.serviceFlags(cmd.Flags(), service{})
	return cmd
}

func (a *app) demo(ctx context.Context, folder string, s pipeline.Settings) error {
	folder, err := store.Resolve(folder)
	if err != nil {
		return fault.Settingsf("%v", err)
	}
	if a.given.StateDir == "" {
		a.given.StateDir = filepath.Join(folder, "state")
	}
	landing := store.Open(filepath.Join(folder, "landing"))
	table := pipeline.Table{
		Name: "demo", Location: filepath.Join(folder, "readings"),
		PartitionBy: pipeline.List{"ts_hour=hour(timestamp)", "sensor=sensor_name"},
		Ingest: &pipeline.Ingest{
			Source: landing.Location(), Every: pipeline.Duration(demoInterval), MinAge: new(pipeline.Duration),
		},
	}
	if err := seedReadings(ctx, landing, time.Now()); err != nil {
		return err
	}
	feed := func(ctx context.Context) error {
		if !a.json {
			say("\nTry this in DuckDB, and again a little later:\n\n"+
				"  SELECT ts_hour, sensor, count(*), avg(value) FROM '%s/**/*.parquet' GROUP BY ALL ORDER BY ALL;\n",
				strings.ReplaceAll(table.Location, "'", "''"))
		}
		return feedReadings(ctx, landing, demoInterval)
	}
	s.Tables = []pipeline.Table{table}
	return a.serve(ctx, s, service{background: feed})
}
