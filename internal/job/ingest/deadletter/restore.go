package deadletter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// movedCopies brings the moved dead letters of one name back to their source. The last takes the name if that is free. The
// others get names of their own, unless they have the bytes of one that is back already.
type movedCopies struct {
	source store.Store
	last   ledger.Entry
	past   []ledger.Entry               // all entries of the name, oldest first
	known  map[ledger.Path]ledger.Entry // the ledger's, for the names of the copies too

	kept []keptFile
}

// keptFile is a version of the file that is loaded, or will be.
type keptFile struct {
	size int64
	at   *store.Ref // nil if it is no longer there to compare
}

// restore returns entries for the copies that are back under names which the ledger lacks.
func (m *movedCopies) restore(ctx context.Context) (back []ledger.Entry, _ error) {
	if !m.last.Moved() && len(m.past) == 0 {
		return nil, nil
	}
	if err := fileversion.CheckSource(ctx, m.source); err != nil {
		return nil, err
	}
	now, err := m.source.Stat(ctx, string(m.last.Path))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	free := err != nil
	if err := m.keepLast(ctx, now); err != nil {
		return nil, err
	}
	// The earlier ones go first. Once the last is back it can be consumed, and a glob then no longer means them.
	for _, e := range m.earlier(now) {
		name := e.CopyName()
		isBack, err := m.restoreAs(ctx, e, name)
		if err != nil {
			return back, err
		}
		if _, known := m.known[name]; isBack && !known {
			back = append(back, ledger.Entry{FileVersion: ledger.FileVersion{Path: name, Size: e.Size, Version: e.Version}})
		}
	}
	if !free || !m.last.Moved() {
		return back, nil
	}
	if _, there, err := FindCopy(ctx, m.last); err != nil || !there { // someone has dealt with it
		return back, err
	}
	return back, m.moveBack(ctx, m.last, m.last.Path)
}

// keepLast notes the version that has the name itself. now is the source's file, if there is one.
func (m *movedCopies) keepLast(ctx context.Context, now store.Info) error {
	consumed := m.last.Status == ledger.Consumed
	switch {
	case consumed && fileversion.Of(now) != m.last.FileVersion:
		m.kept = append(m.kept, keptFile{size: m.last.Size})
	case now.Path != "":
		m.kept = append(m.kept, keptFile{now.Size, &store.Ref{Store: m.source, Path: now.Path}})
	default:
		copied, there, err := FindCopy(ctx, m.last)
		if there {
			m.kept = append(m.kept, keptFile{copied.Size, new(store.At(string(m.last.Copy)))})
		}
		return err
	}
	return nil
}

// earlier returns the moved versions that cannot have the name.
func (m *movedCopies) earlier(now store.Info) (entries []ledger.Entry) {
	accountedFor := map[ledger.FileVersion]bool{fileversion.Of(now): true} // one that is still in the source may yet be removed from it
	if now.Path == "" || m.last.Status == ledger.Consumed {
		accountedFor[m.last.FileVersion] = true
	}
	for _, e := range slices.Concat(m.past, []ledger.Entry{m.last}) {
		if e.Moved() && !accountedFor[e.FileVersion] {
			accountedFor[e.FileVersion] = true
			entries = append(entries, e)
		}
	}
	return entries
}

// restoreAs reports whether a version is in the source under a name of its own.
func (m *movedCopies) restoreAs(ctx context.Context, e ledger.Entry, name ledger.Path) (isBack bool, _ error) {
	target := store.Ref{Store: m.source, Path: string(name)}
	copied, there, err := FindCopy(ctx, e)
	if err != nil {
		return false, err
	}
	if there {
		repeats, err := m.repeats(ctx, e, copied.Size)
		if err != nil {
			return false, err
		}
		if repeats {
			return false, removeCopy(ctx, e)
		}
		if err := m.moveBack(ctx, e, name); err != nil {
			return false, err
		}
	}
	info, err := m.source.Stat(ctx, target.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if loaded := m.known[name]; loaded.Status == ledger.Consumed {
			m.kept = append(m.kept, keptFile{size: loaded.Size})
		}
		return false, nil
	}
	m.kept = append(m.kept, keptFile{info.Size, &target})
	return err == nil, err
}

// repeats reports whether a copy has the bytes of a version that is kept, as it does if its writer has sent it again.
func (m *movedCopies) repeats(ctx context.Context, e ledger.Entry, size int64) (bool, error) {
	var doubt error
	for _, kept := range m.kept {
		if kept.size != size {
			continue
		}
		if kept.at == nil {
			doubt = fmt.Errorf("%s has the size of a consumed version that is no longer there to compare: if it has other rows, "+
				"put it in the source under another name", e.Copy)
			continue
		}
		if same, err := store.SameBytes(ctx, store.At(string(e.Copy)), *kept.at); same || err != nil {
			return same, err
		}
	}
	return false, doubt
}

// moveBack never overwrites a file that has taken the name. The copy goes only once its bytes are in the source.
func (m *movedCopies) moveBack(ctx context.Context, e ledger.Entry, name ledger.Path) error {
	copied := store.At(string(e.Copy))
	in, err := copied.Open(ctx, copied.Path)
	if err != nil {
		return err
	}
	defer in.Close()
	err = m.source.Restore(ctx, string(name), e.Version, io.NewSectionReader(in, 0, 1<<62))
	if errors.Is(err, fs.ErrExist) {
		err = m.checkIsBack(ctx, copied, name)
	}
	if err != nil {
		return err
	}
	return removeCopy(ctx, e)
}

// checkIsBack returns an error unless the file that has a name is the copy, as it is if an earlier attempt put it there.
func (m *movedCopies) checkIsBack(ctx context.Context, copied store.Ref, name ledger.Path) error {
	same, err := store.SameBytes(ctx, copied, store.Ref{Store: m.source, Path: string(name)})
	if err != nil || same {
		return err
	}
	return fmt.Errorf("another file has just taken the name %s: retry again", name)
}

func removeCopy(ctx context.Context, e ledger.Entry) error {
	copied := store.At(string(e.Copy))
	return errors.Join(copied.Remove(ctx, copied.Path), copied.Remove(ctx, copied.Path+reportSuffix))
}
