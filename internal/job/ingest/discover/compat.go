package discover

import (
	"context"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// ErrChanged is [store.ErrChanged].
var ErrChanged = store.ErrChanged

// FileOf is [fileversion.Of].
//
//go:fix inline
func FileOf(info store.Info) ledger.File { return fileversion.Of(info) }

// CheckSource is [fileversion.CheckSource].
//
//go:fix inline
func CheckSource(ctx context.Context, source store.Store) error {
	return fileversion.CheckSource(ctx, source)
}

// Open is [fileversion.Open].
//
//go:fix inline
func Open(ctx context.Context, source store.Store, file ledger.File) (store.Reader, error) {
	return fileversion.Open(ctx, source, file)
}

// Unchanged is [fileversion.Unchanged].
//
//go:fix inline
func Unchanged(ctx context.Context, source store.Store, file ledger.File) error {
	return fileversion.Unchanged(ctx, source, file)
}
