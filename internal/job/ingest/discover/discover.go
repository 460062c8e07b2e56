// Package discover finds a source's files and says what state each is in.
package discover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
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

// Walk visits a job's matching files, in no order. Given folders, it looks only in those. The census has what it passed
// over: the files that it ignores, and the folders that it could not list.
func Walk(ctx context.Context, source store.Store, job protocol.Job, visit func(Found) error, folders ...string) (protocol.Census, error) {
	if err := CheckSource(ctx, source); err != nil {
		return protocol.Census{}, err
	}
	filter := newFilter(source, job)
	err := source.Walk(ctx, filter.takes, func(info store.Info) error { return visit(Found{FileOf(info), info.ModTime}) }, folders...)
	passed := filter.census()
	if incomplete, ok := errors.AsType[*store.Incomplete](err); ok {
		for _, unread := range incomplete.First {
			passed.Unlisted.Add(ledger.Path(unread.Path), unread.Err.Error())
		}
		passed.Unlisted.Count = incomplete.Count
		return passed, nil
	}
	if err != nil && !fault.IsSettings(err) {
		err = fmt.Errorf("list the source: %w", err)
	}
	return passed, err
}

// WalkAll is [Walk] for a decision that needs every file: a folder that cannot be listed is an error.
func WalkAll(ctx context.Context, source store.Store, job protocol.Job) ([]Found, protocol.Census, error) {
	var files []Found
	passed, err := Walk(ctx, source, job, func(f Found) error {
		files = append(files, f)
		return nil
	})
	if err == nil && passed.Unlisted.Count > 0 {
		err = fmt.Errorf("list the source: %s", passed.Unlisted.First())
	}
	return files, passed, err
}
