// Package discover finds a source's files and says what state each is in.
package discover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/location"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

// Found is a matching file.
type Found struct {
	ledger.File
	ModTime time.Time
}

func (f Found) pending() protocol.Census {
	return protocol.Census{Pending: 1, PendingBytes: f.Size, Oldest: f.ModTime.UTC()}
}

// FileOf is the version of a file that the store shows.
func FileOf(info store.Info) ledger.File {
	return ledger.File{Path: ledger.Path(info.Path), Size: info.Size, Version: info.Version}
}

// CheckSource returns an error unless a source is a folder. In a bucket, one that holds nothing cannot be told from
// one that is absent.
func CheckSource(ctx context.Context, source store.Store) error {
	info, err := source.Stat(ctx, "")
	switch {
	case errors.Is(err, fs.ErrNotExist) && source.Traits().Flat:
	case err != nil:
		return fmt.Errorf("read the source folder: %w", err)
	case !info.Dir:
		return fmt.Errorf("the source %s is not a folder: give the folder that holds it, with --include to pick the file",
			source.Location())
	}
	return nil
}

// List returns a job's matching files, in no order, and counts the visible ones that do not match.
// Given folders, it looks only in those.
func List(ctx context.Context, source store.Store, job protocol.Job, folders ...string) (files []Found, other int, err error) {
	if err := CheckSource(ctx, source); err != nil {
		return nil, 0, err
	}
	var own []string
	for _, place := range []string{job.Table.Location, job.DeadLetter} {
		if inside, ok := location.Within(source.Location(), place); ok {
			own = append(own, inside)
		}
	}
	filter := func(name string, dir bool) bool {
		switch {
		case ignored(path.Base(name)), slices.Contains(own, name), matchesAny(job.Exclude, name):
			return false
		case dir || wanted(job, name):
			return true
		}
		other++
		return false
	}
	err = source.Walk(ctx, filter, func(info store.Info) error {
		files = append(files, Found{FileOf(info), info.ModTime})
		return nil
	}, folders...)
	if err != nil {
		return nil, 0, fmt.Errorf("list the source: %w", err)
	}
	return files, other, nil
}

func ignored(name string) bool { return store.Hidden(name) || store.Unfinished(name) }

var jsonEnding = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.gz|\.gzip)?$`)

// wanted narrows the files of a job's format by the patterns. A pattern also takes files with no ending, and with the
// ending it names.
func wanted(job protocol.Job, name string) bool {
	ending := path.Ext(name)
	usual := strings.EqualFold(ending, ".avro")
	if job.Records != nil {
		usual = jsonEnding.MatchString(name)
	}
	if len(job.Include) == 0 {
		return usual
	}
	lowered := strings.TrimSuffix(name, ending) + strings.ToLower(ending)
	return slices.ContainsFunc(job.Include, func(pattern string) bool {
		return (usual || ending == "" || strings.Contains(path.Base(pattern), ".")) &&
			(matches(pattern, name) || matches(pattern, lowered))
	})
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

// matches tries a pattern with a "/" on the path under the source, and one without on the name alone.
func matches(pattern, name string) bool {
	if !strings.Contains(pattern, "/") {
		name = path.Base(name)
	}
	return doublestar.MatchUnvalidated(strings.Trim(pattern, "/"), name)
}

// mark is what the ledger says of a listed file.
type mark struct {
	settled, dead, changed bool
	twin                   string // another source that consumed it, just as it is now
}

func lookUp(files []Found, source ledger.Source, state ledger.State, pages ledger.PageReader) ([]mark, error) {
	index, marks := make(map[ledger.Path]int, len(files)), make([]mark, len(files))
	for i, f := range files {
		index[f.Path] = i
	}
	roots := map[string]string{} // of other sources that overlap this one
	for _, s := range state.Sources {
		if s.ID != source.ID && location.Overlap(s.Root, source.Root) {
			roots[s.ID] = s.Root
		}
	}
	return marks, state.Scan(0, pages, func(e ledger.Entry) {
		if root, overlaps := roots[e.Source]; overlaps && e.Status == ledger.Consumed {
			name, inside := location.Within(source.Root, location.Join(root, string(e.Path)))
			if i, listed := index[ledger.Path(name)]; inside && listed && files[i].Size == e.Size && files[i].Version == e.Version {
				marks[i].twin = e.Source
			}
		}
		if i, listed := index[e.Path]; listed && e.Source == source.ID {
			marks[i] = mark{e.Settles(files[i].File), e.Status == ledger.Dead, e.File != files[i].File, marks[i].twin}
		}
	})
}

// Sort compares files with a table's ledger. It returns those that are ready to be taken, in the job's order.
func Sort(files []Found, job protocol.Job, now time.Time, state ledger.State, pages ledger.PageReader,
) ([]Found, protocol.Census, error) {
	marks, err := lookUp(files, job.Source, state, pages)
	if err != nil {
		return nil, protocol.Census{}, err
	}
	var census protocol.Census
	var pending []Found
	for i, f := range files {
		switch mark := marks[i]; {
		case (!mark.settled || mark.dead) && state.Skipped(job.Source, f.Path):
			census.Skipped++
		case mark.settled && mark.dead:
			census.Dead++
		case mark.settled && mark.changed:
			if census.Changed++; census.Changed <= protocol.MaxListed {
				census.ChangedFiles = append(census.ChangedFiles, f.Path)
			}
		case mark.settled:
			census.Consumed++
		case mark.twin != "":
			return nil, census, fault.Settingsf("%s was consumed from the source %q, and would be loaded again from the source %q: "+
				"give that source's folder and --source-id, or leave its files out with --exclude", f.Path, mark.twin, job.Source.ID)
		case job.MinAge > 0 && now.Sub(f.ModTime) < job.MinAge:
			census.TooYoung++
		default:
			pending = append(pending, f)
			census.Add(f.pending())
		}
	}
	slices.SortFunc(pending, func(a, b Found) int {
		if job.ByPath {
			return cmp.Compare(a.Path, b.Path)
		}
		return cmp.Or(a.ModTime.Compare(b.ModTime), cmp.Compare(a.Path, b.Path))
	})
	return pending, census, nil
}
