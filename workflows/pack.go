package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const (
	// maxPacks bounds the packs in flight, since all their names may have to pass through continue-as-new.
	maxPacks = 4

	// A pack takes files of up to this part of --file-size, and up to so many times that size in all.
	packedPart  = 8
	packedTimes = 8
)

// packable counts the files at the head of the queue that can go together.
func (w *window) packable() (count int) {
	if !w.job.Pack {
		return 0
	}
	largest, total := min(w.job.FileSize, w.job.Memory/int64(w.job.Concurrency))/packedPart, int64(0)
	for _, f := range w.Queue.Files {
		if total += f.Size; f.Size > largest || total > packedTimes*w.job.FileSize || !w.wants(w.files+count) || w.View.Skipped(w.job.Source, f.Path) {
			break
		}
		count++
	}
	return count
}

// takePack consumes all of a pack's files with one commit, or hands them back to be taken one by one, which tells
// whose fault it was.
func (f *file) takePack(ctx workflow.Context) ending {
	for range maxStagings {
		f.takeSlot(ctx)
		in := protocol.PackInput{Job: *f.job, Files: f.pack, Shape: f.Shape, Memory: f.share()}
		staged, err := call[protocol.PackResult](ctx, perPack, protocol.ProcessPack, fmt.Sprintf("%s and %d more", f.Path, len(f.pack)-1), in)
		if f.freeSlot(); err != nil || staged.Failed != "" {
			f.Untidy = f.Untidy || err != nil
			break
		}
		entries := make([]ledger.Entry, len(f.pack))
		for i, member := range f.pack {
			entries[i] = consumed(member, staged.FileRows[i], staged.Flaws[i])
		}
		verdict, err := f.commitRows(ctx, in.Shape, staged.ProcessResult, entries)
		if verdict.Outcome == ledger.Committed {
			for _, bad := range staged.BadFiles {
				f.Result.BadFiles = listed(f.Result.BadFiles, bad)
			}
			return ending{consumed: true}
		}
		f.Untidy = true
		if verdict.InTheWay {
			break
		}
		if f.fail(err); verdict.Outcome != ledger.Stale && verdict.Outcome != ledger.Lost || historyFull(ctx, runEvents) || !f.awaitTurn(ctx) {
			break
		}
		if f.fail(f.refreshSchema(ctx)); f.halted(ctx) {
			break
		}
	}
	f.handBack(f.pack...)
	return ending{}
}
