package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// root is the path of the table's own folder, which is the one partition of a table that has no keys.
const root = "."

var (
	errPageFull = errors.New("the plan has no room for more")
	errSpecial  = errors.New("it is a link or a special file")

	// unionFolder is where Hive on Tez puts each branch of a UNION ALL, inside a partition.
	unionFolder = regexp.MustCompile(`^HIVE_UNION_SUBDIR_\d+$`)
)

// isPartition follows Spark, for which a name with "=" is hidden only by a dot.
func isPartition(name string) bool { return strings.Index(name, "=") > 0 && name[0] != '.' }

func keysOf(folder string) (keys []string) {
	for _, kv := range keyValuesOf(folder) {
		keys = append(keys, kv.key)
	}
	return keys
}

func parts(folder string) []string {
	if folder == root {
		return nil
	}
	return strings.Split(folder, "/")
}

// list returns a folder's entries, once it is sure that nobody else keeps their list.
func (p *planner) list(ctx context.Context, folder string) ([]store.Info, error) {
	entries, err := p.Table.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	return entries, foreign.GuardFolder(ctx, p.Table, entries)
}

// listing is what [planner.list] returned.
type listing struct {
	entries []store.Info
	err     error
}

// listAll lists folders at once.
func (p *planner) listAll(ctx context.Context, folders []string) []listing {
	all := make([]listing, len(folders))
	_ = parallel.For(len(all), len(all), func(i int) error {
		all[i].err = parallel.Catch(func() (err error) {
			all[i].entries, err = p.list(ctx, folders[i])
			return err
		})
		return nil
	})
	return all
}

// place says whether a folder comes after the scan's position, or else lies on the way to it.
func (p *planner) place(folder string) (fresh, onTheWay bool) {
	after, here := parts(string(p.Scan.After)), parts(folder)
	return p.Scan.After == "" || slices.Compare(here, after) > 0, slices.Equal(here, after[:min(len(here), len(after))])
}

// walk plans the chosen partitions that come after the scan's position: a folder's own files, then its folders by name.
func (p *planner) walk(ctx context.Context, folders ...string) error {
	entered, err := p.walkSome(ctx, folders)
	p.rest = append(p.rest, folders[entered:]...)
	return err
}

// walkSome says how many of the folders it has entered.
func (p *planner) walkSome(ctx context.Context, folders []string) (entered int, _ error) {
	var listed []listing
	for i, folder := range folders {
		if fresh, _ := p.place(folder); fresh && p.full() {
			return i, errPageFull
		}
		if len(listed) == 0 {
			listed = p.listAll(ctx, folders[i:min(i+store.Width(p.Table, 1), len(folders))])
		}
		if err := p.enter(ctx, folder, listed[0]); err != nil {
			return i + 1, err
		}
		listed = listed[1:]
	}
	return len(folders), nil
}

func (p *planner) enter(ctx context.Context, folder string, found listing) error {
	if fresh, _ := p.place(folder); fresh {
		if p.reached = ledger.Path(folder); found.err == nil {
			found.err = p.visit(ctx, folder, found.entries)
		}
	}
	if found.err != nil {
		return p.failed(ctx, folder, found.err)
	}
	var below []string
	for _, e := range found.entries {
		if enters, _ := p.enters(e); enters {
			if fresh, onTheWay := p.place(e.Path); fresh || onTheWay {
				below = append(below, e.Path)
			}
		}
	}
	return p.walk(ctx, below...)
}

// enters reports whether the walk goes into an entry of a folder. It gives a reason for a partition that the user may
// have meant, and that it passes over.
func (p *planner) enters(e store.Info) (bool, error) {
	name := path.Base(e.Path)
	if !isPartition(name) || !e.Dir && !e.Special {
		return e.Dir && unionFolder.MatchString(name), nil
	}
	switch chosen, err := p.choose.enters(e.Path); {
	case !chosen:
		return false, err
	case e.Special:
		return false, errSpecial
	case store.Unfinished(name):
		return false, errors.New("its name says that it is still being written")
	}
	return true, nil
}

