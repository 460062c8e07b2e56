// Package list is the source "list": a queue in memory that a program pushes JSON into.
//
// It lives in one process, which must be the table's only worker. When that process ends, all that the table has not
// committed is lost; [Queue.Drain] waits until nothing would be.
package list

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/source"
)

func init() { source.Register("list", Open) }

const (
	// DefaultLimit is how many bytes a queue holds.
	DefaultLimit = 256 << 20

	blockSize = 1 << 20
	overhead  = 8 // of a record
)

// Queue feeds one table. It is safe for concurrent use.
type Queue struct {
	name  string
	epoch string // tells this process's offsets from those of an earlier one

	mu          sync.Mutex
	blocks      []block
	first, end  int64 // the offsets that it holds
	size, limit int64
	reader      string        // the table
	trimmed     chan struct{} // closed at the next commit
}

// block is some records in a row, with no pointers for the collector to follow. It is only ever appended to.
type block struct {
	first  int64
	data   []byte
	bounds []int // where each record starts, and the last ends
}

func (b block) end() int64 { return b.first + int64(len(b.bounds)) - 1 }

func (b block) record(offset int64) []byte {
	from, to := b.bounds[offset-b.first], b.bounds[offset-b.first+1]
	return b.data[from:to:to]
}

var queues sync.Map

// Named returns the queue of a name, and makes it if need be. A stream reads the one that its option "name" gives, or
// else that of its table's name.
func Named(name string) *Queue {
	q, _ := queues.LoadOrStore(name, &Queue{name: name, epoch: rand.Text()[:12], limit: DefaultLimit, trimmed: make(chan struct{})})
	return q.(*Queue)
}

// SetLimit changes how many bytes the queue holds.
func (q *Queue) SetLimit(bytes int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = bytes
	q.wake()
}

func (q *Queue) wake() {
	close(q.trimmed)
	q.trimmed = make(chan struct{})
}

// when calls try, with the lock held, until it reports true.
func (q *Queue) when(ctx context.Context, try func() bool) error {
	for {
		q.mu.Lock()
		done, trimmed := try(), q.trimmed
		if q.mu.Unlock(); done {
			return nil
		}
		select {
		case <-trimmed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Push adds all records or none, and waits while there is no room for them. An empty queue takes any.
func (q *Queue) Push(ctx context.Context, records ...string) error {
	size := int64(0)
	for _, text := range records {
		size += int64(len(text)) + overhead
	}
	return q.when(ctx, func() bool {
		if q.size > 0 && q.size+size > q.limit {
			return false
		}
		for _, text := range records {
			q.add(text)
		}
		q.size += size
		return true
	})
}

// Drain waits until the table has all that was pushed before.
func (q *Queue) Drain(ctx context.Context) error {
	end := int64(-1)
	return q.when(ctx, func() bool {
		if end < 0 {
			end = q.end
		}
		return q.first >= end
	})
}

func (q *Queue) add(text string) {
	last := len(q.blocks) - 1
	if last < 0 || len(q.blocks[last].data)+len(text) > blockSize {
		q.blocks, last = append(q.blocks, block{q.end, []byte{}, []int{0}}), last+1
	}
	b := &q.blocks[last]
	b.data = append(b.data, text...)
	b.bounds, q.end = append(b.bounds, len(b.data)), q.end+1
}

type reader struct{ q *Queue }

// Open is the source's [source.Open].
func Open(_ context.Context, c source.Config) (source.Source, error) {
	var options struct{ Name string }
	if err := c.Options.Decode(&options); err != nil {
		return nil, err
	}
	q := Named(cmp.Or(options.Name, c.Table))
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.reader = cmp.Or(q.reader, c.Table); q.reader != c.Table {
		return nil, source.Mistake("the list %q feeds the table %s, whose commits trim it: give each table a list of its own", q.name, q.reader)
	}
	return reader{q}, nil
}

func (r reader) offset(n int64) source.Offset { return source.Offset(fmt.Sprint(r.q.epoch, " ", n)) }

// index takes an offset of an earlier process for the start of this one's records.
func (r reader) index(offset source.Offset) (n int64, ours bool) {
	var epoch string
	if _, err := fmt.Sscan(string(offset), &epoch, &n); err != nil || epoch != r.q.epoch {
		return 0, false
	}
	return n, true
}

func (r reader) gap(n int64) error {
	return fmt.Errorf("%w: the list %q holds %d to %d, and %d is needed", source.ErrGap, r.q.name, r.q.first, r.q.end, n)
}

func (r reader) Initial(context.Context) (source.Offset, error) {
	r.q.mu.Lock()
	defer r.q.mu.Unlock()
	return r.offset(r.q.first), nil
}

func (r reader) Latest(_ context.Context, from source.Offset, limit int64) (source.Offset, bool, error) {
	r.q.mu.Lock()
	defer r.q.mu.Unlock()
	start, _ := r.index(from)
	switch waiting := r.q.end - start; {
	case start < r.q.first || waiting < 0:
		return "", false, r.gap(start)
	case waiting == 0:
		return from, false, nil
	default:
		return r.offset(start + min(waiting, limit)), waiting > limit, nil
	}
}

func (r reader) Plan(_ context.Context, from, to source.Offset) ([]source.Split, error) {
	start, ours := r.index(from)
	if !ours {
		slog.Warn("the list's process has restarted: any records that were pushed after the table's last commit are lost",
			"list", r.q.name, "committed", from)
	}
	return []source.Split{source.Split(fmt.Sprint(start, " ", to))}, nil
}

func (r reader) Read(ctx context.Context, split source.Split, out source.Output) error {
	var start, end int64
	var epoch string
	if _, err := fmt.Sscan(string(split), &start, &epoch, &end); err != nil || epoch != r.q.epoch {
		return fmt.Errorf("%w: they were in the list %q of another process", source.ErrGap, r.q.name)
	}
	r.q.mu.Lock()
	if start < r.q.first {
		defer r.q.mu.Unlock()
		return r.gap(start)
	}
	blocks := slices.Clone(r.q.blocks)
	r.q.mu.Unlock()
	for _, b := range blocks {
		for n := max(start, b.first); n < min(end, b.end()); n++ {
			if err := out.Record(source.Record{Value: b.record(n), Topic: epoch, Offset: n}); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (r reader) Commit(_ context.Context, end source.Offset) error {
	q := r.q
	q.mu.Lock()
	defer q.mu.Unlock()
	for n, _ := r.index(end); q.first < min(n, q.end); {
		q.size -= int64(len(q.blocks[0].record(q.first))) + overhead
		if q.first++; q.first == q.blocks[0].end() {
			q.blocks = slices.Delete(q.blocks, 0, 1)
		}
	}
	q.wake()
	return nil
}

func (reader) Close() error { return nil }
