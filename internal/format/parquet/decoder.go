package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// decoder reads the levels and the values of a column chunk, any number at a time.
type decoder struct {
	*leaf
	pages    pages
	codec    compress.Compression
	left     int64 // levels that are not decoded yet
	inPage   int
	page     []byte
	def, rep runs
	values   values
}

// withSlack returns a buffer of a size, in the room of another if that is enough.
func withSlack(buffer []byte, size int) []byte {
	buffer, _ = extend(buffer[:0], size+slack)
	return buffer[:size]
}

// unpacked returns the present page's bytes, in the room of a buffer.
func (d *decoder) unpacked(buffer []byte) ([]byte, error) {
	stored, err := d.pages.body()
	if err != nil {
		return buffer, err
	}
	h := &d.pages.header
	if d.codec == compress.Codecs.Uncompressed || h.uncompressed || h.stored == h.defSize+h.repSize {
		return append(withSlack(buffer, len(stored))[:0], stored...), nil
	}
	buffer = withSlack(buffer, h.size)
	levels := copy(buffer, stored[:h.defSize+h.repSize])
	return buffer, decompress(d.codec, buffer[levels:], stored[levels:])
}

// turn goes on to the next page that has levels, if the present one has none left.
func (d *decoder) turn() (err error) {
	for d.inPage == 0 {
		if err = d.pages.next(); err != nil {
			return err
		}
		switch h := &d.pages.header; {
		case h.kind == dictionaryPage && d.pages.number > 1:
			err = errors.New("it is a dictionary in the middle of a column")
		case h.kind == dictionaryPage:
			err = d.readDictionary(h)
		case (h.kind == dataPage || h.kind == dataPageV2) && h.count > 0:
			if d.page, err = d.unpacked(d.page); err == nil {
				err = d.begin(h)
			}
		}
		if err != nil {
			return d.blame(err)
		}
	}
	return nil
}

func (d *decoder) readDictionary(h *header) (err error) {
	if h.encoding != parquet.Encodings.Plain && h.encoding != parquet.Encodings.PlainDict || d.physical == parquet.Types.Boolean {
		return fmt.Errorf("it is a dictionary of the type %s in the encoding %s", d.physical, h.encoding)
	}
	e := newEntries()
	d.values.dictionary = e
	if e.data, err = d.unpacked(e.data); err != nil {
		return err
	}
	return e.index(d.leaf, h.count)
}

func (d *decoder) blame(err error) error {
	return fmt.Errorf("page %d is damaged: %w", d.pages.number, err)
}

func (d *decoder) begin(h *header) error {
	c := cursor{data: d.page}
	levels := func(highest uint8, size int) runs {
		if h.kind == dataPage && highest > 0 {
			size = int(c.uint32())
		}
		return newRuns(c.take(uint64(size)), bits.Len8(highest), uint32(highest))
	}
	d.rep = levels(d.maxRep, h.repSize)
	d.def = levels(d.maxDef, h.defSize)
	d.inPage, d.values.encoding, d.values.cursor, d.values.begun = h.count, h.encoding, c, false
	return c.err
}

// decode appends a number of levels, with their values.
func (d *decoder) decode(out *chunk, levels int) error {
	if d.left -= int64(levels); d.left < 0 {
		return errUneven
	}
	for levels > 0 {
		if err := d.turn(); err != nil {
			return err
		}
		count := min(levels, d.inPage)
		if err := d.decodeInPage(out, count); errors.Is(err, errHugeRows) {
			return err
		} else if err != nil {
			return d.blame(err)
		}
		out.levels, d.inPage, levels = out.levels+count, d.inPage-count, levels-count
	}
	return nil
}

func (d *decoder) decodeInPage(out *chunk, count int) error {
	var added []uint8
	if d.maxRep > 0 {
		out.rep, added = extend(out.rep, count)
		if err := readRuns(&d.rep, added); err != nil {
			return err
		}
	}
	if d.maxDef > 0 {
		out.def, added = extend(out.def, count)
		if err := readRuns(&d.def, added); err != nil {
			return err
		}
		count = bytes.Count(added, []byte{d.maxDef})
	}
	if count == 0 {
		return nil
	}
	return d.values.read(out, count)
}
