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

// The types of package format that messages carry.
type (
	// Records says how files, or the records of a stream, are read.
	Records = format.Options
	// RecordTally counts records by what became of them.
	RecordTally = format.Tally
	// Column is something of a stream's record, besides its value, that is added to its row.
	Column = format.Column
)

// What becomes of a bad record.
const (
	Permissive    = format.Permissive
	DropMalformed = format.DropMalformed
	FailFast      = format.FailFast
)

// What a [Column] can hold.
const (
	TopicColumn     = format.TopicColumn
	PartitionColumn = format.PartitionColumn
	OffsetColumn    = format.OffsetColumn
	KeyColumn       = format.KeyColumn
	TimeColumn      = format.TimeColumn
)

// SetInput says which format a job's files have, by its proper name, and how they are read.
//
// Jobs lie in histories, in schedules and beside receipts, and those of Avro and of JSON lines do not name their format:
// the one has no options, and the other has options with no name. Only SetInput and [Job.InputFormat] know that.
func (j *Job) SetInput(name string, options format.Options) {
	switch name {
	case format.Avro:
		j.Records = nil
		return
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
func (t *Tally) AddRecords(r RecordTally) {
	for _, kind := range []struct {
		n          int64
		noun, fate string
	}{
		{r.Corrupt, "bad record", "kept in _corrupt_record"}, {r.Dropped, "bad record", "dropped"},
		{r.Passed, "record", "skipped"}, {r.Tombstones, "tombstone", "passed over"},
	} {
		if kind.n > 0 {
			*t = append(*t, Count(kind.n, kind.noun)+" "+kind.fate)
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
