package discover

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file keeps consumed files from looking new when an operator gives their source another root or another ID.

// nameAndSize is what a file keeps when it is moved or copied to another folder.
type nameAndSize struct {
	name string
	size int64
}

// anywhere identifies a version of a file whatever folder it is in.
func anywhere(f ledger.FileVersion) ledger.FileVersion {
	return ledger.FileVersion{Path: ledger.Path(path.Base(string(f.Path))), Size: f.Size, Version: f.Version}
}

func nameAndSizeOf(f ledger.FileVersion) nameAndSize {
	return nameAndSize{path.Base(string(f.Path)), f.Size}
}

// move compares the files at a source's new root with those that were consumed at the old one.
type move struct {
	source   store.Store
	job      protocol.Job
	from     string
	consumed map[ledger.Path]ledger.FileVersion
	present  map[ledger.Path]ledger.FileVersion
}

// FindShift works out how the paths in a ledger apply to its source's new root. It returns nil if they apply as they are,
// and refuses a root under which consumed files may lie at other paths.
func FindShift(ctx context.Context, source store.Store, job protocol.Job, state ledger.State, pages ledger.PageReader) (*ledger.Shift, error) {
	m := move{source: source, job: job, from: state.RootOf(job.Source.ID), present: map[ledger.Path]ledger.FileVersion{}}
	files, _, err := WalkAll(ctx, source, job)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		m.present[f.Path] = f.FileVersion
	}
	m.consumed, err = consumedOf(state, pages, job.Source.ID)
	if err != nil {
		return nil, err
	}
	shift, err := m.choose(ctx)
	if err != nil {
		return nil, err
	}
	after := state.Shifted(job.Source, shift)
	m.consumed, err = consumedOf(after, pages, job.Source.ID)
	if err != nil {
		return nil, err
	}
	return shift, m.checkLookalikes(after.Controls)
}

func consumedOf(state ledger.State, pages ledger.PageReader, source string) (map[ledger.Path]ledger.FileVersion, error) {
	files := map[ledger.Path]ledger.FileVersion{}
	err := state.Scan(0, pages, func(e ledger.Entry) {
		if e.Source == source && e.Status == ledger.Consumed {
			files[e.Path] = e.FileVersion
		}
	})
	return files, err
}

// nesting returns the shift from the old root to the new one, if one lies in the other.
func (m move) nesting() *ledger.Shift {
	if under, inside := location.Within(m.job.Source.Root, m.from); inside {
		return &ledger.Shift{From: m.from, Up: ledger.Path(under)}
	}
	if under, inside := location.Within(m.from, m.job.Source.Root); inside {
		return &ledger.Shift{From: m.from, Down: ledger.Path(under)}
	}
	return nil
}

// stayedAt returns the path under the new root of a file that has not moved, or "" if it lies outside.
func stayedAt(shift ledger.Shift, name ledger.Path) ledger.Path {
	if shift.Up != "" {
		return shift.Up + "/" + name
	}
	if rest, inside := strings.CutPrefix(string(name), string(shift.Down)+"/"); inside {
		return ledger.Path(rest)
	}
	return ""
}

// choose decides between the two readings of a root that lies above or below the old one: the files have stayed where they
// were, or they have moved along with the root.
func (m move) choose(ctx context.Context) (*ledger.Shift, error) {
	shift := m.nesting()
	if shift == nil {
		return nil, nil
	}
	stayed := 0
	var along []ledger.Path
	for _, name := range slices.Sorted(maps.Keys(m.consumed)) {
		if _, there := m.present[stayedAt(*shift, name)]; there {
			stayed++
		}
		if m.movedAlong(*shift, name) {
			along = append(along, name)
		}
	}
	if stayed == 0 && len(along) > 0 {
		return nil, nil
	}
	if stayed == 0 {
		oldRootStays, err := store.Exists(ctx, store.Open(m.from), "")
		if !oldRootStays {
			return nil, err
		}
	}
	for _, name := range along {
		if err := m.checkDiffers(ctx, name, stayedAt(*shift, name)); err != nil {
			return nil, err
		}
	}
	return shift, nil
}

