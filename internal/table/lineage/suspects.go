package lineage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// Suspects returns, with the cause, those of a folder's data files that must not be merged. The cause is nil for one that a
// commit is just changing. files is all of the folder's, as they were listed before the call.
func (b *Book) Suspects(ctx context.Context, files []store.Info) (map[string]error, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own := slices.DeleteFunc(slices.Clone(files), func(f store.Info) bool { return !stage.IsOwn(path.Base(f.Path)) })
	if slices.ContainsFunc(own, func(f store.Info) bool { return !b.knows(keyOf(f.Path)) }) {
		if err := b.catchUp(ctx); err != nil { // a file's receipt is written before the file is in place
			return nil, err
		}
	}
	suspects := map[string]error{}
	for _, f := range own {
		if err := b.seek(ctx, keyOf(f.Path)); err != nil {
			return nil, err
		}
		if cause := b.strangeness(f); cause != nil {
			suspects[f.Path] = cause
		}
	}
	if err := b.findDoubles(ctx, files, own, suspects); err != nil {
		return nil, err
	}
	return suspects, b.confirm(ctx, suspects)
}

// strangeness says how a file with a name of Millrace's differs from the receipts, if it does.
func (b *Book) strangeness(f store.Info) error {
	size, written := b.sizes[keyOf(f.Path)]
	accepted, isAccepted := b.accepted[keyOf(f.Path)]
	switch {
	case written && size == f.Size, isAccepted && accepted == f.Size:
		return nil
	case written:
		return fmt.Errorf("it has %d bytes, and was written with %d: put it back as it was, or run millrace accept", f.Size, size)
	}
	return errors.New("it is named as Millrace's files are, and no receipt has it, so its rows may be in the table twice: " +
		"delete it, or run millrace accept if they are not")
}

// findDoubles follows each merged file back to all that went into it.
func (b *Book) findDoubles(ctx context.Context, files, own []store.Info, suspects map[string]error) error {
	present := make(map[key]store.Info, len(files))
	for _, f := range files {
		present[keyOf(f.Path)] = f
	}
	seen := map[key]bool{}
	for _, merged := range own {
		for todo := []key{keyOf(merged.Path)}; len(todo) > 0; todo = todo[1:] {
			if seen[todo[0]] {
				continue
			}
			seen[todo[0]] = true
			if err := b.seek(ctx, todo[0]); err != nil {
				return err
			}
			for _, in := range b.inputs[todo[0]] {
				if in.merged {
					todo = append(todo, in.path)
				}
				now, there := present[in.path]
				if !there {
					continue
				}
				if back, err := in.IsBack(ctx, b.log.Table, now); err != nil {
					return err
				} else if back {
					suspects[now.Path] = errors.New(DoubledWords(merged.Path))
				}
			}
		}
	}
	return nil
}

// DoubledWords says that a file is there beside the one that it was merged into, and what to do.
func DoubledWords(merged string) string {
	return "its rows were merged into " + path.Base(merged) + " before, and are in the table twice: delete it, or rename it if it has other rows"
}

// confirm withdraws the cause of a suspect that was listed in the middle of a commit. The receipts are read before the
// files: the other way round, a commit could end in between, and its inputs would pass for files that are back.
func (b *Book) confirm(ctx context.Context, suspects map[string]error) error {
	if len(suspects) == 0 {
		return nil
	}
	if err := b.catchUp(ctx); err != nil {
		return err
	}
	names := slices.Collect(maps.Keys(suspects))
	there := make([]bool, len(names))
	err := parallel.For(len(names), store.Width(b.log.Table, 1), func(i int) (err error) {
		there[i], err = store.Exists(ctx, b.log.Table, names[i])
		return err
	})
	for i, name := range names {
		if !there[i] || b.changing[keyOf(name)] {
			suspects[name] = nil
		}
	}
	return err
}
