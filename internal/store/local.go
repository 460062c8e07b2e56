package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/millrace-io/millrace/internal/parallel"
)

// syncers is how many folders are synced at once; the file system joins their flushes.
const syncers = 16

// local is a folder on a POSIX file system.
type local struct{ root string }

func (l local) Location() string { return l.root }

func (l local) abs(name string) string { return filepath.Join(l.root, name) }

func infoOf(name string, stat fs.FileInfo) Info {
	return Info{
		Path: name, Dir: stat.IsDir(), Size: stat.Size(), ModTime: stat.ModTime(),
		Version: strconv.FormatInt(stat.ModTime().UnixNano(), 10),
	}
}

func (l local) Stat(_ context.Context, name string) (Info, error) {
	stat, err := os.Stat(l.abs(name))
	if err != nil {
		return Info{}, err
	}
	return infoOf(name, stat), nil
}

func (l local) List(_ context.Context, dir string) ([]Info, error) {
	entries, err := os.ReadDir(l.abs(dir))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	infos := make([]Info, 0, len(entries))
	for _, e := range entries {
		stat, err := e.Info()
		if os.IsNotExist(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		infos = append(infos, infoOf(path.Join(dir, e.Name()), stat))
	}
	return infos, nil
}

func (l local) Open(_ context.Context, name string) (Reader, error) { return os.Open(l.abs(name)) }

func (l local) Remove(_ context.Context, name string) error {
	if name == "" || name == "." || !filepath.IsLocal(name) {
		return fmt.Errorf("remove %q: not a path under %s", name, l.root)
	}
	return os.RemoveAll(l.abs(name))
}

func (l local) Scratch(dir string) (*os.File, error) {
	f, err := l.temporary(l.abs(dir))
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (l local) temporary(dir string) (*os.File, error) {
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, ".tmp-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
}

// makeFolder creates a folder and those above it, durably.
func makeFolder(dir string) error {
	err := os.Mkdir(dir, 0o777)
	if os.IsNotExist(err) {
		if err = makeFolder(filepath.Dir(dir)); err == nil {
			err = os.Mkdir(dir, 0o777)
		}
	}
	switch {
	case os.IsExist(err):
		return nil
	case err != nil:
		return err
	default:
		return syncFolder(filepath.Dir(dir))
	}
}

func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type localWriter struct {
	*bufio.Writer
	file   *os.File
	target string
	place  func(from, to string) error
}

func (l local) Create(_ context.Context, name string) (Writer, error) {
	return l.create(name, os.Rename)
}

func (l local) create(name string, place func(from, to string) error) (Writer, error) {
	f, err := l.temporary(filepath.Dir(l.abs(name)))
	if err != nil {
		return nil, err
	}
	return &localWriter{bufio.NewWriterSize(f, 32<<10), f, l.abs(name), place}, nil
}

// Commit syncs the data before it gives it the name: the other way round, a power cut could leave a partial file.
func (w *localWriter) Commit() error {
	defer w.Abort()
	if err := errors.Join(w.Flush(), w.file.Sync(), w.file.Close()); err != nil {
		return err
	}
	if err := w.place(w.file.Name(), w.target); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(w.target))
}

func (w *localWriter) Abort() {
	_ = w.file.Close()
	_ = os.Remove(w.file.Name())
}

// CreateIfAbsent links a finished file to its name, which is atomic and fails if the name is taken.
func (l local) CreateIfAbsent(_ context.Context, name string, data []byte) error {
	w, err := l.create(name, os.Link)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// targetFolders lists the folders that moves lead into, with those above them if asked.
func targetFolders(moves []Move, above bool) []string {
	folders := map[string]bool{}
	for _, m := range moves {
		for dir := path.Dir(m.To); !folders[dir]; dir = path.Dir(dir) {
			if folders[dir] = true; !above {
				break
			}
		}
	}
	return slices.Sorted(maps.Keys(folders))
}

// Prepare creates nothing, so that a commit that is then refused leaves no empty partition.
func (l local) Prepare(ctx context.Context, moves []Move) error {
	if len(moves) == 0 {
		return nil
	}
	for _, m := range moves {
		if err := l.check(m.From, m.Size); err != nil {
			return err
		}
	}
	staged, err := os.Stat(l.abs(moves[0].From))
	if err != nil {
		return err
	}
	for _, dir := range targetFolders(moves, false) {
		if err := errors.Join(ctx.Err(), canRenameInto(l.abs(dir), staged)); err != nil {
			return err
		}
	}
	return nil
}

func canRenameInto(dir string, file fs.FileInfo) error {
	const writeAndSearch = 0o3
	stat, err := os.Stat(dir)
	switch {
	case os.IsNotExist(err):
		if _, err := os.Lstat(dir); err == nil {
			return fmt.Errorf("%w: %s is a link to nothing", ErrInTheWay, dir)
		}
		return canRenameInto(filepath.Dir(dir), file)
	case errors.Is(err, syscall.ENOTDIR), os.IsPermission(err):
		return canRenameInto(filepath.Dir(dir), file) // the cause is further up
	case err != nil:
		return err
	case !stat.IsDir():
		return fmt.Errorf("%w: %s is a file, not a folder", ErrInTheWay, dir)
	case stat.Sys().(*syscall.Stat_t).Dev != file.Sys().(*syscall.Stat_t).Dev:
		return fmt.Errorf("%w: %s is on another file system than the rest of the table", ErrInTheWay, dir)
	}
	if err := syscall.Access(dir, writeAndSearch); err != nil {
		return fmt.Errorf("%w: write to %s: %w", ErrInTheWay, dir, err)
	}
	return nil
}

func (l local) check(name string, size int64) error {
	stat, err := os.Stat(l.abs(name))
	if err == nil && stat.Size() != size {
		return fmt.Errorf("%s has %d bytes, not %d: the file that was written there: %w", l.abs(name), stat.Size(), size, fs.ErrNotExist)
	}
	return err
}

// Move syncs the folders of moves that were made already too: the process that made them may have died first.
func (l local) Move(ctx context.Context, moves []Move) error {
	for _, m := range moves {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := l.check(m.From, m.Size)
		if err == nil {
			if err = os.MkdirAll(filepath.Dir(l.abs(m.To)), 0o777); err == nil {
				err = os.Rename(l.abs(m.From), l.abs(m.To))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			if err = l.check(m.To, m.Size); err != nil {
				err = fmt.Errorf("%s is neither there nor at %s: %w", l.abs(m.From), l.abs(m.To), err)
			}
		}
		if err != nil {
			return err
		}
	}
	folders := targetFolders(moves, true)
	return parallel.For(len(folders), syncers, func(i int) error { return syncFolder(l.abs(folders[i])) })
}
