// Package store is the file system as the rest of Millrace sees it: a tree of files under one root.
//
// Paths are relative to the root and use "/". A file that is absent is [fs.ErrNotExist]. Whatever a method writes is
// durable when it returns, unless it says otherwise.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ErrInTheWay says that a move cannot be made until someone changes its target.
var ErrInTheWay = errors.New("files cannot be put in place")

// Info describes a file or a folder.
type Info struct {
	Path    string
	Dir     bool
	Size    int64
	ModTime time.Time
	Version string // changes when the file does
	Special bool   // a link, a pipe or the like, which only [Store.List] does not follow
	Access  Access
}

// Access says who may use a file.
type Access struct {
	Mode         fs.FileMode
	Owner, Group int
}

// Reader is an open file.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Writer is a file being written. Nothing is at its path until Commit returns.
type Writer interface {
	io.Writer
	// Allow gives the file to the users of another. It keeps the owner only if the process may give files away.
	Allow(Access) error
	Commit() error
	Abort() // does nothing after Commit
}

// Move is a file's way from one path to another.
type Move struct {
	From, To string
	Size     int64
	Evicts   []Info // files beside To that the caller will then remove
}

// Filter says whether a walk takes a file, or enters a folder.
type Filter func(path string, dir bool) bool

// Store is a tree of files.
type Store interface {
	// Location is the root, as [Resolve] spells it.
	Location() string
	// Walk visits the files under the root that pass the filter, as do all their folders. A folder that cannot be
	// read is an error.
	Walk(ctx context.Context, filter Filter, visit func(Info) error) error
	// List returns what is directly in a folder, by name; nothing if the folder is absent.
	List(ctx context.Context, dir string) ([]Info, error)
	Stat(ctx context.Context, path string) (Info, error)
	Open(ctx context.Context, path string) (Reader, error)
	// Create starts a file that replaces any at its path.
	Create(ctx context.Context, path string) (Writer, error)
	// CreateIfAbsent writes a whole file, or returns [fs.ErrExist]. Of several racing callers exactly one succeeds.
	CreateIfAbsent(ctx context.Context, path string, data []byte) error
	// Restore writes a file that was there before, about as old as it was if the store can, but never of the same
	// version: a removal that is repeated must not take it. If the path is taken it returns [fs.ErrExist].
	Restore(ctx context.Context, path, version string, data io.Reader) error
	// Prepare checks, as far as can be known, that moves can be made. If not, the error is [ErrInTheWay],
	// or [fs.ErrNotExist] for a file that is not as it was written.
	Prepare(ctx context.Context, moves []Move) error
	// Move makes moves that may have been made already, each as one step. A file that is at neither of its paths is
	// [fs.ErrNotExist].
	Move(ctx context.Context, moves []Move) error
	// Remove deletes a file, or a folder with all in it, if it is there. The deletion need not be durable.
	Remove(ctx context.Context, path string) error
	// Settle makes the deletions in a folder durable.
	Settle(ctx context.Context, dir string) error
	// Scratch returns a local file with no name, for data that does not fit in memory.
	Scratch(dir string) (*os.File, error)
}

// Open returns the store at a location that [Resolve] returned. It does no I/O.
func Open(location string) Store { return local{location} }

var scheme = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*)://`)

// Resolve gives a path or a URL its one spelling: absolute, and with the symbolic links that exist followed.
func Resolve(location string) (string, error) {
	path := location
	if strings.HasPrefix(location, "file:/") {
		u, err := url.Parse(location)
		if err != nil || u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
			return "", errors.New("a file URL must have no host, user or query, as in file:///data/landing") // it may hold a password
		}
		path = u.Path
	} else if m := scheme.FindStringSubmatch(location); m != nil {
		return "", fmt.Errorf("%s:// locations are not supported: give a folder on a local disk", m[1])
	}
	if path == "" {
		return "", fmt.Errorf("a location is empty")
	}
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = home + path[1:]
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return followLinks(path), nil
}

func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(followLinks(dir), filepath.Base(path))
	}
	return path
}

// Within returns a location's path under a root ("" for the root itself), if it lies there.
func Within(root, location string) (string, bool) {
	if location == root {
		return "", true
	}
	return strings.CutPrefix(location, strings.TrimSuffix(root, "/")+"/")
}

// Overlap reports whether one of two locations lies in the other.
func Overlap(a, b string) bool {
	_, aInB := Within(b, a)
	_, bInA := Within(a, b)
	return aInB || bInA
}

// Parent returns the location above one, if there is any.
func Parent(location string) (string, bool) {
	parent := filepath.Dir(location)
	return parent, parent != location
}

// ReadFile reads a whole file.
func ReadFile(ctx context.Context, s Store, path string) ([]byte, error) {
	r, err := s.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(io.NewSectionReader(r, 0, 1<<62))
}

// WriteFile writes a whole file, replacing any at its path.
func WriteFile(ctx context.Context, s Store, path string, data []byte) error {
	w, err := s.Create(ctx, path)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// Exists reports whether there is a file or a folder at a path.
func Exists(ctx context.Context, s Store, path string) (bool, error) {
	_, err := s.Stat(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// Hidden reports whether Hive's convention hides a name from readers.
func Hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }

// unfinished are the endings, in lower case, of what a writer will rename when it is done.
var unfinished = []string{".tmp", ".writing", ".tmp.avro", "._copying_", ".inprogress"}

// Unfinished reports whether a name says that its file or folder is still being written.
func Unfinished(name string) bool {
	lower := strings.ToLower(name)
	return slices.ContainsFunc(unfinished, func(end string) bool { return strings.HasSuffix(lower, end) })
}

// Watched remembers a read that failed, so that a store's fault is not taken for a fault of the file's format.
// Its reads must lie within the file.
type Watched struct {
	io.ReaderAt
	Err error
}

// ReadAt implements [io.ReaderAt].
func (w *Watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if n < len(p) {
		w.Err = err
	}
	return n, err
}
