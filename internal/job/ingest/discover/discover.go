// Package discover finds a source's files and says what state each is in. [Walk] lists the files that a job's settings
// match, an [Index] holds what the table's ledger says of them, and a [Classifier] compares the two to find those that are
// pending. The package also keeps consumed files from looking new after their source was moved.
package discover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Found is a matching file.
type Found struct {
	ledger.FileVersion
	ModTime time.Time
}

func (f Found) pending() protocol.Census {
	return protocol.Census{Pending: 1, PendingBytes: f.Size, Oldest: f.ModTime.UTC()}
}

// Walk visits a job's matching files, in no order. Given folders, it looks only in those. The census has what it passed
// over: the files that it ignores, and the folders that it could not list.
func Walk(ctx context.Context, source store.Store, job protocol.Job, visit func(Found) error, folders ...string) (protocol.Census, error) {
	if err := fileversion.CheckSource(ctx, source); err != nil {
		return protocol.Census{}, err
	}
	filter, err := newFilter(source, job)
	if err != nil {
		return protocol.Census{}, err
	}
	visitFile := func(info store.Info) error {
		return visit(Found{FileVersion: fileversion.Of(info), ModTime: info.ModTime})
	}
	err = source.Walk(ctx, filter.takes, visitFile, folders...)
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
	if err != nil {
		return files, passed, err
	}
	if passed.Unlisted.Count > 0 {
		return files, passed, fmt.Errorf("list the source: %s", passed.Unlisted.First())
	}
	return files, passed, nil
}
