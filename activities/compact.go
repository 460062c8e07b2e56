package activities

import (
	"context"

	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

func planCompaction(ctx context.Context, in protocol.PlanInput) (protocol.PlanResult, error) {
	return compact.Plan(ctx, store.Open(in.Job.Table.Location), in, stagingID(ctx))
}

// compactPartition counts as a reader, or a merge that kills the worker could be blamed on a file that is read alone.
func compactPartition(ctx context.Context, in protocol.MergeInput) (protocol.MergeResult, error) {
	if err := readers.Acquire(ctx, 1); err != nil {
		return protocol.MergeResult{}, err
	}
	defer readers.Release(1)
	return compact.Stage(ctx, store.Open(in.Job.Table.Location), in, stagingID(ctx))
}