// movedAlong reports whether the file at a consumed file's old path looks like it, and is not just another that has stayed.
func (m move) movedAlong(shift ledger.Shift, name ledger.Path) bool {
	now, there := m.present[name]
	if !there || now.Size != m.consumed[name].Size {
		return false
	}
	back := ledger.Shift{Up: shift.Down, Down: shift.Up}
	stayed, known := m.consumed[stayedAt(back, name)]
	return !known || stayed.Size != now.Size
}

// checkDiffers refuses a file that has a consumed file's old path and its size, unless that one is there to show other bytes.
func (m move) checkDiffers(ctx context.Context, name, stayed ledger.Path) error {
	if _, there := m.present[stayed]; there {
		same, err := store.SameBytes(ctx, store.Ref{Store: m.source, Path: string(name)}, store.Ref{Store: m.source, Path: string(stayed)})
		if err != nil || !same {
			return err
		}
	}
	return fault.Settingsf("some of the consumed files of %s are still there, but %s looks like one that was moved or copied up or "+
		"down, and could be loaded again: move it back, or leave it out with --exclude", m.from, location.Join(m.job.Source.Root, string(name)))
}

// checkLookalikes refuses a file that would be pending, and that looks like a consumed one which is not at its path. Where the
// other files are as the ledger says, a name and a size that many share are not enough for that.
func (m move) checkLookalikes(controls ledger.Controls) error {
	lost := map[nameAndSize][]ledger.FileVersion{}
	namesakes := map[string]int{}
	recognised := 0
	for name, f := range m.consumed {
		namesakes[nameAndSizeOf(f).name]++
		if now, there := m.present[name]; there && now.Size == f.Size {
			recognised++
		} else {
			lost[nameAndSizeOf(f)] = append(lost[nameAndSizeOf(f)], f)
		}
	}
	versions := map[ledger.FileVersion]ledger.FileVersion{}
	for _, files := range lost {
		for _, f := range files {
			versions[anywhere(f)] = f
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.present)) {
		f := m.present[name]
		like := nameAndSizeOf(f)
		if _, known := m.consumed[name]; known || len(lost[like]) == 0 || controls.Skipped(m.job.Source, name) {
			continue
		}
		was, sameVersion := versions[anywhere(f)]
		if !sameVersion {
			was = lost[like][0]
		}
		if sameVersion || recognised == 0 || namesakes[like.name] == 1 {
			return fault.Settingsf("%s looks like the consumed file %s, and would be loaded again: with --source-moved, give the folder "+
				"under which the files have the paths that they had under %s; if they are other files, give --source-id NAME instead",
				location.Join(m.job.Source.Root, string(name)), was.Path, m.from)
		}
	}
	return nil
}

// CheckNewSource refuses a source's first files if one was consumed from another source, and has been moved or copied since.
func CheckNewSource(ctx context.Context, source store.Store, id string, files []Found, state ledger.State, pages ledger.PageReader) error {
	if state.RootOf(id) != "" || len(state.Sources) == 0 || len(files) == 0 {
		return nil
	}
	// A file of the same name and size is a suspect if it has the same version too, or the same path.
	suspects := map[ledger.FileVersion]ledger.Path{}
	for _, f := range files {
		suspects[anywhere(f.FileVersion)] = f.Path
		suspects[ledger.FileVersion{Path: f.Path, Size: f.Size}] = f.Path
	}
	var refusal error
	err := state.Scan(0, pages, func(e ledger.Entry) {
		if refusal != nil || e.Status != ledger.Consumed || e.Size == 0 {
			return
		}
		name, sameVersion := suspects[anywhere(e.FileVersion)]
		if !sameVersion {
			name = suspects[ledger.FileVersion{Path: e.Path, Size: e.Size}]
		}
		if name == "" {
			return
		}
		old := store.Ref{Store: store.Open(state.RootOf(e.Source)), Path: string(e.Path)}
		same, err := store.SameBytes(ctx, old, store.Ref{Store: source, Path: string(name)})
		if same || err != nil && sameVersion { // the old file may be out of reach for good
			refusal = loadedAgain(name, e.Source, id)
		}
	})
	return cmp.Or(err, ctx.Err(), refusal)
}
