package format

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// MaxUnknown is how many names of unknown fields a [Tally] keeps.
const MaxUnknown = 20

// Tally counts records by what became of them.
type Tally struct {
	Corrupt     int64            `json:"corrupt,omitempty"` // kept as their text
	Dropped     int64            `json:"dropped,omitempty"`
	Passed      int64            `json:"passed,omitempty"`            // skipped, because an operator said so
	Tombstones  int64            `json:"tombstones,omitempty"`        // records of a stream that have no value and gave no row
	WithUnknown int64            `json:"withUnknownFields,omitempty"` // records with fields that the schema lacks
	Unknown     map[string]int64 `json:"unknownFields,omitempty"`     // how often the first few such fields occur
	Example     *fault.File      `json:"firstBad,omitempty"`

	Good     int64 `json:"good,omitempty"`
	UsedZone bool  `json:"usedTimeZone,omitempty"` // a value would be another in another time zone
}

// AddUnknown counts a field that the schema lacks.
func (t *Tally) AddUnknown(name string, times int64) {
	name = strings.ToValidUTF8(fault.Clip(name, 100), "\uFFFD")
	if t.Unknown == nil {
		t.Unknown = map[string]int64{}
	}
	if _, seen := t.Unknown[name]; seen || len(t.Unknown) < MaxUnknown {
		t.Unknown[name] += times
	}
}

// Add adds another tally's counts. Of the two examples it keeps the one from the earlier line.
func (t *Tally) Add(other Tally) {
	t.Corrupt += other.Corrupt
	t.Dropped += other.Dropped
	t.Passed += other.Passed
	t.Tombstones += other.Tombstones
	t.WithUnknown += other.WithUnknown
	t.Good += other.Good
	t.UsedZone = t.UsedZone || other.UsedZone
	for _, name := range slices.Sorted(maps.Keys(other.Unknown)) {
		t.AddUnknown(name, other.Unknown[name])
	}
	if t.Example == nil || other.Example != nil && other.Example.Line < t.Example.Line {
		t.Example = other.Example
	}
}

// Bad counts the records that were kept as text or dropped.
func (t Tally) Bad() int64 { return t.Corrupt + t.Dropped }

// Flaw says so if most of the records were bad, and is empty otherwise.
func (t Tally) Flaw() string {
	if t.Bad() <= t.Good {
		return ""
	}
	total := t.Bad() + t.Good
	noun := "records"
	if total == 1 {
		noun = "record"
	}
	return fmt.Sprintf("%s of %s %s were bad", humanize.Comma(t.Bad()), humanize.Comma(total), noun)
}

// Notable reports whether someone should look.
func (t Tally) Notable() bool { return t.Corrupt+t.Dropped+t.WithUnknown > 0 }
