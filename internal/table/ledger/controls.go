package ledger

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace-io/millrace/internal/store/location"
)

// The signals by which an operator steers a table, and the jobs that the first two may name.
const (
	Pause  = "pause"
	Resume = "resume"
	Skip   = "skip"
	Retry  = "retry"

	IngestJob  = "ingest"
	CompactJob = "compact"
)

// The orders that are no signal of an operator's.
const (
	BeganAgain = "began again" // the table has taken the place of one that was gone
	Accept     = "accept"      // that, and a stream's bad records, are as intended
	Forget     = "forget"      // a source is no longer watched
	Watch      = "watch"       // it is again
)

// Order is a signal that has been understood.
type Order struct {
	Signal string    `json:"signal"`
	Only   string    `json:"only,omitempty"` // the one job that is paused or resumed
	Files  []Pattern `json:"files,omitempty"`
	Source string    `json:"source,omitempty"` // to forget or watch
	Time   time.Time `json:"time,omitzero"`    // at which the table began again
}

// Overrides reports whether an earlier order has no effect left after this one.
func (o Order) Overrides(earlier Order) bool {
	switch o.Signal {
	case Pause, Resume:
		return (earlier.Signal == Pause || earlier.Signal == Resume) && (o.Only == "" || o.Only == earlier.Only)
	case Forget, Watch:
		return o.Source == earlier.Source
	case BeganAgain, Accept:
		return earlier.Signal == BeganAgain || earlier.Signal == o.Signal
	}
	return false
}

// Pattern is a file, a folder or a glob.
type Pattern struct {
	Text   Path   `json:"p"`                // under a source, or absolute if the table had none yet
	Source string `json:"source,omitempty"` // empty for any
	Undo   bool   `json:"undo,omitempty"`   // in a list of skips: an exception from those before it

	// AnyFolder marks a bare name, which also means the files of that name in all folders.
	AnyFolder bool `json:"anyFolder,omitempty"`
}

// IsGlob reports whether the pattern can stand for more than its own text.
func (p Pattern) IsGlob() bool { return strings.ContainsAny(string(p.Text), "*?[{") }

// isNameGlob reports whether the pattern is a glob that is tried on a file's name alone.
func (p Pattern) isNameGlob() bool { return p.IsGlob() && !strings.Contains(string(p.Text), "/") }

func (p Pattern) isAbsolute() bool { return location.IsAbs(string(p.Text)) }

// isPlainPath reports whether the pattern is one file or folder under a source.
func (p Pattern) isPlainPath() bool { return !p.IsGlob() && !p.AnyFolder && !p.isAbsolute() }

// Matches reports whether the pattern means a file. As in --exclude, a glob with no "/" is tried on the name alone.
// A file's pattern means its earlier copies too.
func (p Pattern) Matches(source Source, file Path) bool {
	original, isCopy := file.Original()
	return p.matches(source, file) || isCopy && p.matches(source, original)
}

func (p Pattern) matches(source Source, file Path) bool {
	text := string(p.Text)
	name := string(file)
	if p.isAbsolute() {
		name = location.Split(location.Join(source.Root, name)).Bare()
	}
	rest, starts := strings.CutPrefix(name, text)
	switch {
	case p.Source != "" && p.Source != source.ID:
		return false
	case starts && (rest == "" || rest[0] == '/'):
		return true
	case !p.IsGlob():
		return p.AnyFolder && path.Base(name) == text
	case !strings.Contains(text, "/"):
		return doublestar.MatchUnvalidated(text, path.Base(name))
	}
	return doublestar.MatchUnvalidated(text, name) || doublestar.MatchUnvalidated(text+"/**", name)
}

// Controls are what a table's operators have ordered. Skips are patterns and not entries, so that they can come before
// their files, and can never take the place of a consumed file's entry.
type Controls struct {
	IngestPaused  bool      `json:"ingestPaused,omitempty"`
	CompactPaused bool      `json:"compactPaused,omitempty"`
	Skips         []Pattern `json:"skips,omitempty"` // the last that matches decides

	Forgotten  []string  `json:"forgottenSources,omitempty"` // the IDs of sources and streams that status leaves out
	BeganAgain time.Time `json:"beganAgain,omitzero"`        // until that is accepted
}

