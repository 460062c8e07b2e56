package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

const (
	// maxWaiting is how many files may wait for their commit while others are read.
	maxWaiting = 48

	// schemaBudget bounds the copies of a table's schema that one workflow task hands to activities.
	schemaBudget = 1 << 20
)

// window moves a bounded number of files through a run at once.
//
// Files are numbered as they start. It is a file's turn when all before it have settled. A file waits for its turn
// before it changes the schema or is dead-lettered, so that the schema, and the file at which a run gives up, do not
// depend on which of two files was read faster.
type window struct {
	*run
	active  int // files and packs started and not settled
	files   int // in those
	packs   int
	reading int // of those, the ones that hold a slot for ProcessFile
	next    int
	turn    int
	settled map[int]ending // files that settled before their turn

	schemaSize int
	sizeOf     string // the fingerprint of the schema that was measured
}

// ending is how a file left the window, as far as the streak of failures goes.
type ending struct {
	consumed bool
	cause    string // what it has in common with like failures; empty if it did not fail
	example  string
}

func ingestWorkflow(ctx workflow.Context, in protocol.IngestInput) (protocol.IngestResult, error) {
	return execute(ctx, in, func(r *run) bool {
		w := &window{run: r, settled: map[int]ending{}}
		more := w.feed(ctx)
		await(ctx, func() bool { return w.active == 0 })
		return more || len(w.Loose.Files) > 0 && !w.Result.Paused && w.wants(0)
	})
}

// feed starts files until there are none left to start, or the history is full.
func (w *window) feed(ctx workflow.Context) (more bool) {
	for {
		await(ctx, func() bool { return w.halted(ctx) || w.active == 0 || w.hasRoom() && w.wants(w.files) })
		if w.Result.Paused = w.View.IngestPaused; w.Result.Paused || !w.wants(w.files) {
			return false
		}
		if !w.refill(ctx) {
			if await(ctx, func() bool { return w.packs == 0 || w.queued() }); w.halted(ctx) || !w.queued() { // a pack may yet fail
				return false
			}
		}
		if historyFull(ctx, runEvents) {
			return true
		}
		if w.hasRoom() && !w.View.IngestPaused { // still, though the next page had to be fetched
			w.start(ctx)
		}
	}
}

// start begins the next file, or pack.
func (w *window) start(ctx workflow.Context) {
	queue, count := &w.Loose, 1
	if len(queue.Files) == 0 {
		queue, count = &w.Queue, max(w.packable(), 1)
	}
	f, take := &file{window: w, File: queue.Files[0], checked: queue.Checked, number: w.next, slot: true}, (*file).take
	if count > 1 {
		f.pack, take, w.packs = queue.Files[:count], (*file).takePack, w.packs+1
	}
	if queue.Files = queue.Files[count:]; w.View.Skipped(w.job.Source, f.Path) {
		w.Result.Skipped++
		return
	}
	w.next, w.active, w.reading, w.files = w.next+1, w.active+1, w.reading+1, w.files+count
	workflow.Go(ctx, func(ctx workflow.Context) {
		end := take(f, ctx)
		if w.files -= count; count > 1 {
			w.packs--
		}
		w.settle(ctx, f.number, end)
	})
}

// wants reports whether --max-files allows another file, if those in flight all count.
func (w *window) wants(inFlight int) bool {
	return w.job.MaxFiles == 0 || w.Result.Files+w.Result.Dead+inFlight < w.job.MaxFiles
}

func (w *window) hasRoom() bool {
	// Until the table has a schema, every file but the first would have to be read twice.
	if w.job.Concurrency == 1 || w.Shape.Base == "" && w.job.Handler == "" {
		return w.active == 0
	}
	return w.slotFree() && w.active < w.job.Concurrency+maxWaiting && w.packs < maxPacks
}

func (w *window) slotFree() bool {
	if w.Shape.Schema != nil && w.sizeOf != w.Shape.Base {
		w.schemaSize, w.sizeOf = w.Shape.Schema.EncodedSize(), w.Shape.Base
	}
	return w.reading < w.job.Concurrency && w.reading*w.schemaSize < schemaBudget
}

// share is the memory that each file may use.
func (w *window) share() int64 {
	files := min(w.job.Concurrency, w.Result.Found.Pending)
	if w.job.MaxFiles > 0 {
		files = min(files, w.job.MaxFiles)
	}
	return w.job.Memory / int64(max(files, 1))
}

func (w *window) settle(ctx workflow.Context, number int, e ending) {
	w.settled[number] = e
	w.active--
	workflow.SetCurrentDetails(ctx, "So far: "+w.Result.Line())
	for e, ok := w.settled[w.turn]; ok; e, ok = w.settled[w.turn] {
		delete(w.settled, w.turn)
		w.turn++
		switch {
		case e.consumed:
			w.Streak = protocol.Streak{}
		case e.cause == "":
			continue
		case e.cause == w.Streak.Cause:
			w.Streak.Count++
		default:
			w.Streak = protocol.Streak{Cause: e.cause, Count: 1}
		}
		if w.Streak.Count >= w.job.StopAfter && (w.active > 0 || w.queued() && w.wants(0)) {
			w.fail(fmt.Errorf("stopped because %d files in a row failed for one cause (--stop-after sets how many); "+
				"the rest stay pending. The last was %s", w.Streak.Count, e.example))
		}
	}
}
