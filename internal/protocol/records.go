package protocol

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// What becomes of a bad record.
const (
	Permissive    = "permissive"
	DropMalformed = "dropmalformed"
	FailFast      = "failfast"
)

// Records says how JSON files, or the records of a stream, are read.
type Records struct {
	Schema string      `json:"schema,omitempty"` // the text of an Avro schema, or DDL
	Mode   string      `json:"mode"`
	Epoch  schema.Unit `json:"epoch,omitempty"`
}

// RecordTally counts records by what became of them.
type RecordTally struct {
	Corrupt     int64            `json:"corrupt,omitempty"` // kept as their text
	Dropped     int64            `json:"dropped,omitempty"`
	Passed      int64            `json:"passed,omitempty"`     // on an operator's word
	Tombstones  int64            `json:"tombstones,omitempty"` // passed over
	WithUnknown int64            `json:"withUnknownFields,omitempty"`
	Unknown     map[string]int64 `json:"unknownFields,omitempty"` // how often the first few occur
	Example     *fault.File      `json:"firstBad,omitempty"`

	Good     int64 `json:"good,omitempty"`
	UsedZone bool  `json:"usedTimeZone,omitempty"` // a value would be another in another time zone
}

// AddUnknown counts a field that the schema lacks.
func (t *RecordTally) AddUnknown(name string, times int64) {
	if name = strings.ToValidUTF8(fault.Clip(name, 100), "\uFFFD"); t.Unknown == nil {
		t.Unknown = map[string]int64{}
	}
	if _, seen := t.Unknown[name]; seen || len(t.Unknown) < MaxListed {
		t.Unknown[name] += times
	}
}

// Add counts another's too.
func (t *RecordTally) Add(o RecordTally) {
	t.Corrupt, t.Dropped, t.Passed = t.Corrupt+o.Corrupt, t.Dropped+o.Dropped, t.Passed+o.Passed
	t.Tombstones, t.WithUnknown = t.Tombstones+o.Tombstones, t.WithUnknown+o.WithUnknown
	t.Good += o.Good
	t.UsedZone = t.UsedZone || o.UsedZone
	for _, name := range slices.Sorted(maps.Keys(o.Unknown)) {
		t.AddUnknown(name, o.Unknown[name])
	}
	if t.Example == nil || o.Example != nil && o.Example.Line < t.Example.Line {
		t.Example = o.Example
	}
}

// Bad counts the records that were kept as text or dropped.
func (t RecordTally) Bad() int64 { return t.Corrupt + t.Dropped }

// Flaw says so if most of the records were bad, and is empty otherwise.
func (t RecordTally) Flaw() string {
	if t.Bad() <= t.Good {
		return ""
	}
	return fmt.Sprintf("%s of %s were bad", humanize.Comma(t.Bad()), Count(t.Bad()+t.Good, "record"))
}

// Notable reports whether someone should look.
func (t RecordTally) Notable() bool { return t.Corrupt+t.Dropped+t.WithUnknown > 0 }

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
