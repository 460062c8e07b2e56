package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/adopt"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/pipeline"
)

type adoptFlags struct {
	table                       pipeline.Table
	list, oldRoot, before, zone string
	dryRun                      bool
}

func (a *app) adoptCommand() *cobra.Command {
	f := adoptFlags{table: pipeline.Table{Ingest: &pipeline.Ingest{}}}
	cmd := &cobra.Command{
		Use:   "adopt SOURCE TABLE (--consumed FILE | --before TIME)",
		Short: "Mark as consumed the files that an earlier job loaded",
		Long: `Adopt marks files under SOURCE as consumed by TABLE without reading them, so that ingest
goes on where an earlier job stopped. Running it again does no harm.

FILE has one path a line: relative to SOURCE, absolute, or a URL. Lines that match no
file are reported.`,
		Example: `  millrace adopt ./landing ./readings --consumed consumed.txt --dry-run
  millrace adopt ./landing ./readings --consumed consumed.txt --old-root hdfs://namenode:8020/landing
  millrace adopt ./landing ./readings --before 2024-05-20T00:00:00Z`,
		Args: sourceAndTable,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.table.Ingest.Source, f.table.Location = args[0], args[1]
			return a.adopt(cmd.Context(), f)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.list, "consumed", "", "text `file` of the paths that were loaded, or - for standard input")
	flags.StringVar(&f.oldRoot, "old-root", "", "`path` or URL that stands for SOURCE in that file")
	flags.StringVar(&f.before, "before", "", "adopt the files modified before this `time`")
	flags.StringVar(&f.zone, "timezone", "UTC", "time `zone` of a --before that has no offset")
	flags.BoolVar(&f.dryRun, "dry-run", false, "say what would be adopted, and write nothing")
	flags.StringVar(&f.table.Ingest.Format, "format", "avro", "the source files are `avro|jsonl`")
	sourceFlags(flags, &f.table)
	cmd.MarkFlagsOneRequired("consumed", "before")
	cmd.MarkFlagsMutuallyExclusive("consumed", "before")
	return cmd
}

type adopted struct {
	Table     string       `json:"table"`
	Adopted   int          `json:"adopted"`
	Already   int          `json:"alreadySettled"`
	Unmatched []adopt.Line `json:"unmatched"`
	DryRun    bool         `json:"dryRun,omitempty"`
}

func (a *app) adopt(ctx context.Context, f adoptFlags) (err error) {
	job, err := settings.AdoptJob(ctx, f.table)
	if err != nil {
		return err
	}
	adoption := &protocol.Adoption{OldRoot: f.oldRoot}
	if f.list == "" {
		adoption.Before, err = parseTime(f.before, f.zone)
	} else if adoption.List, err = copyList(f.list); err == nil {
		defer os.Remove(adoption.List)
	}
	if err != nil {
		return err
	}
	// The unmatched lines are found here and not by the run, whose result could not hold them all.
	plan, err := ingest.PlanFromReceipts(ctx, ingest.StoresOf(job), protocol.ListInput{Job: job, Adoption: adoption})
	if err != nil {
		return err
	}
	result, found := adopted{job.Table.Name, len(plan.Pending), 0, append([]adopt.Line{}, plan.Unmatched...), f.dryRun}, plan.Census
	// A list that matches nothing is a mistake, and must not count as having said what is loaded.
	var mistake error
	if len(plan.Unmatched) > 0 && found.Pending+found.Consumed+found.Changed+found.Dead == 0 {
		mistake = fault.Settingsf("no line matches a file: if the earlier job knew the source by another path, give that with --old-root")
	}
	if !f.dryRun && mistake == nil {
		o, err := a.takeFiles(ctx, protocol.AdoptWorkflow, protocol.IngestInput{Job: job, Adoption: adoption}, f.table.Name != "")
		if err != nil {
			return err
		}
		result.Table, result.Adopted, found = o.Table, o.Files, o.Found
	}
	result.Already = found.Consumed + found.Changed + found.Dead
	if a.json {
		return cmp.Or(sayJSON(result), mistake)
	}
	result.say(f.list)
	return mistake
}

func (r adopted) say(list string) {
	for _, line := range r.Unmatched {
		say("%s:%d: matches no file: %s", plain(list), line.Number, plain(line.Text))
	}
	verb := "adopted"
	if r.DryRun {
		verb = "would adopt"
	}
	var rest protocol.Tally
	rest.Add(r.Already, "consumed or dead-lettered before")
	if len(r.Unmatched) > 0 {
		rest = append(rest, count(len(r.Unmatched), "line")+" matched nothing")
	}
	say("%s: %s %s%s", r.Table, verb, count(r.Adopted, "file"), rest)
}

// copyList takes a copy, since the list is read twice and may be a pipe.
func copyList(name string) (string, error) {
	in := os.Stdin
	if name != "-" {
		var err error
		if in, err = os.Open(name); err != nil {
			return "", fault.Settingsf("read the list of consumed files: %v", err)
		}
		defer in.Close()
	}
	out, err := os.CreateTemp("", "millrace-consumed-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(out, in)
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = os.Remove(out.Name())
		return "", fault.Settingsf("read the list of consumed files: %v", err)
	}
	return out.Name(), nil
}

func parseTime(text, zone string) (time.Time, error) {
	location, err := partition.LoadZone(zone)
	if err != nil {
		return time.Time{}, fault.Settingsf("%v", err)
	}
	layouts := []string{time.DateOnly, "20060102"}
	for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
		layouts = append(layouts, time.DateOnly+clock, time.DateOnly+clock+"Z07:00", time.DateOnly+clock+"Z0700")
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, text, location); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.Settingsf("--before %q is not a time such as 2024-05-20 or 2024-05-20T10:00:00Z", text)
}
