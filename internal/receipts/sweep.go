package receipts

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/stage"
)

// abandonedAfter is the age at which a staging folder is removed whoever made it.
const abandonedAfter = 24 * time.Hour

// Sweep removes the staging folders of runs that have ended, and any that were abandoned long ago.
//
// A commit of one of them may still be on its way, in this process or another. So the manifests go first, after which
// no publisher can begin on them; then an empty receipt takes the number that one already under way would need, and
// completes its receipt if it got there first; and only then do the files go.
func (l Log) Sweep(ctx context.Context, runs []string) error {
	folders, err := l.Table.List(ctx, stage.Root)
	if err != nil {
		return err
	}
	var doomed []string
	for _, f := range folders {
		id := path.Base(f.Path)
		if f.Dir && (slices.Contains(runs, stage.RunOf(id)) || time.Since(f.ModTime) > abandonedAfter) {
			if err := l.Table.Remove(ctx, stage.ManifestPath(id)); err != nil {
				return err
			}
			doomed = append(doomed, f.Path)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	if err := l.fence(ctx); err != nil {
		return err
	}
	for _, folder := range doomed {
		_ = l.Table.Remove(ctx, folder) // an attempt may still be writing there; a later sweep gets the rest
	}
	return nil
}

func (l Log) fence(ctx context.Context) error {
	for {
		state, err := l.CatchUp(ctx)
		if err != nil {
			return err
		}
		if _, err := l.Publish(ctx, state, nil, nil); !errors.Is(err, ErrOutrun) {
			return err
		}
	}
}