// Skipped reports whether a file is to be passed over, unless it is consumed already.
func (c Controls) Skipped(source Source, file Path) bool {
	for _, p := range slices.Backward(c.Skips) {
		if p.Matches(source, file) {
			return !p.Undo
		}
	}
	return false
}

// With returns the controls after an order. Giving it twice changes nothing more.
func (c Controls) With(o Order) Controls {
	switch o.Signal {
	case Pause, Resume:
		if o.Only != CompactJob {
			c.IngestPaused = o.Signal == Pause
		}
		if o.Only != IngestJob {
			c.CompactPaused = o.Signal == Pause
		}
	case Skip, Retry:
		c.Skips = skipsAfter(c.Skips, o)
	case Forget, Watch:
		c.Forgotten = slices.DeleteFunc(slices.Clone(c.Forgotten), func(id string) bool { return id == o.Source })
		if o.Signal == Forget {
			c.Forgotten = append(c.Forgotten, o.Source)
		} else if len(c.Forgotten) == 0 {
			c.Forgotten = nil
		}
	case BeganAgain:
		c.BeganAgain = o.Time
	case Accept:
		c.BeganAgain = time.Time{}
	}
	return c
}

func skipsAfter(skips []Pattern, o Order) []Pattern {
	skips = slices.Clone(skips)
	for _, p := range o.Files {
		p.Undo = p.Undo || o.Signal == Retry
		skips = slices.DeleteFunc(skips, p.replaces)
		if !p.Undo || slices.ContainsFunc(skips, p.mayUndo) {
			skips = append(skips, p)
		}
	}
	if !slices.ContainsFunc(skips, func(p Pattern) bool { return !p.Undo }) {
		return nil
	}
	return skips
}

// Pauses returns the orders that put the controls' pauses on another table, or on an older copy of this one.
func (c Controls) Pauses() (orders []Order) {
	if c.IngestPaused {
		orders = append(orders, Order{Signal: Pause, Only: IngestJob})
	}
	if c.CompactPaused {
		orders = append(orders, Order{Signal: Pause, Only: CompactJob})
	}
	return orders
}

// Orders does the same for all of the controls. They lift nothing that the other table has.
func (c Controls) Orders() []Order {
	orders := c.Pauses()
	if len(c.Skips) > 0 {
		orders = append(orders, Order{Signal: Skip, Files: c.Skips})
	}
	if !c.BeganAgain.IsZero() {
		orders = append(orders, Order{Signal: BeganAgain, Time: c.BeganAgain})
	}
	return orders
}

// replaces reports whether the pattern surely means all files that an older one does.
func (p Pattern) replaces(old Pattern) bool {
	if p.Source != "" && p.Source != old.Source || old.AnyFolder && !p.AnyFolder && p.Text != "**" {
		return false
	}
	if p.Text == "**" || p.Text == old.Text {
		return true
	}
	if p.isNameGlob() { // the older one may be a folder, with other names in it
		return false
	}
	if old.IsGlob() || p.isAbsolute() || old.isAbsolute() {
		return false
	}
	return p.Matches(Source{ID: old.Source}, old.Text)
}

// mayUndo reports whether the pattern and an older skip can have a file in common.
func (p Pattern) mayUndo(old Pattern) bool {
	if old.Undo {
		return false
	}
	if !p.isPlainPath() || !old.isPlainPath() {
		return true
	}
	return strings.HasPrefix(string(p.Text), string(old.Text)) || strings.HasPrefix(string(old.Text), string(p.Text))
}

// Fingerprint names the controls in few bytes.
func (c Controls) Fingerprint() string {
	data, _ := json.Marshal(c) // it holds nothing that cannot be encoded
	return PageID(data)
}

var globSigns = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`)

// Escape spells a name as the pattern that means it alone.
func Escape(name string) string {
	if (Pattern{Text: Path(name)}).IsGlob() {
		return globSigns.Replace(name)
	}
	return name
}
