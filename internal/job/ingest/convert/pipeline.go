package convert

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/table/stage"
)

const (
	maxBatchSize = 2 << 20 // of decoded rows; small enough to stay in a core's cache
	taskBatches  = 2       // how many batches a task may finish before those of earlier tasks are taken

	// workerCost is what a worker holds: its decoder's buffers, and the batches of two tasks.
	workerCost = (2*taskBatches + 2) * maxBatchSize
)

// pipeline reads tasks on one goroutine, works on them on many, and takes their results in order on one. The first
// error in the file's order is the one returned, however the work was spread.
type pipeline struct {
	file     *File
	sink     *stage.Sink
	target   Target
	room     *semaphore.Weighted // for chunks that have been read
	roomSize int64
}

// task is a chunk on its way.
type task struct {
	chunk  rows.Chunk // nil if the input ends with none
	input  rows.Input
	way    *mapping
	end    int64 // the offset after it
	weight int64
	pieces chan []stage.Piece
	err    error // of decoding; set before pieces is closed
	after  error // of reading on from there
}

func newPipeline(f *File, sink *stage.Sink, t Target) *pipeline {
	room := sink.Memory / 16
	return &pipeline{f, sink, t, semaphore.NewWeighted(room), room}
}

func (p *pipeline) run(ctx context.Context) error {
	workers := max(min(runtime.GOMAXPROCS(0), int(p.sink.Memory/4/workerCost)), 1)
	todo, ordered := make(chan *task), make(chan *task, 2*workers)
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	var unread error
	running.Go(func() {
		defer close(todo)
		defer close(ordered)
		unread = parallel.Catch(func() error { return p.readAll(ctx, todo, ordered) })
	})
	for range workers {
		running.Go(func() { p.work(ctx, todo) })
	}
	var count, before, read int64
	for t := range ordered {
		for pieces := range t.pieces {
			if err := p.sink.Add(pieces); err != nil {
				return err
			}
			for _, piece := range pieces {
				count += piece.Rows
			}
			p.report(count, read)
		}
		if t.err != nil {
			return t.err
		}
		if t.after != nil && t.after != io.EOF { //nolint:errorlint // an error that wraps it is no end
			return t.after
		}
		read = t.end
		p.report(count, read)
		if t.after == nil {
			continue
		}
		if err := t.input.Verdict(); err != nil || p.target.Next == nil {
			return err
		}
		p.target.Done(count - before)
		before = count
	}
	return cmp.Or(ctx.Err(), unread) // the reader stops short of the end for no other reason
}

func (p *pipeline) report(rows, bytes int64) {
	if p.target.Progress != nil {
		p.target.Progress(rows, bytes)
	}
}

func (p *pipeline) readAll(ctx context.Context, todo, ordered chan<- *task) (err error) {
	for input, name := p.file.input, p.file.name; input != nil && err == nil; {
		t := &task{input: input, pieces: make(chan []stage.Piece, taskBatches)}
		t.after = parallel.Catch(func() error { return p.fill(t, name) })
		t.end, t.weight = input.Offset(), min(t.weight, p.roomSize)
		switch after := t.after; {
		case p.room.Acquire(ctx, t.weight) != nil || !send(ctx, todo, t) || !send(ctx, ordered, t):
			return ctx.Err()
		case after == io.EOF && p.target.Next != nil: //nolint:errorlint // an error that wraps it is no end
			input, name, err = p.target.Next(ctx)
		case after != nil:
			return nil
		}
	}
	return err
}

func (p *pipeline) fill(t *task, name string) error {
	chunk, after := t.input.Chunk()
	if chunk == nil {
		return after
	}
	way, err := p.file.mappingOf(chunk, name)
	if err == nil {
		t.chunk, t.way, t.weight = chunk, way, chunk.Size()
	}
	return cmp.Or(chunk.Blame(err), after)
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func (p *pipeline) work(ctx context.Context, todo <-chan *task) {
	routers, shredder := map[*mapping]*partition.Router{}, p.sink.Layout.Shredder()
	for t := range todo {
		t.err = parallel.Catch(func() error {
			if t.chunk == nil {
				return nil
			}
			if routers[t.way] == nil {
				routers[t.way] = t.way.binding.Router(p.file.rules.Limits)
			}
			return t.chunk.Decode(t.way.batchSize(min(maxBatchSize, p.sink.Memory/32)), func(b rows.Batch) error {
				pieces, err := p.split(t.way, b, routers[t.way], shredder)
				if err != nil {
					return err
				}
				send(ctx, t.pieces, pieces)
				return ctx.Err()
			})
		})
		t.chunk = nil
		p.room.Release(t.weight)
		close(t.pieces)
	}
}

func (p *pipeline) split(way *mapping, b rows.Batch, router *partition.Router, shredder *parquet.Shredder) ([]stage.Piece, error) {
	stored, groups, err := way.route(b, router)
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	shredder.Load(stored)
	perPiece := max(p.sink.PieceSize()/int64(column.Size(stored)/stored.Len()+1), 1)
	pieces := make([]stage.Piece, 0, len(groups))
	for _, g := range groups {
		for some := range slices.Chunk(g.Rows, int(perPiece)) {
			pieces = append(pieces, stage.Piece{Folder: g.Folder, Rows: int64(len(some)), Data: shredder.Shred(some)})
		}
	}
	return pieces, nil
}
