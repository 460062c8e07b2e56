// Package fileversion reads a file only as the version that a listing showed. Ingest needs that for a source's files, and
// compaction for a table's. A file that has another version now, or is gone, gives [store.ErrChanged], and waits for the
// next listing.
package fileversion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Of is the version of a file that the store shows.
func Of(info store.Info) ledger.FileVersion {
	return ledger.FileVersion{Path: ledger.Path(info.Path), Size: info.Size, Version: info.Version}
}

// Open opens the version of a file that was listed. Call [Unchanged] after reading it too.
func Open(ctx context.Context, source store.Store, file ledger.FileVersion) (store.Reader, error) {
	at := locate(source, file)
	in, err := at.OpenVersion(ctx, at.Path, file.Size, file.Version)
	return in, absentIsChanged(ctx, source, err)
}

// Unchanged returns [store.ErrChanged] unless a file is still the version that was listed.
func Unchanged(ctx context.Context, source store.Store, file ledger.FileVersion) error {
	_, err := Stat(ctx, source, file)
	return err
}

// Stat describes the version of a file that was listed.
func Stat(ctx context.Context, source store.Store, file ledger.FileVersion) (store.Info, error) {
	at := locate(source, file)
	info, err := at.Stat(ctx, at.Path)
	if err != nil {
		return info, absentIsChanged(ctx, source, err)
	}
	return info, info.Check(file.Size, file.Version)
}

// locate returns where a pending file's bytes are.
func locate(source store.Store, file ledger.FileVersion) store.Ref {
	if file.From != "" {
		return store.At(string(file.From))
	}
	return store.Ref{Store: source, Path: string(file.Path)}
}

// absentIsChanged does not let a source that has gone as a whole pass for files that were deleted.
func absentIsChanged(ctx context.Context, source store.Store, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := CheckSource(ctx, source); err != nil {
		return err
	}
	return store.ErrChanged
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
