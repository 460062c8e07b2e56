package settings

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

const maxOptions = 16 << 10

// StreamJob checks a table's stream settings and fills in the defaults. Only a worker can check its source.
func StreamJob(ctx context.Context, t pipeline.Table) (protocol.StreamJob, error) {
	job, err := newStreamJob(ctx, t)
	if err != nil {
		return job, fault.Settingsf("%v", err)
	}
	return job, nil
}

func newStreamJob(ctx context.Context, t pipeline.Table) (job protocol.StreamJob, err error) {
	in := t.Stream
	job = protocol.StreamJob{Name: in.Source, MaxRows: int64(cmp.Or(in.MaxRows, pipeline.DefaultMaxRows)), Job: protocol.Job{
		Source: ledger.Source{ID: cmp.Or(in.SourceID, in.Source)}, Timezone: t.Timezone, Widen: in.Widen, Transforms: in.Transform, Listeners: t.OnCommit,
		FileSize: int64(cmp.Or(in.FileSize, pipeline.DefaultFileSize)), Memory: int64(cmp.Or(in.Memory, pipeline.DefaultMemory)),
		Limits: limitsOf(in.Limits),
	}}
	job.Concurrency = cmp.Or(in.Concurrency, int(min(max(job.Memory/usualShare, 1), usualConcurrency)))
	spec, err := partition.Parse(t.PartitionBy, t.Timezone)
	switch job.PartitionBy = spec.Strings(); {
	case err != nil:
		return job, err
	case in.Source == "":
		return job, fmt.Errorf("a stream needs the name of its source, such as kafka")
	case job.MaxRows < 1:
		return job, fmt.Errorf("max_rows must be at least 1")
	case job.FileSize < minFileSize:
		return job, fmt.Errorf("file_size must be at least 1KB: give a unit, as in 128MB")
	}
	if err := cmp.Or(CheckName(in.Source), CheckName(job.Source.ID), checkShares(job.Memory, job.Concurrency), job.Limits.Check()); err != nil {
		return job, err
	}
	if job.Options, err = optionsOf(in.Options); err != nil {
		return job, err
	}
	if job.Columns, err = columnsOf(in.Columns); err != nil {
		return job, err
	}
	if job.Records, err = recordsOf(ctx, in.Schema, in.Mode, in.EpochUnit); err != nil {
		return job, err
	}
	job.Table, err = Table(ctx, t)
	return job, err
}

var (
	// A name that ends so holds a secret, and so does a URL with a password.
	secretOption = regexp.MustCompile(`(?i)"([^"]*(?:password|passwd|passphrase|\bpass|secret|token|credentials?|(?:api|private|secret|secret_?access)_?key))":("(?:[^"\\]|\\.)*"|[\d-])`)
	secretURL    = regexp.MustCompile(`://[^/:@"\s]*:([^@"\s]+)@`)
	variable     = regexp.MustCompile(`^"?\$\{\w+\}"?$`)
)

func optionsOf(options map[string]any) (json.RawMessage, error) {
	if len(options) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(options)
	if err != nil || len(text) > maxOptions {
		return nil, fmt.Errorf("a stream's options are at most %d KB of text, numbers, lists and named values", maxOptions>>10)
	}
	const advice = "would be stored in Temporal's history: write ${NAME}, for a variable of the workers' environment"
	for _, m := range secretOption.FindAllSubmatch(text, -1) {
		if !variable.Match(m[2]) {
			return nil, fmt.Errorf("the option %s %s", m[1], advice)
		}
	}
	for _, m := range secretURL.FindAllSubmatch(text, -1) {
		if !variable.Match(m[1]) {
			return nil, fmt.Errorf("the password in a URL of the options %s", advice)
		}
	}
	return text, nil
}

func columnsOf(terms []string) (columns []protocol.Column, _ error) {
	known := []string{protocol.TopicColumn, protocol.PartitionColumn, protocol.OffsetColumn, protocol.KeyColumn, protocol.TimeColumn}
	for term := range strings.SplitSeq(strings.Join(terms, ","), ",") {
		name, holds, named := strings.Cut(strings.TrimSpace(term), "=")
		if !named {
			name, holds = "_"+name, name
		}
		c := protocol.Column{Name: strings.TrimSpace(name), Holds: strings.TrimSpace(holds)}
		switch {
		case len(terms) == 0:
		case c.Name == "" || !slices.Contains(known, c.Holds):
			return nil, fmt.Errorf("columns has %q; each is one of %s, or name=one of those", term, strings.Join(known, ", "))
		case slices.ContainsFunc(columns, func(o protocol.Column) bool { return strings.EqualFold(o.Name, c.Name) }):
			return nil, fmt.Errorf("columns has %q twice", c.Name)
		default:
			columns = append(columns, c)
		}
	}
	return columns, nil
}
