package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store/location"
)

const (
	walkBatch = 4096 // how many of a folder's entries are in memory at once
	statsEach = 32   // the files that are worth a goroutine
)

// walker follows symbolic links, but never so that a file is met under two names: a second name would be a second
// identity, and the file's rows would be taken twice.
type walker struct {
	local
	only   map[string]bool // true for the folders to look in, and false for those on the way to them
	filter Filter
	visit  func(Info) error
	seen   map[string]string // the names of what was reached through links, by its real path
	unread Incomplete
}

func (l local) Walk(ctx context.Context, filter Filter, visit func(Info) error, folders ...string) error {
	only := map[string]bool{}
	for _, folder := range folders {
		for dir := path.Dir(folder); dir != "."; dir = path.Dir(dir) {
			only[dir] = false
		}
		only[folder] = true
	}
	w := walker{local: l, only: only, filter: filter, visit: visit, seen: map[string]string{}}
	if err := w.folder(ctx, "", followLinks(l.root), false); err != nil {
		return err
	}
	return w.unread.orNil()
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
	if dir == "" || ctx.Err() != nil {
		return err
	}
	w.unread.add(dir, err)
	return nil
}

func (w *walker) entries(ctx context.Context, dir, actual string, entries []fs.DirEntry, linked bool) (err error) {
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if dir != "" {
		dir += "/"
	}
	actual = strings.TrimSuffix(actual, "/") + "/"
	var files []string
	for _, e := range entries {
		switch name, target := dir+e.Name(), actual+e.Name(); {
		case !w.leadsOn(name):
		case e.Type()&fs.ModeSymlink != 0:
			if err = w.files(dir, actual, &files); err == nil {
				err = w.link(ctx, name, target)
			}
		case !w.filter(name, e.IsDir()):
		case !e.IsDir() && !linked:
			files = append(files, e.Name())
		default:
			if err = w.files(dir, actual, &files); err == nil {
				err = w.entry(ctx, name, target, e.IsDir(), linked)
			}
		}
		if err != nil {
			return err
		}
	}
	return w.files(dir, actual, &files)
}

// files visits and forgets some files of one folder. It looks at several at once, since that is most of a walk's time.
func (w *walker) files(dir, actual string, pending *[]string) error {
	names := *pending
	*pending = names[:0]
	infos := make([]Info, len(names))
	failures := make([]error, len(names))
	err := parallel.For(len(names), min(1+len(names)/statsEach, runtime.GOMAXPROCS(0)), func(i int) error {
		infos[i], failures[i] = regular(dir+names[i], actual+names[i])
		return nil
	})
	for i := 0; err == nil && i < len(infos); i++ {
		if failures[i] != nil {
			w.unread.add(dir+names[i], failures[i])
		} else if infos[i].Path != "" {
			err = w.visit(infos[i])
		}
	}
	return err
}

// regular returns nothing for what is gone, or is no ordinary file.
func regular(name, actual string) (Info, error) {
	stat, err := os.Stat(actual)
	if err == nil && stat.Mode().IsRegular() {
		return infoOf(name, stat), nil
	} else if os.IsNotExist(err) {
		err = nil
	}
	return Info{}, err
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
			w.unread.add(name, &fs.PathError{Op: "follow the link", Path: link, Err: errors.Unwrap(err)})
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
	info, err := regular(name, actual)
	if info.Path == "" {
		return err
	}
	return w.visit(info)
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
