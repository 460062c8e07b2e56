package read

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// decoder reads the levels and the values of a column chunk, any number at a time.
type decoder struct {
	*chunk.Leaf
	pages    pages
	codec    compress.Compression
	left     int64 // levels that are not decoded yet
	inPage   int
	page     []byte
	def, rep codec.RunReader
	values   values

	admit func(*header) error // may refuse a page before it takes memory; may be nil
}

// restart returns a decoder for another column chunk, with nothing of this one but its buffers.
func (d *decoder) restart(l *chunk.Leaf, in *io.SectionReader, start int64) decoder {
	d.values.dictionary.Release()
	return decoder{
		Leaf:   l,
		pages:  pages{in: in, offset: start, buffer: d.pages.buffer},
		page:   d.page,
		values: values{Leaf: l, last: d.values.last, numbers: d.values.numbers},
	}
}

// unpacked returns the present page's bytes, in the room of a buffer.
func (d *decoder) unpacked(buffer []byte) ([]byte, error) {
	stored, err := d.pages.body()
	if err != nil {
		return buffer, err
	}
	h := &d.pages.header
	if d.codec == compress.Codecs.Uncompressed || h.uncompressed || h.stored == h.defSize+h.repSize {
		return append(codec.WithSlack(buffer, len(stored))[:0], stored...), nil
	}
	buffer = codec.WithSlack(buffer, h.size)
	levels := copy(buffer, stored[:h.defSize+h.repSize])
	return buffer, codec.Decompress(d.codec, buffer[levels:], stored[levels:])
}

// nextPage goes on to the next page that has levels, if the present one has none left.
func (d *decoder) nextPage() error {
	for d.inPage == 0 {
		if err := d.pages.next(); err != nil {
			return err
		}
		if d.admit != nil {
			if err := d.admit(&d.pages.header); err != nil {
				return err
			}
		}
		if err := d.loadPage(&d.pages.header); err != nil {
			return d.blame(err)
		}
	}
	return nil
}

// loadPage reads a dictionary, or begins a page of data. It passes over any other page.
func (d *decoder) loadPage(h *header) (err error) {
	switch {
	case h.kind == thrift.DictionaryPage && d.pages.number > 1:
		return errors.New("it is a dictionary in the middle of a column")
	case h.kind == thrift.DictionaryPage:
		return d.readDictionary(h)
	case h.kind != thrift.DataPage && h.kind != thrift.DataPageV2, h.count == 0:
		return nil
	}
	d.page, err = d.unpacked(d.page)
	if err != nil {
		return err
	}
	return d.begin(h)
}

func (d *decoder) readDictionary(h *header) (err error) {
	if h.encoding != parquet.Encodings.Plain && h.encoding != parquet.Encodings.PlainDict || d.Physical == parquet.Types.Boolean {
		return fmt.Errorf("it is a dictionary of the type %s in the encoding %s", d.Physical, h.encoding)
	}
	e := chunk.NewDictionaryPage()
	d.values.dictionary = e
	e.Data, err = d.unpacked(e.Data)
	if err != nil {
		return err
	}
	return e.Index(d.Leaf, h.count)
}

func (d *decoder) blame(err error) error {
	return fmt.Errorf("page %d is damaged: %w", d.pages.number, err)
}

func (d *decoder) begin(h *header) error {
	c := thrift.Cursor{Data: d.page}
	levels := func(highest uint8, size int) codec.RunReader {
		if h.kind == thrift.DataPage && highest > 0 {
			size = int(c.Uint32())
		}
		return codec.NewRunReader(c.Take(uint64(size)), bits.Len8(highest), uint32(highest))
	}
	d.rep = levels(d.MaxRep, h.repSize)
	d.def = levels(d.MaxDef, h.defSize)
	d.inPage = h.count
	d.values.encoding = h.encoding
	d.values.Cursor = c
	d.values.begun = false
	return c.Err
}

// decode appends a number of levels, with their values.
func (d *decoder) decode(out *chunk.Chunk, levels int) error {
	d.left -= int64(levels)
	if d.left < 0 {
		return errUneven
	}
	for levels > 0 {
		if err := d.nextPage(); err != nil {
			return err
		}
		count := min(levels, d.inPage)
		err := d.decodeInPage(out, count)
		if errors.Is(err, chunk.ErrHugeRows) {
			return err
		}
		if err != nil {
			return d.blame(err)
		}
		out.Levels = out.Levels + count
		d.inPage = d.inPage - count
		levels = levels - count
	}
	return nil
}

func (d *decoder) decodeInPage(out *chunk.Chunk, count int) error {
	var added []uint8
	if d.MaxRep > 0 {
		out.Rep, added = codec.Extend(out.Rep, count)
		if err := codec.ReadRuns(&d.rep, added); err != nil {
			return err
		}
	}
	if d.MaxDef > 0 {
		out.Def, added = codec.Extend(out.Def, count)
		if err := codec.ReadRuns(&d.def, added); err != nil {
			return err
		}
		count = bytes.Count(added, []byte{d.MaxDef})
	}
	if count == 0 {
		return nil
	}
	return d.values.read(out, count)
}
