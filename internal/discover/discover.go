// Package discover finds a source's files and says what state each is in.
package discover

import (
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

// Walk visits a job's matching files, in no order, and counts the visible ones that do not match.
// Given folders, it looks only in those.
func Walk(ctx context.Context, source store.Store, job protocol.Job, visit func(Found) error, folders ...string) (other int, err error) {
	if err := CheckSource(ctx, source); err != nil {
		return 0, err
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
	err = source.Walk(ctx, filter, func(info store.Info) error { return visit(Found{FileOf(info), info.ModTime}) }, folders...)
	if err != nil && !fault.IsSettings(err) {
		err = fmt.Errorf("list the source: %w", err)
	}
	return other, err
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
