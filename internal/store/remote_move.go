package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store/driver"
)

// maxKey is the longest key of S3, GCS and Azure.
const maxKey = 1024

func (r remote) Prepare(ctx context.Context, moves []Move) error {
	sizes, listed, evicts := map[string]int64{}, map[string]bool{}, map[string][]driver.Object{}
	for _, m := range moves {
		if key := r.key(m.To); r.traits.Flat && len(key) > maxKey || !utf8.ValidString(key) {
			return fmt.Errorf("%w: the name %q is not UTF-8 of at most %d bytes", ErrInTheWay, key, maxKey)
		}
		if dir := path.Dir(m.From); !listed[dir] {
			infos, err := r.List(ctx, dir)
			if err != nil {
				return err
			}
			for _, info := range infos {
				sizes[info.Path] = info.Size
			}
			listed[dir] = true
		}
		if size, there := sizes[m.From]; !there || size != m.Size {
			return fmt.Errorf("%s, of %d bytes: %w", r.where(m.From), m.Size, fs.ErrNotExist)
		}
		for _, f := range m.Evicts {
			evicts[path.Dir(m.To)] = append(evicts[path.Dir(m.To)], driver.Object{Key: r.key(f.Path), Access: f.Access})
		}
	}
	if r.traits.Flat {
		return nil
	}
	folders := targetFolders(moves, false)
	return parallel.For(len(folders), r.traits.Width, func(i int) error {
		return r.do(ctx, "check", folders[i], 0, func(ctx context.Context, d driver.Driver) error {
			return d.(driver.Tree).CanChange(ctx, r.key(folders[i]), evicts[folders[i]])
		})
	})
}

func (r remote) Move(ctx context.Context, moves []Move) error {
	return parallel.For(len(moves), r.traits.Width, func(i int) error { return r.move(ctx, moves[i]) })
}

// move is not done until the source is gone. While it is there, a slow mover could copy it again, and so bring back a
// file that has been compacted since.
func (r remote) move(ctx context.Context, m Move) error {
	err := r.do(ctx, "move to", m.To, m.Size, func(ctx context.Context, d driver.Driver) error {
		if tree, ok := d.(driver.Tree); ok {
			return tree.Rename(ctx, r.key(m.From), r.key(m.To))
		}
		return d.(driver.Bucket).Copy(ctx, r.key(m.From), r.key(m.To), m.Size)
	})
	switch {
	case err == nil && r.traits.Flat:
		return r.Remove(ctx, m.From)
	case err == nil || ctx.Err() != nil:
		return err
	}
	// Stores tell of a source that is gone, or goes in mid-copy, in many ways. So whatever was said, this asks.
	if _, gone := r.Stat(ctx, m.From); !errors.Is(gone, fs.ErrNotExist) {
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s, though %s is there", err.Error(), r.where(m.From))
		}
		return err
	}
	info, err := r.Stat(ctx, m.To)
	if err == nil && info.Size != m.Size {
		err = fmt.Errorf("it has %d bytes, not %d: the file that was written there: %w", info.Size, m.Size, fs.ErrNotExist)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is neither there nor at %s: %w", r.where(m.From), r.where(m.To), err)
	}
	return err
}