// failed lets the other partitions go on after one that cannot be planned, unless the cause concerns them all.
func (p *planner) failed(ctx context.Context, folder string, err error) error {
	if ctx.Err() != nil || fault.IsSettings(err) || folder == root {
		return cmp.Or(ctx.Err(), err)
	}
	p.Scan.Unmatched = unmatched(p.Scan.Unmatched, folder)
	if ledger.Path(folder) != p.Scan.After || len(p.Again.Partitions) > 0 { // or the page before has said so
		p.found.Failed.Add(merge.Trouble(ledger.Path(folder), err))
	}
	return nil
}

func (p *planner) visit(ctx context.Context, folder string, entries []store.Info) error {
	chosen := p.choose.lacks(keysOf(folder)) == ""
	for _, e := range entries {
		name := path.Base(e.Path)
		switch _, reason := p.enters(e); {
		case reason != nil:
			p.leave(ledger.Path(e.Path), reason)
		case !chosen || !foreign.IsData(name) || isPartition(name) || unionFolder.MatchString(name):
		case e.Special:
			p.leave(ledger.Path(e.Path), errSpecial)
		case e.Dir:
			p.leave(ledger.Path(e.Path), errors.New("it is a folder that is not named key=value, so not a partition"))
		}
	}
	if !chosen {
		return nil
	}
	if cut := p.choose.cuts(folder); cut != nil { // files beside finer partitions, or newer than checkBounds
		if len(dataFiles(entries)) > 0 {
			p.leave(ledger.Path(folder), fmt.Errorf("the files directly in it were not merged: %w", cut))
		}
		return nil
	}
	return p.plan(ctx, folder, entries, true)
}

// checkBounds refuses a bound that cuts through a partition, before any other is merged. It enters only the folders
// that a bound lies inside.
func (p *planner) checkBounds(ctx context.Context, folder string) error {
	if !p.choose.bounds.given() {
		return nil
	}
	entries, err := p.list(ctx, folder)
	if fault.IsSettings(err) {
		return err
	}
	leaf := true // any other error shows when the walk gets here
	for _, e := range entries {
		if e.Dir && isPartition(path.Base(e.Path)) {
			leaf = false
		}
		if enters, _ := p.enters(e); !enters || p.choose.cuts(e.Path) == nil {
			continue
		}
		if err := p.checkBounds(ctx, e.Path); err != nil {
			return err
		}
	}
	cut := p.choose.cuts(folder)
	if cut == nil || !leaf || len(dataFiles(entries)) == 0 || p.choose.lacks(keysOf(folder)) != "" {
		return nil
	}
	return fault.Settingsf("the bounds cannot be applied exactly to the partition %s: %v; give a coarser bound, and choose by other keys with --where", folder, cut)
}

// checkKeys refuses a choice by keys that the table does not have, going by its first partition that has files.
func (p *planner) checkKeys(ctx context.Context) error {
	for todo := []string{root}; len(todo) > 0 && (p.choose.bounds.given() || len(p.choose.where) > 0); {
		folder := todo[0]
		entries, err := p.list(ctx, folder)
		if fault.IsSettings(err) {
			return err
		}
		var below []string
		for _, e := range entries {
			if e.Dir && isPartition(path.Base(e.Path)) {
				below = append(below, e.Path)
			}
		}
		if todo = append(below, todo[1:]...); len(below) > 0 || len(dataFiles(entries)) == 0 {
			continue
		}
		if lacking := p.choose.lacks(keysOf(folder)); lacking != "" {
			return fault.Settingsf("%s does not have %s: its keys are [%s]", p.Table.Location(), lacking, strings.Join(keysOf(folder), ", "))
		}
		break
	}
	return nil
}

func dataFiles(entries []store.Info) []store.Info {
	return slices.DeleteFunc(slices.Clone(entries), func(e store.Info) bool { return e.Dir || e.Special || !foreign.IsData(path.Base(e.Path)) })
}
