package deadletter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/location"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

// Letters returns the last entries of a source's files that were dead-lettered and have not been consumed since.
func Letters(state ledger.State, pages ledger.PageReader, source string) ([]ledger.Entry, error) {
	last := map[ledger.Path]ledger.Entry{}
	err := state.Scan(0, pages, func(e ledger.Entry) {
		if e.Source == source && e.Status == ledger.Consumed {
			delete(last, e.Path)
		} else if e.Source == source {
			last[e.Path] = e
		}
	})
	return slices.SortedFunc(maps.Values(last), func(a, b ledger.Entry) int { return cmp.Compare(a.Path, b.Path) }), err
}

// Revive brings back the moved files among the dead ones that patterns mean, and returns a commit, with no ID yet, that
// makes the first of them pending. It may be repeated.
func Revive(ctx context.Context, state ledger.State, pages ledger.PageReader, patterns []ledger.Pattern) (protocol.ReviveResult, error) {
	var result protocol.ReviveResult
	size := 0
	for _, source := range state.Sources {
		letters, err := Letters(state, pages, source.ID)
		if err != nil {
			return result, err
		}
		for _, e := range letters {
			if !slices.ContainsFunc(patterns, func(p ledger.Pattern) bool { return p.Matches(source, e.Path) }) {
				continue
			}
			if result.More = size > protocol.MaxGroupSize/2 || size > 0 && result.Commit.Source != source; result.More {
				return result, nil
			}
			if err := restore(ctx, store.Open(source.Root), e); err != nil {
				result.Failure = cmp.Or(result.Failure, fmt.Sprintf("%q could not be brought back from %s: %v", e.Path, e.Copy, err))
			} else if e.Status == ledger.Dead {
				e.Status, e.Cause = ledger.Retried, ""
				c := &result.Commit
				c.Source, c.Checked, c.Entries, size = source, state.Head, append(c.Entries, e), size+ledger.Size([]ledger.Entry{e})
			}
		}
	}
	return result, nil
}

// OpenCopy returns the folder and the name of an entry's copy.
func OpenCopy(e ledger.Entry) (store.Store, string) {
	folder, _ := location.Parent(string(e.Copy))
	return store.Open(folder), location.Base(string(e.Copy))
}

// restore never overwrites a file that has taken the name since. The copy goes only once the file is back.
func restore(ctx context.Context, source store.Store, e ledger.Entry) error {
	if !e.Moved() {
		return nil
	}
	if err := discover.CheckSource(ctx, source); err != nil {
		return err
	}
	if there, err := store.Exists(ctx, source, string(e.Path)); there || err != nil {
		return err
	}
	folder, name := OpenCopy(e)
	in, err := folder.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // someone has dealt with it
	} else if err != nil {
		return err
	}
	defer in.Close()
	if err := source.Restore(ctx, string(e.Path), e.Version, io.NewSectionReader(in, 0, 1<<62)); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(folder.Remove(ctx, name), folder.Remove(ctx, name+reportSuffix))
}
