package receipts

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// abandonedAfter is the age at which a staging folder is removed whoever made it.
const abandonedAfter = 24 * time.Hour

// Sweep removes the staging folders of runs that have ended, and any that were abandoned long ago.
//
// A commit of one of them may still be on its way, in this process or another. So the folders are closed first, after which
// no publisher can begin on them; then an empty receipt takes the number that one already under way would need, and
// completes its receipt if it got there first; and only then do the files go.
func (l Log) Sweep(ctx context.Context, runs []string) error {
	folders, err := l.stagingFolders(ctx)
	if err != nil {
		return err
	}
	doomed := slices.DeleteFunc(folders, func(f stagingFolder) bool {
		return !slices.Contains(runs, stage.RunOf(f.id)) && time.Since(f.written) <= abandonedAfter
	})
	commits := slices.DeleteFunc(slices.Clone(doomed), func(f stagingFolder) bool { return f.list })
	if len(commits) > 0 {
		if err := l.each(len(commits), func(i int) error { return stage.Close(ctx, l.Table, commits[i].id) }); err != nil {
			return err
		}
		if err := l.fence(ctx); err != nil {
			return err
		}
	}
	return l.each(len(doomed), func(i int) error {
		_ = l.clear(ctx, doomed[i].id) // an attempt may still be writing there; a later sweep gets the rest
		return nil
	})
}

// clear removes the manifest last, and no file after it: an attempt can then write its own, and commit what it has made since.
func (l Log) clear(ctx context.Context, id string) error {
	folder, manifest, traits := stage.Path(id, ""), stage.ManifestPath(id), l.Table.Traits()
	if traits.Remote() && !traits.Flat {
		return l.Table.RemoveAll(ctx, folder) // HDFS does that in one step
	}
	files, err := l.Table.List(ctx, folder)
	if err == nil {
		err = l.each(len(files), func(i int) error {
			switch f := files[i]; {
			case f.Path == manifest:
				return nil
			case f.Dir:
				return l.Table.RemoveAll(ctx, f.Path)
			default:
				return l.Table.Remove(ctx, f.Path)
			}
		})
	}
	if err == nil {
		err = l.Table.Remove(ctx, manifest)
	}
	if err != nil || traits.Flat && !traits.Husks {
		return err
	}
	return l.Table.Remove(ctx, folder)
}

type stagingFolder struct {
	id      string
	written time.Time
	list    bool // it is known to hold a run's list, and so no commit
}

// stagingFolders goes by the files where a folder has no time of its own.
func (l Log) stagingFolders(ctx context.Context) (folders []stagingFolder, _ error) {
	if !l.Table.Traits().Flat {
		infos, err := l.Table.List(ctx, stage.Root)
		for _, f := range infos {
			if f.Dir {
				folders = append(folders, stagingFolder{id: path.Base(f.Path), written: f.ModTime})
			}
		}
		return folders, err
	}
	byID := map[string]stagingFolder{}
	err := l.Table.Walk(ctx, func(string, bool) bool { return true }, func(file store.Info) error {
		if id, name, inFolder := strings.Cut(strings.TrimPrefix(file.Path, stage.Root+"/"), "/"); inFolder && strings.Trim(id, ".") != "" {
			f := byID[id]
			if f.id, f.list = id, f.list || name == stage.ListingName || name == stage.PlanName; file.ModTime.After(f.written) {
				f.written = file.ModTime
			}
			byID[id] = f
		}
		return nil
	}, stage.Root)
	return slices.Collect(maps.Values(byID)), err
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
