package read

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
)

// Scanner reads some row groups of a [Selection] in batches. It holds one page and the dictionary of each column, and
// their windows, whatever the size of a row group. What is past a limit gives a fault.File.
type Scanner struct {
	*Selection
	batchSize int64
	workers   int

	group, end int   // the row group that is being read, and the one after the last
	left       int64 // rows of that group
	windows    []*window
	unopened   []*window // those of the groups to come
	cursors    []cursor
	errs       []error // one for each cursor
	meter      meter
}

var scanners = sync.Pool{New: func() any { return new(Scanner) }}

// Scan starts on the row groups from one up to another. A batch has about a [chunk.Chunk.Weight], and its columns are
// decoded on a number of goroutines.
func (s *Selection) Scan(from, to int, batchSize int64, workers int) *Scanner {
	var extents []extent
	for group := from; group < to; group++ {
		if s.rows(group) == 0 {
			continue
		}
		for _, i := range s.columns {
			extents = append(extents, s.extent(group, i))
		}
	}
	r := scanners.Get().(*Scanner)
	r.Selection = s
	r.batchSize = batchSize
	r.workers = workers
	r.group = from - 1
	r.end = to
	r.left = 0
	r.windows = windowsFor(s.in, s.fileSize(), extents)
	r.unopened = r.windows
	r.cursors, _ = codec.Extend(r.cursors[:0], len(s.columns))
	r.errs = make([]error, len(s.columns))
	return r
}

// Close keeps the scanner's buffers for another. The batches that it gave stay good.
func (r *Scanner) Close() {
	for _, w := range r.windows {
		w.release()
	}
	for i := range r.cursors {
		r.cursors[i].reset(nil, nil, 0)
	}
	r.Selection = nil
	r.windows = nil
	r.unopened = nil
	scanners.Put(r)
}

// Group is the number of the row group of the last batch or error, counted from 0.
func (r *Scanner) Group() int { return r.group }

// Next returns the next batch, which is the caller's own, or nil after the last.
func (r *Scanner) Next() (*chunk.Batch, error) {
	for r.left == 0 {
		if r.group+1 == r.end {
			return nil, nil
		}
		r.group++
		r.open()
	}
	rows, err := r.fill()
	if err != nil {
		return nil, err
	}
	r.left -= int64(rows)
	batch := chunk.NewBatch(r.leaves)
	batch.Rows = rows
	for i := range r.cursors {
		c := &r.cursors[i]
		c.take(&batch.Columns[i], rows)
		if r.left == 0 && !c.isDone() {
			return nil, c.named(errUneven)
		}
	}
	return batch, nil
}

func (r *Scanner) open() {
	r.left = r.rows(r.group)
	if r.left == 0 {
		return
	}
	r.meter = meter{limits: r.limits, room: roomFor(r.fileSize()), stored: r.stored(r.group)}
	for i, column := range r.columns {
		meta := r.footer.Meta.RowGroups[r.group].Columns[column].MetaData
		c := &r.cursors[i]
		c.reset(&r.leaves[i], io.NewSectionReader(r.unopened[i], 0, r.fileSize()), r.footer.Start(r.group, column))
		c.codec = compress.Compression(meta.Codec)
		c.left = meta.NumValues
		c.meter = &r.meter
		c.admit = c.admitPage
		c.rowWeight = r.weight(r.group, column) / float64(r.left)
		c.rowLevels = float64(meta.NumValues) / float64(r.left)
	}
	r.unopened = r.unopened[len(r.columns):]
}

// fill has each column decode the rows that would make a batch if they were like the last. A column stops early if its
// values turn out much larger, so the result is the number of rows that all have.
func (r *Scanner) fill() (rows int, _ error) {
	rowWeight := 1.0
	for i := range r.cursors {
		rowWeight += r.cursors[i].rowWeight
	}
	wanted := int(min(int64(float64(r.batchSize)/rowWeight)+1, r.left))
	defer r.meter.endBatch()
	crash := parallel.For(len(r.cursors), r.workers, func(i int) error {
		c := &r.cursors[i]
		expected := min(c.rowWeight*float64(wanted), float64(r.batchSize))
		r.errs[i] = c.fill(wanted, int64(2*expected)+r.batchSize/int64(len(r.cursors)))
		return nil
	})
	rows = wanted
	for i := range r.cursors {
		if err := cmp.Or(crash, r.errs[i]); err != nil { // the first column's, however the work was spread
			return 0, r.cursors[i].named(err)
		}
		rows = min(rows, r.cursors[i].wholeRows())
	}
	return rows, nil
}

func (c *cursor) named(err error) error {
	return fmt.Errorf("column %.200q: %w", strings.Join(c.Path, "."), err)
}
