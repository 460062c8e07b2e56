package discover

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

// WithoutOpenFiles counts the pending files that a writer still has open as too young, and returns the others.
func WithoutOpenFiles(ctx context.Context, source store.Store, pending []Found, census *protocol.Census) ([]Found, error) {
	if !source.Traits().Leases {
		return pending, nil
	}
	open := make([]bool, len(pending))
	err := parallel.For(len(pending), source.Traits().Width, func(i int) error {
		info, err := source.Stat(ctx, string(pending[i].Path))
		open[i] = info.Writing
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			return nil // it shows again when the file is read
		}
		return err
	})
	census.Pending = 0
	census.PendingBytes = 0
	census.Oldest = time.Time{}
	var ready []Found
	for i, f := range pending {
		if open[i] {
			census.TooYoung++
			continue
		}
		ready = append(ready, f)
		census.Add(f.pending())
	}
	return ready, err
}
