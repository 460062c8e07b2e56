package workflows

import (
	"cmp"
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/protocol"
)

// stageBatch stages all of a batch's splits with one schema, which it leaves in the batch's shape. If a split adds to the
// schema, the others are read again.
func (r *streamRun) stageBatch(ctx workflow.Context, batch *protocol.Batch) []protocol.SplitResult {
	splits := make([]protocol.SplitResult, len(batch.Splits))
	toRead := make([]int, len(batch.Splits))
	for i := range toRead {
		toRead[i] = i
	}
	for round := 0; len(toRead) > 0; round++ {
		if round > maxStagings {
			r.session.fail(errors.New("the splits of one batch keep adding columns: lower the stream's max_rows"))
		}
		allRead := r.readSplits(ctx, *batch, toRead, splits)
		if !allRead {
			r.session.markForSweep()
			break
		}
		for _, i := range toRead {
			if grown := splits[i].Schema; grown != nil {
				before := cmp.Or(batch.Shape.Schema, grown)
				batch.Shape.Schema = new(schema.Evolve(*before, *grown, r.job.Widen))
			}
		}
		toRead = outdatedSplits(splits, schema.Fingerprint(batch.Shape.Schema))
		if len(toRead) > 0 {
			r.session.markForSweep()
		}
	}
	return splits
}

// outdatedSplits returns the indexes of the splits that were staged with another schema.
func outdatedSplits(splits []protocol.SplitResult, fingerprint string) []int {
	var outdated []int
	for i, split := range splits {
		if split.Files > 0 && split.Writes != fingerprint {
			outdated = append(outdated, i)
		}
	}
	return outdated
}

// readSplits stages the splits with some indexes, into those places of results. It starts no more once one fails or stops.
func (r *streamRun) readSplits(ctx workflow.Context, batch protocol.Batch, indexes []int, results []protocol.SplitResult) (allRead bool) {
	var tasks taskGroup
	memoryShare := r.job.Memory / int64(min(r.job.Concurrency, len(indexes)))
	allRead = true
	for _, i := range indexes {
		await(ctx, func() bool { return tasks.active < r.job.Concurrency })
		if !allRead || r.session.halted(ctx) {
			allRead = false
			break
		}
		tasks.start(ctx, func(ctx workflow.Context) {
			in := protocol.SplitInput{
				Job:    *r.job,
				Splits: batch.Splits[i],
				Shape:  batch.Shape,
				Skips:  r.session.controls().Skips,
				Named:  batch.Named,
				Memory: memoryShare,
			}
			result, err := call[protocol.SplitResult](ctx, perMerge, protocol.ReadSplit, in.Splits[0], in)
			results[i] = result
			r.session.fail(err)
			if err != nil || result.Stop != nil {
				allRead = false
			}
		})
	}
	tasks.wait(ctx)
	return allRead
}
