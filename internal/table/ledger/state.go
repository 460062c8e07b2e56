package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/store/location"
)

// A table is folded when its recent entries or its receipts pass these, and sooner beside a large schema. With one more
// group of commits, the state then stays under Temporal's payload limit.
const (
	maxRecentSize = 128 << 10
	maxReceipts   = 500
)

// MaxStateSize is the size, as JSON, past which a state is folded however few its recent entries are. It has room for the
// largest schema, skips and offsets, a thousand pages and some hundred sources.
const MaxStateSize = 350 << 10

// Position is a point in a table's log.
type Position struct {
	UUID   string `json:"uuid"`
	Head   int64  `json:"head"`   // the number of the last receipt
	Tip    string `json:"tip"`    // that receipt's ID, which depends on all before it
	Folded int64  `json:"folded"` // the last receipt whose entries are in pages

	TableFormat string `json:"tableFormat,omitempty"` // as receipt 0 names it; empty for Hive folders
}

// Layout is how a table is partitioned.
type Layout struct {
	Terms []string `json:"terms"`
	Zone  string   `json:"zone,omitempty"` // empty if no term depends on it
}

// Equal reports whether two layouts give every row the same folder.
func (l Layout) Equal(o Layout) bool { return slices.Equal(l.Terms, o.Terms) && l.Zone == o.Zone }

func (l Layout) String() string {
	switch {
	case len(l.Terms) == 0:
		return "nothing"
	case l.Zone == "":
		return strings.Join(l.Terms, ",")
	default:
		return fmt.Sprintf("%s in %s", strings.Join(l.Terms, ","), l.Zone)
	}
}

// Source is a folder that a table takes files from.
type Source struct {
	ID   string `json:"id"`
	Root string `json:"root"`
}

// State is all that a table remembers.
type State struct {
	Position
	Controls `json:"controls,omitzero"`
	Layout   *Layout      `json:"layout,omitempty"` // set by the first rows, like Schema
	Schema   *schema.Type `json:"schema,omitempty"`
	Zone     string       `json:"zone,omitempty"` // set by the first rows whose values depend on a time zone
	Sources  []Source     `json:"sources,omitempty"`
	Roots    Roots        `json:"roots,omitempty"`
	Streams  []Stream     `json:"streams,omitempty"`
	Pages    []PageRef    `json:"pages,omitempty"`  // oldest first; a later entry for a file replaces an earlier one
	Recent   []Entry      `json:"recent,omitempty"` // newer than any page, oldest first
	Features []string     `json:"needs,omitempty"`  // that its commits have used, sorted; see [State.Needs]
}

// Commit is one change of a table: all of it happens, or none.
type Commit struct {
	ID      string  `json:"id"` // the staging ID, if it has staged files
	Source  Source  `json:"source"`
	Moved   bool    `json:"moved,omitempty"` // the user says that the source's root has changed
	Entries []Entry `json:"entries,omitempty"`
	Adopted bool    `json:"adopted,omitempty"` // their rows are in the table already, so no skip holds against it
	Checked int64   `json:"checked"`           // the head at which the entries' files were found pending
	Rows    *Rows   `json:"rows,omitempty"`
	Merged  Path    `json:"merged,omitempty"` // of a compaction, which has nothing but an ID besides: the file that it adds
	Order   *Order  `json:"order,omitempty"`  // of an operator, which likewise has nothing else

	Stream *Advance `json:"stream,omitempty"` // instead of a source and entries
	Parts  []string `json:"parts,omitempty"`  // the staging IDs of a stream's batch

	Zone    string     `json:"zone,omitempty"`    // the time zone that its rows' values depend on, if they do
	Shift   *Shift     `json:"shift,omitempty"`   // with Moved: the source's files have other paths under the new root
	Revises bool       `json:"revises,omitempty"` // its entries take the place of those of consumed files
	Accepts []Accepted `json:"accepts,omitempty"` // with nothing but an ID besides
}

// Accepted is a data file that an operator has accepted as it is, whatever the receipts before say.
type Accepted struct {
	Path Path  `json:"path"`
	Size int64 `json:"size"`
	Gone bool  `json:"gone,omitempty"`
}

// Folders returns the staging IDs of the commit's files.
func (c Commit) Folders() []string {
	if c.Stream != nil {
		return c.Parts
	}
	return []string{c.ID}
}

// KeyOf returns the identity of the file of one of the commit's entries, which does not name its source until it is applied.
func (c Commit) KeyOf(e Entry) Key { return Key{Source: c.Source.ID, Path: e.Path} }

// Rows describes the staged files of a commit.
type Rows struct {
	Layout Layout       `json:"layout"`
	Base   string       `json:"base"`             // the fingerprint of the table's schema that they were cast for
	Writes string       `json:"writes"`           // the fingerprint of the schema that they have
	Schema *schema.Type `json:"schema,omitempty"` // that schema, if it is not the base
}

