package protocol

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/millrace-io/millrace/internal/format"
)

// SetInput says which format a job's files have, by its proper name, and how they are read.
//
// Jobs lie in histories, in schedules and beside receipts, and those of Avro and of JSON lines do not name their format:
// the one has no options, and the other has options with no name. Only SetInput and [Job.InputFormat] know that.
func (j *Job) SetInput(name string, options format.Options) {
	switch name {
	case format.Avro:
		if options.Types == "" {
			j.Records = nil
			return
		}
		options.Format = name
	case format.JSONLines:
		options.Format = ""
	default:
		options.Format = name
	}
	j.Records = &options
}

// InputFormat returns the name of the format that a job's files have.
func (j Job) InputFormat() string {
	if j.Records == nil {
		return format.Avro
	}
	return cmp.Or(j.Records.Format, format.JSONLines)
}

// InputOptions returns how a job's files, or its stream's records, are read.
func (j Job) InputOptions() format.Options {
	if j.Records == nil {
		return format.Options{}
	}
	return *j.Records
}

// AddRecords accounts for them in a summary.
func (t *Tally) AddRecords(r format.Tally) {
	for _, kind := range []struct {
		n             int64
		noun, outcome string
	}{
		{r.Corrupt, "bad record", "kept in _corrupt_record"}, {r.Dropped, "bad record", "dropped"},
		{r.Passed, "record", "skipped"}, {r.Tombstones, "tombstone", "passed over"},
	} {
		if kind.n > 0 {
			*t = append(*t, Count(kind.n, kind.noun)+" "+kind.outcome)
		}
	}
	if r.WithUnknown > 0 {
		var names []string
		for _, name := range slices.Sorted(maps.Keys(r.Unknown)) {
			names = append(names, Label(name)+" "+humanize.Comma(r.Unknown[name]))
		}
		*t = append(*t, fmt.Sprintf("%s with fields that the schema lacks (%s)", Count(r.WithUnknown, "record"), strings.Join(names, ", ")))
	}
}
