package ledger

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace-io/millrace/internal/location"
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

// Order is a signal that has been understood.
type Order struct {
	Signal string    `json:"signal"`
	Only   string    `json:"only,omitempty"` // the one job that is paused or resumed
	Files  []Pattern `json:"files,omitempty"`
}

// Pattern is a file, a folder or a glob.
type Pattern struct {
	Text   Path   `json:"p"`                // under a source, or absolute if the table had none yet
	Source string `json:"source,omitempty"` // empty for any
	Undo   bool   `json:"undo,omitempty"`   // in a list of skips: an exception from those before it
}

// IsGlob reports whether the pattern can stand for more than its own text.
func (p Pattern) IsGlob() bool { return strings.ContainsAny(string(p.Text), "*?[{") }

// Matches reports whether the pattern means a file. As in --exclude, a glob with no "/" is tried on the name alone.
func (p Pattern) Matches(source Source, file Path) bool {
	text, name := string(p.Text), string(file)
	if location.IsAbs(text) {
		name = location.Split(location.Join(source.Root, name)).Bare()
	}
	switch rest, starts := strings.CutPrefix(name, text); {
	case p.Source != "" && p.Source != source.ID:
		return false
	case starts && (rest == "" || rest[0] == '/'):
		return true
	case !p.IsGlob():
		return false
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
	if paused := o.Signal == Pause; paused || o.Signal == Resume {
		if o.Only != CompactJob {
			c.IngestPaused = paused
		}
		if o.Only != IngestJob {
			c.CompactPaused = paused
		}
	}
	c.Skips = slices.Clone(c.Skips)
	for _, p := range o.Files {
		c.Skips = slices.DeleteFunc(c.Skips, p.replaces)
		if p.Undo = o.Signal == Retry; !p.Undo || slices.ContainsFunc(c.Skips, p.mayUndo) {
			c.Skips = append(c.Skips, p)
		}
	}
	if !slices.ContainsFunc(c.Skips, func(p Pattern) bool { return !p.Undo }) {
		c.Skips = nil
	}
	return c
}

// replaces reports whether the pattern surely means all files that an older one does.
func (p Pattern) replaces(old Pattern) bool {
	if p.Source != "" && p.Source != old.Source {
		return false
	}
	byName := p.IsGlob() && !strings.Contains(string(p.Text), "/") // the older one may be a folder, with other names in it
	return p.Text == "**" || p.Text == old.Text ||
		!byName && !old.IsGlob() && !location.IsAbs(string(p.Text)) && !location.IsAbs(string(old.Text)) && p.Matches(Source{ID: old.Source}, old.Text)
}

// mayUndo reports whether the pattern and an older skip can have a file in common.
func (p Pattern) mayUndo(old Pattern) bool {
	plain := func(p Pattern) bool { return !p.IsGlob() && !location.IsAbs(string(p.Text)) }
	return !old.Undo && (!plain(p) || !plain(old) || strings.HasPrefix(string(p.Text), string(old.Text)) ||
		strings.HasPrefix(string(old.Text), string(p.Text)))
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