// Size is the length of a value of this package as JSON.
func Size[T Commit | File | []Entry | []Commit | []Pattern | []Stream | Accepted | State](v T) int {
	data, _ := json.Marshal(v) // none of them holds anything that cannot be encoded
	return len(data)
}

// NextTip is the ID of the receipt that follows with these commits.
func (p Position) NextTip(commits []Commit) string {
	h := sha256.New()
	h.Write([]byte(p.Tip))
	for _, c := range commits {
		h.Write([]byte(" " + c.ID))
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}

// Apply returns the state after the next receipt. The commits must have been accepted.
func (s State) Apply(commits []Commit) State {
	s.Head, s.Tip = s.Head+1, s.NextTip(commits)
	for _, c := range commits {
		s = s.with(c)
	}
	return s
}

func (s State) with(c Commit) State {
	s.Features = NeedsAfter(s.Features, c)
	if c.Shift != nil && s.RootOf(c.Source.ID) == c.Shift.From { // and so not again, if the commit is repeated
		s.Skips = s.shiftedSkips(c.Source.ID, *c.Shift)
		s.Roots = s.Roots.shifted(c.Source.ID, *c.Shift)
	}
	if s.RootOf(c.Source.ID) != c.Source.Root {
		others := slices.DeleteFunc(slices.Clone(s.Sources), func(o Source) bool { return o.ID == c.Source.ID })
		s.Sources = append(others, c.Source)
	}
	if c.Order != nil {
		s.Controls = s.With(*c.Order)
		s.Streams = streamsAfter(s.Streams, *c.Order)
	}
	s.Zone = cmp.Or(s.Zone, c.Zone)
	if c.Stream != nil {
		s.Streams = s.advanced(c)
	}
	if c.Rows != nil {
		s.Layout = &c.Rows.Layout
		if c.Rows.Schema != nil {
			s.Schema = c.Rows.Schema
		}
	}
	s.Recent = slices.Clip(s.Recent)
	for _, e := range c.Entries {
		e.Source, e.Commit = s.Roots.label(c.Source.ID), c.ID
		s.Recent = append(s.Recent, e)
	}
	return s
}

// RootOf returns the root of a source, or "" if the table has none of that ID.
func (s State) RootOf(id string) string {
	for _, source := range s.Sources {
		if source.ID == id {
			return source.Root
		}
	}
	return ""
}

// CheckSource refuses a root other than the recorded one: its files may be those consumed, or others of the same names.
func (s State) CheckSource(source Source) error {
	if root := s.RootOf(source.ID); root != "" && !location.Same(root, source.Root) {
		return fmt.Errorf("the table's source %q is %s, not %s: pass --source-moved if these are the same files in a "+
			"new place, or --source-id NAME if they are other files", source.ID, root, source.Root)
	}
	return nil
}

// CheckLayout refuses a change of partitioning.
func (s State) CheckLayout(layout Layout) error {
	if s.Layout != nil && !s.Layout.Equal(layout) {
		return fmt.Errorf("the table is partitioned by %s, which cannot be changed to %s: ingest into a new table instead",
			s.Layout, layout)
	}
	return nil
}

// TimeZone returns the table's time zone, or "" while neither a folder nor a value depends on one.
func (s State) TimeZone() string {
	if s.Layout != nil && s.Layout.Zone != "" {
		return s.Layout.Zone
	}
	return s.Zone
}

// CheckZone refuses a change of the time zone in which times with no offset are read.
func (s State) CheckZone(zone string) error {
	if own := s.TimeZone(); own != "" && zone != "" && zone != own {
		return fmt.Errorf("the table's times were read in the time zone %s, which cannot be changed to %s: leave the "+
			"time zone out, or ingest into a new table", own, zone)
	}
	return nil
}

// Crowded reports whether the recent entries must be archived to keep the state within a payload.
func (s State) Crowded() bool { return len(s.Recent) > 0 && Size(s) > MaxStateSize }

// CheckRoomFor refuses a new source that the state has no room for.
func (s State) CheckRoomFor(source Source) error {
	if s.RootOf(source.ID) != "" {
		return nil
	}
	s.Recent = nil
	if Size(s.Shifted(source, nil)) > MaxStateSize {
		return fmt.Errorf("the table has %d sources, and its state has no room for another: use one that it has", len(s.Sources))
	}
	return nil
}

// NeedsFold reports whether the recent entries are due to be archived.
func (s State) NeedsFold() bool {
	size := Size(s.Recent)
	if s.Schema != nil && size > 0 {
		size += s.Schema.EncodedSize() / 3
	}
	return s.Head-s.Folded >= maxReceipts || size >= maxRecentSize
}
