package discover

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// ErrChanged says that a file is not the version that was listed, or is gone. It waits for the next listing.
var ErrChanged = store.ErrChanged

// locate returns where a pending file's bytes are.
func locate(source store.Store, file ledger.File) store.Ref {
	if file.From != "" {
		return store.At(string(file.From))
	}
	return store.Ref{Store: source, Path: string(file.Path)}
}

// Unchanged returns [ErrChanged] unless a file is still the version that was listed.
func Unchanged(ctx context.Context, source store.Store, file ledger.File) error {
	at := locate(source, file)
	info, err := at.Stat(ctx, at.Path)
	if err == nil {
		return info.Check(file.Size, file.Version)
	}
	return absentIsChanged(ctx, source, err)
}

// Open opens the version of a file that was listed. Call [Unchanged] after reading it too.
func Open(ctx context.Context, source store.Store, file ledger.File) (store.Reader, error) {
	at := locate(source, file)
	in, err := at.OpenVersion(ctx, at.Path, file.Size, file.Version)
	return in, absentIsChanged(ctx, source, err)
}

// absentIsChanged does not let a source that has gone as a whole pass for files that were deleted.
func absentIsChanged(ctx context.Context, source store.Store, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := CheckSource(ctx, source); err != nil {
		return err
	}
	return ErrChanged
}

// HoldOpen counts the pending files that a writer still has open as too young, and returns the others.
func HoldOpen(ctx context.Context, source store.Store, pending []Found, census *protocol.Census) ([]Found, error) {
	if !source.Traits().Leases {
		return pending, nil
	}
	open := make([]bool, len(pending))
	err := parallel.For(len(pending), source.Traits().Width, func(i int) error {
		info, err := source.Stat(ctx, string(pending[i].Path))
		if open[i] = info.Writing; errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil // which its turn will show
		}
		return err
	})
	census.Pending, census.PendingBytes, census.Oldest = 0, 0, time.Time{}
	var ready []Found
	for i, f := range pending {
		if open[i] {
			census.TooYoung++
		} else {
			ready = append(ready, f)
			census.Add(f.pending())
		}
	}
	return ready, err
}
