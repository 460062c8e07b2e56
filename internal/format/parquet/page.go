package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
)

// The types of page.
const (
	dataPage       = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

const (
	maxStoredPage = 256 << 20
	maxHeaderSize = 16 << 20
)

// header is a page's, of any type.
type header struct {
	kind, size, stored int
	checksum           uint32
	hasChecksum        bool

	count    int // of levels, or of a dictionary's values
	encoding parquet.Encoding

	defEncoding, repEncoding parquet.Encoding // in version 1
	defSize, repSize         int              // in version 2
	uncompressed             bool
}

// appendPage appends a version 1 page or a dictionary's, given its bytes as they are stored and their size before that.
func appendPage(dst []byte, kind, size, count int, encoding parquet.Encoding, stored []byte) []byte {
	t := thrift{data: dst}
	t.item(func() {
		t.i32(1, kind)
		t.i32(2, size)
		t.i32(3, len(stored))
		t.i32(4, int(int32(crc32.ChecksumIEEE(stored))))
		t.nested(5+kind, func() {
			t.i32(1, count)
			if t.i32(2, int(encoding)); kind == dataPage {
				t.i32(3, int(parquet.Encodings.RLE))
				t.i32(4, int(parquet.Encodings.RLE))
			}
		})
	})
	return append(t.data, stored...)
}

// numbers holds a struct's 32-bit fields by their number.
type numbers struct {
	value [9]int
	kind  [9]byte
}

// read also reads the structs in a page's header into inner, if there is one.
func (n *numbers) read(c *cursor, inner *numbers) {
	for id, kind := c.field(0); kind != 0; id, kind = c.field(id) {
		known := id >= 0 && id < len(n.value)
		switch {
		case known && kind == kindI32:
			n.value[id] = int(int32(c.varint()))
		case kind == kindStruct && inner != nil && (id == 5 || id == 7 || id == 8):
			inner.read(c, nil)
		default:
			c.skip(kind, 0)
		}
		if known {
			n.kind[id] = kind
		}
	}
}

func parseHeader(data []byte) (h header, length int, _ error) {
	var outer, inner numbers
	c := cursor{data: data}
	outer.read(&c, &inner)
	h = header{
		kind: outer.value[1], size: outer.value[2], stored: outer.value[3], checksum: uint32(outer.value[4]), hasChecksum: outer.kind[4] != 0,
		count: inner.value[1], encoding: parquet.Encoding(inner.value[2]),
		defEncoding: parquet.Encoding(inner.value[3]), repEncoding: parquet.Encoding(inner.value[4]),
	}
	if h.kind == dataPageV2 {
		h.encoding, h.defSize, h.repSize, h.uncompressed = parquet.Encoding(inner.value[4]), inner.value[5], inner.value[6], inner.kind[7] == kindFalse
	}
	switch {
	case c.err != nil:
	case outer.kind[1] != kindI32 || outer.kind[3] != kindI32, min(h.size, h.stored, h.count, h.defSize, h.repSize) < 0,
		h.defSize+h.repSize > min(h.size, h.stored), h.kind == dictionaryPage && h.count > h.size:
		c.err = errMalformed
	}
	return h, len(data) - len(c.data), c.err
}

// pages steps through a column chunk. It goes by the file's end and not the chunk's, which some writers get wrong.
type pages struct {
	in     *io.SectionReader
	offset int64 // of the next header
	number int
	buffer []byte
	header
}

func (p *pages) next() error {
	p.number++
	for size := 256; ; size *= 16 {
		p.buffer, _ = extend(p.buffer[:0], size)
		n, err := p.in.ReadAt(p.buffer, p.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var length int
		p.header, length, err = parseHeader(p.buffer[:n])
		switch {
		case errors.Is(err, errShort) && n == size && size < maxHeaderSize:
			continue
		case err != nil:
			return fmt.Errorf("the header of page %d is damaged: %w", p.number, err)
		case max(p.size, p.stored) > maxStoredPage:
			return fmt.Errorf("page %d has over %d MB", p.number, maxStoredPage>>20)
		}
		if p.offset += int64(length + p.stored); p.offset > p.in.Size() {
			return fmt.Errorf("page %d is cut short", p.number)
		}
		return nil
	}
}

// body returns the page as it is stored, until the next call.
func (p *pages) body() ([]byte, error) {
	p.buffer, _ = extend(p.buffer[:0], p.stored)
	if n, err := p.in.ReadAt(p.buffer, p.offset-int64(p.stored)); n < p.stored {
		return nil, err
	}
	if p.hasChecksum && crc32.ChecksumIEEE(p.buffer) != p.checksum {
		return nil, errors.New("it does not match its checksum")
	}
	return p.buffer, nil
}

// survey reads the headers of a chunk with a number of levels. It returns about the most that one of its values
// takes, and the memory that reading it will hold.
func (p *pages) survey(l *leaf, levels int64) (widest, held int64, _ error) {
	start, dictionary := p.offset, 0
	for levels > 0 {
		if err := p.next(); err != nil {
			return 0, 0, err
		}
		switch {
		case p.kind == dataPage && (l.maxDef > 0 && p.defEncoding != parquet.Encodings.RLE || l.maxRep > 0 && p.repEncoding != parquet.Encodings.RLE):
			return 0, 0, errors.New("its levels have the obsolete encoding BIT_PACKED")
		case p.kind == dataPage, p.kind == dataPageV2:
			levels, held = levels-int64(p.count), max(held, int64(p.size+p.stored))
		case p.kind == dictionaryPage:
			dictionary += p.size + p.stored + 8*p.count
		}
		if widest = max(widest, int64(p.size/max(p.count, 1))); p.encoding == parquet.Encodings.DeltaByteArray {
			widest = max(widest, int64(p.size/overshoot)) // each value may repeat most of the one before
		}
	}
	if levels < 0 {
		return 0, 0, errUneven
	}
	p.offset, p.number = start, 0
	return widest, held + int64(dictionary), nil
}
