package pq

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/millrace-io/millrace/internal/column"
	"github.com/millrace-io/millrace/internal/parallel"
)

const (
	firstStep  = 16 // rows read before anything is known of their size
	bufferSize = 32 << 10

	// maxEmptyPages is how many pages with no values may follow each other. The library takes each for the end.
	maxEmptyPages = 1000
)

var errUneven = errors.New("it does not have the number of values that the footer says")

var pageBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

// Read gives all rows of the footer's file to take, in batches of about a size. A batch is then take's own, and so is
// an error that it returns. Read holds one page of each column.
func (f *Footer) Read(in io.ReaderAt, batchSize int64, take func(*Batch) error) error {
	return parallel.Catch(func() error {
		whole := io.NewSectionReader(in, 0, f.meta.GetSourceFileSize())
		properties := parquet.NewReaderProperties(nil)
		properties.BufferedStreamEnabled, properties.BufferSize = true, bufferSize
		properties.MaxCompressedPageSize = properties.MaxUncompressedPageSize
		parsed, err := file.NewParquetReader(whole, file.WithMetadata(f.meta), file.WithReadProps(properties))
		if err != nil {
			return err
		}
		r := &reader{Footer: f, in: whole, batchSize: batchSize, take: take, batch: f.NewBatch(), step: firstStep}
		r.buffers, r.rows = parsed.BufferPool(), newRoom("a few of its rows", whole.Size())
		r.scratch = scratches.Get().(*scratch)
		for i := 0; err == nil && i < parsed.NumRowGroups(); i++ {
			err = r.readGroup(parsed.RowGroup(i))
		}
		if r.scratch.release(); err != nil || r.batch.Rows == 0 {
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
	scratch   *scratch
	step      int
	buffers   *sync.Pool
	rows      *room
}

func (r *reader) readGroup(group *file.RowGroupReader) error {
	if group.NumRows() == 0 {
		return nil
	}
	columns := make([]columnReader, len(r.leaves))
	each := func(do func(i int) error) error {
		for i := range columns {
			if err := do(i); err != nil {
				return fmt.Errorf("column %q: %w", r.meta.Schema.Column(i).Path(), err)
			}
		}
		return nil
	}
	widest := int64(1) // of a row, going by the pages: large values may follow small ones
	pages := newRoom("its pages", r.in.Size())
	err := each(func(i int) (err error) {
		columns[i], err = r.openColumn(group, i, pages)
		widest += columns[i].widest
		return err
	})
	for left := group.NumRows(); err == nil && left > 0; {
		rows := int(min(int64(r.step), left, r.batchSize/widest+1))
		left, r.rows.used = left-int64(rows), 0
		if err = each(func(i int) error { return columns[i].readRows(&r.batch.columns[i], rows) }); err == nil {
			err = r.added(rows)
		}
	}
	if err != nil {
		return err
	}
	return each(func(i int) error { return columns[i].close() })
}

// added hands a full batch on, and sizes the next step so that it fills at most half of one.
func (r *reader) added(rows int) error {
	r.batch.Rows += rows
	size := r.batch.Size()
	r.step = int(min(max(r.batchSize/2/(size/int64(r.batch.Rows)+1), 1), stepSize, 4*int64(r.step)))
	if size < r.batchSize {
		return nil
	}
	full := r.batch
	r.batch = r.NewBatch()
	return r.take(full)
}

func (r *reader) openColumn(group *file.RowGroupReader, i int, shared *room) (columnReader, error) {
	meta, err := group.MetaData().ColumnChunk(i)
	if err != nil {
		return columnReader{}, err
	}
	c, start := columnReader{leaf: &r.leaves[i], scratch: r.scratch, room: r.rows, left: meta.NumValues()}, meta.DataPageOffset()
	if dictionary := meta.DictionaryPageOffset(); meta.HasDictionaryPage() && dictionary > 0 {
		start = min(start, dictionary)
	}
	pages := pageBuffers.Get().(*bufio.Reader)
	pages.Reset(io.NewSectionReader(r.in, start, r.in.Size()))
	c.widest, err = checkPages(pages, c.leaf, c.left)
	pages.Reset(nil)
	if pageBuffers.Put(pages); err != nil {
		return c, err
	}
	c.pages = &guardedPages{leaf: c.leaf, room: shared}
	if c.pages.PageReader, err = group.GetColumnPageReader(i); err == nil {
		//nolint:staticcheck // no other call lets the pages be seen before they are decoded
		c.in = file.NewColumnReader(r.meta.Schema.Column(i), c.pages, memory.DefaultAllocator, r.buffers)
	}
	return c, err
}

// columnReader reads a column chunk by rows.
type columnReader struct {
	*leaf
	scratch *scratch
	room    *room // for the rows of a step
	pages   *guardedPages
	in      file.ColumnChunkReader
	left    int64 // levels that are not decoded yet
	widest  int64

	// A row of a repeated column ends only where the next begins, so levels are decoded ahead.
	ahead chunk
	at    place
}

func (c *columnReader) close() error {
	if c.left > 0 || c.at.level < c.ahead.levels {
		return errUneven
	}
	return c.in.Close()
}

func (c *columnReader) readRows(out *chunk, rows int) error {
	if c.maxRep == 0 {
		return c.decode(out, rows)
	}
	for begun := 0; len(out.data) < maxBatchSize && out.levels < maxBatchSize; {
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
		if err := c.decode(&c.ahead, int(max(min(c.left, int64(rows), stepSize), 1))); err != nil {
			return err
		}
	}
	return errHugeRows
}

// decode appends a number of levels, with their values.
func (c *columnReader) decode(out *chunk, levels int) error {
	if c.left -= int64(levels); c.left < 0 {
		return errUneven
	}
	if err := c.room.take(2 * int64(levels)); err != nil {
		return err
	}
	s := c.scratch
	s.def, s.rep = slices.Grow(s.def[:0], levels)[:levels], slices.Grow(s.rep[:0], levels)[:levels]
	for empty := 0; levels > 0; {
		before := out.values
		got, err := c.decodeInPage(out, levels)
		if err == nil && got == 0 {
			if empty++; empty > maxEmptyPages {
				err = errUneven
			}
		}
		if err != nil {
			return err
		}
		present := got
		if c.maxDef > 0 {
			out.def, present = appendLevels(out.def, s.def[:got], c.maxDef)
		}
		if c.maxRep > 0 {
			var valid int
			if out.rep, valid = appendLevels(out.rep, s.rep[:got], c.maxRep); valid < 0 {
				present = valid
			}
		}
		if present != out.values-before {
			return errors.New("its levels do not fit its values")
		}
		out.levels, levels = out.levels+got, levels-got
	}
	return nil
}

// appendLevels also counts those that are the highest, or returns -1 if one is higher.
func appendLevels(dst []uint8, levels []int16, highest uint8) ([]uint8, int) {
	dst = slices.Grow(dst, len(levels))[:len(dst)+len(levels)]
	added, count := dst[len(dst)-len(levels):], 0
	for i, level := range levels {
		if uint16(level) > uint16(highest) {
			return dst, -1
		}
		if added[i] = uint8(level); uint8(level) == highest {
			count++
		}
	}
	return dst, count
}

type pageDecoder[T any] func(levels int64, values []T, def, rep []int16) (int64, int, error)

func (c *columnReader) decodeInPage(out *chunk, levels int) (int, error) {
	if !c.in.HasNext() { // which turns to the next page, whose step is then known
		return 0, c.in.Err()
	}
	levels = min(levels, c.pages.step)
	switch in := c.in.(type) {
	case *file.BooleanColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.Int32ColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.Int64ColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.Int96ColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.Float32ColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.Float64ColumnChunkReader:
		return decodePlain(c, out, levels, in.ReadBatchInPage)
	case *file.ByteArrayColumnChunkReader:
		return decodeArrays(c, out, levels, &c.scratch.arrays, in.ReadBatchInPage)
	case *file.FixedLenByteArrayColumnChunkReader:
		return decodeArrays(c, out, levels, &c.scratch.fixed, in.ReadBatchInPage)
	default:
		return 0, fmt.Errorf("no decoder for the Parquet type %s", c.physical)
	}
}

func decodePlain[T any](c *columnReader, out *chunk, levels int, decode pageDecoder[T]) (int, error) {
	out.data = slices.Grow(out.data, levels*c.width)
	room := out.data[len(out.data) : len(out.data)+levels*c.width]
	got, values, err := decode(int64(levels), column.View[T](room), c.scratch.def, c.scratch.rep)
	out.data, out.values = out.data[:len(out.data)+values*c.width], out.values+values
	return int(got), cmp.Or(err, c.room.take(int64(values*c.width)))
}

func decodeArrays[T ~[]byte](c *columnReader, out *chunk, levels int, room *[]T, decode pageDecoder[T]) (int, error) {
	*room = slices.Grow((*room)[:0], levels)[:levels]
	defer clear(*room) // some decoders write into the slices that they find there, which may be a dictionary's
	got, values, err := decode(int64(levels), *room, c.scratch.def, c.scratch.rep)
	for _, value := range (*room)[:values] {
		if len(out.data)+len(value) > maxBatchSize {
			return 0, errHugeRows
		}
		if err := c.room.take(int64(len(value)) + 4); err != nil {
			return 0, err
		}
		if c.width > 0 && len(value) != c.width {
			return 0, errors.New("a value has the wrong length")
		}
		out.appendValue(c.leaf, value)
	}
	return int(got), err
}
