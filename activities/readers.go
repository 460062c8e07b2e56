package activities

import (
	"context"
	"math"

	"golang.org/x/sync/semaphore"
)

// If a worker dies while it reads a file, the file is retried alone, and only deaths during such attempts count against it.
// So all work that could kill a worker takes a share of readers, and a file that must be read alone takes all of them.

const allReaders = math.MaxInt32

// readers counts the files, merges and splits that this process is reading, for any table.
var readers = semaphore.NewWeighted(allReaders)

// asReader has some work take one share of readers.
func asReader[In, Result any](work activityFunc[In, Result]) activityFunc[In, Result] {
	return func(ctx context.Context, in In) (Result, error) {
		if err := readers.Acquire(ctx, 1); err != nil {
			var none Result
			return none, err
		}
		defer readers.Release(1)
		return work(ctx, in)
	}
}
