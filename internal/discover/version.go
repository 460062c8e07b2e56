package discover

import (
	"context"
	"errors"
	"io/fs"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/store"
)

// ErrChanged says that a file is not the version that was listed, or is gone. It waits for the next listing.
var ErrChanged = errors.New("the file has changed since it was listed")

// Unchanged returns [ErrChanged] unless a file is still the version that was listed.
func Unchanged(ctx context.Context, source store.Store, file ledger.File) error {
	info, err := source.Stat(ctx, string(file.Path))
	if err == nil && FileOf(info) != file {
		return ErrChanged
	}
	return absentIsChanged(ctx, source, err)
}

// Open opens the version of a file that was listed. Call [Unchanged] after reading it too.
func Open(ctx context.Context, source store.Store, file ledger.File) (store.Reader, error) {
	if err := Unchanged(ctx, source, file); err != nil {
		return nil, err
	}
	in, err := source.Open(ctx, string(file.Path))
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
