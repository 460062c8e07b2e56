package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace-io/millrace/internal/location"
)

// walkBatch is how many of a folder's entries are in memory at once.
const walkBatch = 4096

// walker follows symbolic links, but never so that a file is met under two names: a second name would be a second
// identity, and the file's rows would be taken twice.
type walker struct {
	local
	only   map[string]bool // true for the folders to look in, and false for those on the way to them
	filter Filter
	visit  func(Info) error
	seen   map[string]string // the names of what was reached through links, by its real path
}

func (l local) Walk(ctx context.Context, filter Filter, visit func(Info) error, folders ...string) error {
	only := map[string]bool{}
	for _, folder := range folders {
		for dir := path.Dir(folder); dir != "."; dir = path.Dir(dir) {
			only[dir] = false
		}
		only[folder] = true
	}
	w := walker{l, only, filter, visit, map[string]string{}}
	return w.folder(ctx, "", followLinks(l.root), false)
}

func (w *walker) folder(ctx context.Context, dir, actual string, linked bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	f, err := os.OpenFile(actual, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err == nil {
		defer f.Close()
	}
	for err == nil {
		var entries []fs.DirEntry
		if entries, err = f.ReadDir(walkBatch); err == nil {
			if err := w.entries(ctx, dir, actual, entries, linked); err != nil {
				return err
			}
			err = ctx.Err()
		}
	}
	if errors.Is(err, io.EOF) || os.IsNotExist(err) && dir != "" { // removed since its parent was read
		return nil
	}
	return err
}

func (w *walker) entries(ctx context.Context, dir, actual string, entries []fs.DirEntry, linked bool) (err error) {
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if dir != "" {
		dir += "/"
	}
	actual = strings.TrimSuffix(actual, "/") + "/"
	for _, e := range entries {
		name, target := dir+e.Name(), actual+e.Name()
		if !w.leadsOn(name) {
			continue
		}
		if e.Type()&fs.ModeSymlink != 0 {
			err = w.link(ctx, name, target)
		} else if w.filter(name, e.IsDir()) {
			err = w.entry(ctx, name, target, e.IsDir(), linked)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leadsOn reports whether a name lies in one of the folders to look in, or on the way to it.
func (w *walker) leadsOn(name string) bool {
	_, leads := w.only[name]
	for ; len(w.only) > 0 && !leads && name != "."; name = path.Dir(name) {
		leads = w.only[name]
	}
	return leads || len(w.only) == 0
}

func (w *walker) link(ctx context.Context, name, link string) error {
	stat, err := os.Stat(link)
	if err != nil {
		if w.filter(name, true) {
			return &fs.PathError{Op: "follow the link", Path: link, Err: errors.Unwrap(err)}
		}
		return nil
	}
	if !w.filter(name, stat.IsDir()) {
		return nil
	}
	return w.entry(ctx, name, followLinks(link), stat.IsDir(), true)
}

func (w *walker) entry(ctx context.Context, name, actual string, dir, linked bool) error {
	if linked {
		if w.hasOwnName(actual, dir) {
			return nil
		}
		if len(w.only) > 0 {
			return ErrPartial
		}
		// Picking one of two links would not do: once it points elsewhere, the other looks new.
		if first, seen := w.seen[actual]; seen {
			return fmt.Errorf("%s and %s both lead to %s: remove one link, or leave it out with --exclude", w.abs(first), w.abs(name), actual)
		}
		w.seen[actual] = name
	}
	if dir {
		return w.folder(ctx, name, actual, linked)
	}
	stat, err := os.Stat(actual)
	switch {
	case os.IsNotExist(err):
		return nil
	case err != nil:
		return err
	case !stat.Mode().IsRegular():
		return nil
	default:
		return w.visit(infoOf(name, stat))
	}
}

// hasOwnName reports whether the walk reaches a real path without any link.
func (w *walker) hasOwnName(actual string, dir bool) bool {
	name, inside := location.Within(followLinks(w.root), actual)
	for ; inside && name != "" && name != "."; name, dir = path.Dir(name), true {
		if !w.filter(name, dir) {
			return false
		}
	}
	return inside
}
