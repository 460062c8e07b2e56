package read

import (
	"cmp"
	"io"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/format/parquet/codec"
)

// This file turns the reads of pages, which are small and jump from column to column, into few large ones.

const (
	// All windows of a scanner together have so much for each column, within these bounds.
	windowPerColumn        = 1 << 20
	minWindows, maxWindows = 8 << 20, 32 << 20

	minWindow = 32 << 10
	maxJoined = 4 << 20  // of a window that neighbouring column chunks share
	maxGap    = 32 << 10 // of unwanted bytes between such neighbours
	overread  = 4 << 10  // a page's header is read before its length is known, and so past the chunk's end
)

// extent is where a column chunk lies in its file.
type extent struct{ start, end int64 }

func (e extent) size() int64 { return e.end - e.start }

// window holds a stretch of an extent, and moves on with the reads. It is safe for concurrent use.
type window struct {
	extent
	in       io.ReaderAt
	capacity int64

	mu     sync.Mutex
	offset int64   // of the data
	data   *[]byte // nil until it is read from
}

var spareWindows = sync.Pool{New: func() any { return new([]byte) }}

// windowsFor returns the window of each extent. Their sizes are in proportion to the extents', so that all move on at about
// the same rows, and their reads overlap in time.
func windowsFor(in io.ReaderAt, fileSize int64, extents []extent) []*window {
	var total int64
	order := make([]int, len(extents))
	for i, e := range extents {
		order[i] = i
		total += e.size()
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(extents[a].start, extents[b].start) })
	budget := min(max(int64(len(extents))*windowPerColumn, minWindows), maxWindows)
	parts := total/budget + 1

	windows := make([]*window, len(extents))
	var last *window
	for _, i := range order {
		e := extent{extents[i].start, min(extents[i].end+overread, fileSize)}
		w := &window{extent: e, in: in, capacity: min(max(e.size()/parts+overread, minWindow), e.size())}
		if last != nil && last.canJoin(w) {
			last.end = max(last.end, w.end)
			last.capacity = last.size()
		} else {
			last = w
		}
		windows[i] = last
	}
	return windows
}

func (w *window) isWhole() bool { return w.capacity == w.size() }

func (w *window) canJoin(next *window) bool {
	return w.isWhole() && next.isWhole() && next.start-w.end <= maxGap && next.end-w.start <= maxJoined
}

// ReadAt implements [io.ReaderAt], for reads that lie within the file.
func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.data == nil {
		w.data = spareWindows.Get().(*[]byte)
		if int64(cap(*w.data)) > 2*w.capacity {
			*w.data = nil
		}
		*w.data = (*w.data)[:0]
	}
	size := int64(len(p))
	fits := offset >= w.start && offset+size <= w.end && size <= w.capacity
	if fits && len(w.from(offset)) < len(p) {
		if err := w.moveTo(offset); err != nil {
			return 0, err
		}
	}
	held := copy(p, w.from(offset))
	if held == len(p) {
		return held, nil
	}
	n, err := w.in.ReadAt(p[held:], offset+int64(held))
	return held + n, err
}

// from returns the bytes that are held from an offset on.
func (w *window) from(offset int64) []byte {
	if offset < w.offset || offset > w.offset+int64(len(*w.data)) {
		return nil
	}
	return (*w.data)[offset-w.offset:]
}

// moveTo fills the window from an offset on, and reads no byte again that it holds.
func (w *window) moveTo(offset int64) error {
	if w.isWhole() {
		offset = w.start
	}
	kept := w.from(offset)
	data, _ := codec.Extend((*w.data)[:0], int(min(w.capacity, w.end-offset)))
	held := copy(data, kept)
	w.offset = offset
	n, err := w.in.ReadAt(data[held:], offset+int64(held))
	*w.data = data[:held+n]
	if held+n < len(data) {
		return err
	}
	return nil
}

func (w *window) release() {
	if w.data != nil {
		spareWindows.Put(w.data)
		w.data = nil
	}
}
