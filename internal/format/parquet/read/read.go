// Package read decodes the pages of any tool's Parquet file into batches of columns. It trusts no count or size in the
// file, so that a damaged one gives an error and takes little memory.
//
// [Batches] reads a whole file for a merge, and looks at each page's header first. A [Scanner] reads chosen columns for an
// ingest, in one pass of large reads and within the user's limits.
package read

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

const (
	firstStep = 16   // rows read before anything is known of their size
	maxStep   = 8192 // and at most

	// overshoot is how many times its size a batch can get, if all its values are the largest of their dictionaries.
	overshoot = 16

	// A few bytes can stand for gigabytes. So one page of each column, and also one batch, may take this memory, or so many
	// times the file's size.
	freeRoom  = 256 << 20
	expansion = 32
)

var (
	errUneven         = errors.New("it does not have the number of values that the footer says")
	errMidRow         = errors.New("it starts in the middle of a row")
	errObsoleteLevels = errors.New("its levels have the obsolete encoding BIT_PACKED")
)

var readers = sync.Pool{New: func() any { return new(reader) }}

// Batches gives all rows of a file to take, in batches of about a size. A batch is then take's own, and an error that
// take returns is passed on. It holds one page of each column in memory.
func Batches(f *footer.Footer, in io.ReaderAt, batchSize int64, take func(*chunk.Batch) error) error {
	r := readers.Get().(*reader)
	defer r.release()
	r.Footer = f
	r.in = io.NewSectionReader(in, 0, f.Meta.GetSourceFileSize())
	r.batchSize = batchSize
	r.take = take
	r.batch = chunk.NewBatch(f.Leaves)
	r.step = firstStep
	r.columns, _ = codec.Extend(r.columns[:0], len(f.Leaves))
	r.categoricals = f.Tools.Categoricals()
	return parallel.Catch(r.readAll)
}

type reader struct {
	*footer.Footer
	in        *io.SectionReader
	batchSize int64
	take      func(*chunk.Batch) error
	batch     *chunk.Batch
	step      int
	columns   []columnReader

	categoricals []*toolmeta.Categorical
}

// release keeps the reader's buffers for the next file, and nothing of this one.
func (r *reader) release() {
	*r.in = io.SectionReader{} // the columns point to it too
	r.Footer = nil
	r.take = nil
	r.batch = nil
	readers.Put(r)
}

func (r *reader) readAll() error {
	for group := range r.Meta.RowGroups {
		if err := r.readGroup(group); err != nil {
			return err
		}
	}
	if r.batch.Rows == 0 {
		return nil
	}
	return r.take(r.batch)
}

// each calls do for each column, and names the column in an error.
func (r *reader) each(do func(i int, c *columnReader) error) error {
	for i := range r.columns {
		if err := do(i, &r.columns[i]); err != nil {
			return fmt.Errorf("column %q: %w", r.Meta.Schema.Column(i).Path(), err)
		}
	}
	return nil
}

func (r *reader) readGroup(group int) error {
	left := r.Meta.RowGroups[group].NumRows
	if left == 0 {
		return nil
	}
	widest, err := r.open(group)
	if err != nil {
		return err
	}
	if len(r.categoricals) > 0 {
		if err := r.declareCategories(); err != nil {
			return err
		}
	}
	for left > 0 {
		rows := int(min(int64(r.step), left, r.batchSize/widest+1))
		left -= int64(rows)
		if err := r.readRows(rows); err != nil {
			return err
		}
		if err := r.added(rows); err != nil {
			return err
		}
	}
	return r.each(func(_ int, c *columnReader) error { return c.close() })
}

// declareCategories starts a batch with the dictionaries of the row group that was just opened.
func (r *reader) declareCategories() error {
	if r.batch.Rows > 0 {
		if err := r.handOn(); err != nil {
			return err
		}
	}
	r.batch.Declared = map[int]*chunk.Chunk{}
	for _, field := range r.categoricals {
		c := &r.columns[field.Leaf]
		r.batch.Declared[field.Leaf] = chunk.DeclaredValues(c.Leaf, c.values.dictionary)
	}
	return nil
}

func roomFor(fileSize int64) int64 { return max(freeRoom, expansion*fileSize) }

func (r *reader) room() int64 { return roomFor(r.in.Size()) }

func (r *reader) readRows(rows int) error {
	var size int64
	return r.each(func(i int, c *columnReader) error {
		out := &r.batch.Columns[i]
		err := c.readRows(out, rows)
		size += out.Size()
		if err == nil && size > r.room() {
			return chunk.ErrHugeRows
		}
		return err
	})
}

// open returns the size of a wide row, going by the pages: large values may follow small ones.
func (r *reader) open(group int) (widest int64, _ error) {
	var held int64
	err := r.each(func(i int, c *columnReader) error {
		meta := r.Meta.RowGroups[group].Columns[i].MetaData
		c.reset(&r.Leaves[i], r.in, r.Start(group, i))
		c.codec = compress.Compression(meta.Codec)
		c.left = meta.NumValues
		value, memory, err := c.pages.survey(c.Leaf, c.left)
		widest = widest + max(value, int64(c.Width))
		held = held + memory
		return err
	})
	if err != nil {
		return 0, err
	}
	if held > r.room() {
		return 0, fmt.Errorf("its pages would take more than %d MB", r.room()>>20)
	}
	err = r.each(func(_ int, c *columnReader) (err error) {
		if c.left > 0 {
			err = c.nextPage()
		}
		if e := c.values.dictionary; e != nil {
			widest += int64(e.Longest / overshoot)
		}
		return err
	})
	return widest + 1, err
}

// added hands a full batch on, and sizes the next step so that it fills at most half of one.
func (r *reader) added(rows int) error {
	r.batch.Rows += rows
	size := r.batch.Size()
	r.step = int(min(max(r.batchSize/2/(size/int64(r.batch.Rows)+1), 1), maxStep, 4*int64(r.step)))
	if size < r.batchSize {
		return nil
	}
	return r.handOn()
}

func (r *reader) handOn() error {
	full := r.batch
	r.batch = chunk.NewBatch(r.Leaves)
	return r.take(full)
}
