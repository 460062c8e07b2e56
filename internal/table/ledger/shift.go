package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/store/location"
)

// A file is known by its path under its source's root. If the root is moved up or down, say from landing/2026 to landing,
// the same files have other paths. Pages never change, so their entries are translated as they are read: each has the
// number of the root that it was made under in its source's ID.

// Shift moves a source's root up or down.
type Shift struct {
	From string `json:"from"`           // the root before
	Up   Path   `json:"up,omitempty"`   // its path under the new root
	Down Path   `json:"down,omitempty"` // or the new root's path under it
}

// Roots has, for each source that was shifted, the paths of all its roots under the highest. The last is the present one.
type Roots map[string][]Path

// Shifted returns the state with a source at a new root.
func (s State) Shifted(source Source, shift *Shift) State {
	return s.with(Commit{Source: source, Shift: shift})
}

func joinPaths(folder, name Path) Path {
	if folder == "" || name == "" {
		return folder + name
	}
	return folder + "/" + name
}

func (r Roots) shifted(source string, shift Shift) Roots {
	roots := slices.Clone(r[source])
	if len(roots) == 0 {
		roots = []Path{""}
	}
	next := joinPaths(roots[len(roots)-1], shift.Down)
	for up := shift.Up; up != ""; up = parentOf(up) {
		if next != "" {
			next = parentOf(next)
			continue
		}
		for i := range roots { // the new root is the highest so far
			roots[i] = joinPaths(up, roots[i])
		}
		break
	}
	all := Roots{}
	maps.Copy(all, r)
	all[source] = append(roots, next)
	return all
}

func parentOf(p Path) Path { return p[:max(strings.LastIndexByte(string(p), '/'), 0)] }

// label is what a new entry of a source has as that source's ID. Labels sort in the order of their roots, which keeps the
// later of two entries for one file last in a page.
func (r Roots) label(source string) string {
	if len(r[source]) == 0 {
		return source
	}
	return fmt.Sprintf("%s/%04d", source, len(r[source])-1)
}

// underHighest returns a stored entry's source, and its path under the highest root of that.
func (r Roots) underHighest(stored Entry) (source string, name Path) {
	source, label, _ := strings.Cut(stored.Source, "/")
	number := 0
	if label != "" {
		number, _ = strconv.Atoi(label) // label wrote it
	}
	if roots := r[source]; number < len(roots) {
		return source, joinPaths(roots[number], stored.Path)
	}
	return source, stored.Path
}

// Translate gives a stored entry its path under its source's present root. It reports false for a file outside that.
func (r Roots) Translate(stored Entry) (Entry, bool) {
	if len(r) == 0 {
		return stored, true
	}
	e := stored
	e.Source, e.Path = r.underHighest(stored)
	roots := r[e.Source]
	if len(roots) == 0 || roots[len(roots)-1] == "" {
		return e, true
	}
	name, inside := strings.CutPrefix(string(e.Path), string(roots[len(roots)-1])+"/")
	e.Path = Path(name)
	return e, inside
}

// HighestRoot returns the location that holds all files that a source has ever had.
func (s State) HighestRoot(source Source) string {
	root := source.Root
	if roots := s.Roots[source.ID]; len(roots) > 0 {
		for up := roots[len(roots)-1]; up != ""; up = parentOf(up) {
			root, _ = location.Parent(root)
		}
	}
	return root
}

// UnderHighestRoot returns a stored entry's source, and its path under the [State.HighestRoot] of that.
func (s State) UnderHighestRoot(stored Entry) (source string, name Path) {
	return s.Roots.underHighest(stored)
}

// shiftedSkips keeps the skips on their files, by spelling out the root that their paths were meant under.
func (s State) shiftedSkips(source string, shift Shift) (skips []Pattern) {
	root := location.Split(shift.From).Bare()
	for _, p := range s.Skips {
		text := string(p.Text)
		if p.isNameGlob() || p.isAbsolute() || p.Source != "" && p.Source != source {
			skips = append(skips, p)
			continue
		}
		if p.AnyFolder || p.Source == "" && len(s.Sources)+len(s.Streams) > 1 {
			skips = append(skips, p)
		}
		whole := root + "/" + text
		if p.IsGlob() {
			whole = Escape(root) + "/" + text
		}
		skips = append(skips, Pattern{Text: Path(whole), Source: source, Undo: p.Undo})
	}
	return skips
}
