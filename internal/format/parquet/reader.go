package parquet

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/base/parallel"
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

var errUneven = errors.New("it does not have the number of values that the footer says")

var readers = sync.Pool{New: func() any { return new(reader) }}

// Read gives all rows of the footer's file to take, in batches of about a size. A batch is then take's own, and so is
// an error that it returns. Read holds one page of each column.
func (f *Footer) Read(in io.ReaderAt, batchSize int64, take func(*Batch) error) error {
	r := readers.Get().(*reader)
	r.Footer, r.in, r.batchSize, r.take = f, io.NewSectionReader(in, 0, f.meta.GetSourceFileSize()), batchSize, take
	r.batch, r.step = f.NewBatch(), firstStep
	r.columns, _ = extend(r.columns[:0], len(f.leaves))
	r.categoricals = f.categoricalFields(f.arrowSchema().dictionaries)
	defer func() {
		*r.in, r.Footer, r.take, r.batch = io.SectionReader{}, nil, nil, nil
		readers.Put(r)
	}()
	return parallel.Catch(func() (err error) {
		for i := 0; err == nil && i < len(f.meta.RowGroups); i++ {
			err = r.readGroup(i)
		}
		if err != nil || r.batch.Rows == 0 {
			return err
		}
		return take(r.batch)
	})
}

type reader struct {
	*Footer
	in        *io.SectionReader
	batchSize int64
	take      func(*Batch) error
	batch     *Batch
	step      int
	columns   []columnReader

	categoricals []*dictionaryField
}

func (r *reader) each(do func(i int, c *columnReader) error) error {
	for i := range r.columns {
		if err := do(i, &r.columns[i]); err != nil {
			return fmt.Errorf("column %q: %w", r.meta.Schema.Column(i).Path(), err)
		}
	}
	return nil
}

func (r *reader) readGroup(group int) error {
	left := r.meta.RowGroups[group].NumRows
	if left == 0 {
		return nil
	}
	widest, err := r.open(group)
	if err == nil && len(r.categoricals) > 0 {
		err = r.declareCategories()
	}
	for err == nil && left > 0 {
		rows := int(min(int64(r.step), left, r.batchSize/widest+1))
		left -= int64(rows)
		if err = r.readRows(rows); err == nil {
			err = r.added(rows)
		}
	}
	if err != nil {
		return err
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
	r.batch.declared = map[int]*chunk{}
	for _, field := range r.categoricals {
		c := &r.columns[field.leaf]
		r.batch.declared[field.leaf] = declaredValues(c.leaf, c.values.dictionary)
	}
	return nil
}

func (r *reader) room() int64 { return max(freeRoom, expansion*r.in.Size()) }

func (r *reader) readRows(rows int) error {
	var size int64
	return r.each(func(i int, c *columnReader) error {
		out := &r.batch.columns[i]
		err := c.readRows(out, rows)
		if size += out.size(); err == nil && size > r.room() {
			return errHugeRows
		}
		return err
	})
}

// open returns the size of a wide row, going by the pages: large values may follow small ones.
func (r *reader) open(group int) (widest int64, _ error) {
	var held int64
	err := r.each(func(i int, c *columnReader) error {
		meta := r.meta.RowGroups[group].Columns[i].MetaData
		start := meta.DataPageOffset
		if dictionary := meta.GetDictionaryPageOffset(); dictionary > 0 {
			start = min(start, dictionary)
		}
		c.reset(&r.leaves[i], r.in, start)
		c.codec, c.left = compress.Compression(meta.Codec), meta.NumValues
		value, memory, err := c.pages.survey(c.leaf, c.left)
		widest, held = widest+max(value, int64(c.width)), held+memory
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
			err = c.turn()
		}
		if e := c.values.dictionary; e != nil {
			widest += int64(e.longest / overshoot)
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
	r.batch = r.NewBatch()
	return r.take(full)
}

// columnReader reads a column chunk by rows.
type columnReader struct {
	decoder

	// A row of a repeated column ends only where the next begins, so levels are decoded ahead.
	ahead chunk
	at    place
}

// reset keeps nothing but the buffers.
func (c *columnReader) reset(l *leaf, in *io.SectionReader, start int64) {
	c.ahead.reset()
	c.values.dictionary.release()
	c.at, c.decoder = place{}, decoder{
		leaf: l, pages: pages{in: in, offset: start, buffer: c.pages.buffer}, page: c.page,
		values: values{leaf: l, last: c.values.last, numbers: c.values.numbers},
	}
}

func (c *columnReader) close() error {
	if c.left > 0 || c.at.level < c.ahead.levels {
		return errUneven
	}
	return nil
}

func (c *columnReader) readRows(out *chunk, rows int) error {
	if c.maxRep == 0 {
		return c.decode(out, rows)
	}
	for begun := 0; len(out.data) < maxBatchSize && out.levels < maxBatchSize/4; {
		from := c.at
		for ; c.at.level < c.ahead.levels && (begun < rows || c.ahead.rep[c.at.level] != 0); c.at.step(c.leaf, &c.ahead) {
			if c.ahead.rep[c.at.level] == 0 {
				begun++
			} else if begun == 0 {
				return errors.New("it starts in the middle of a row")
			}
		}
		out.appendRange(c.leaf, &c.ahead, from, c.at)
		if begun == rows && (c.at.level < c.ahead.levels || c.left == 0) {
			return nil
		}
		c.ahead.reset()
		c.at = place{}
		if err := c.decode(&c.ahead, int(max(min(c.left, int64(rows), maxStep), 1))); err != nil {
			return err
		}
	}
	return errHugeRows
}
