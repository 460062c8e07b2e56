package read

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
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

func (h *header) hasObsoleteLevels(l *chunk.Leaf) bool {
	runs := parquet.Encodings.RLE
	return h.kind == thrift.DataPage && (l.MaxDef > 0 && h.defEncoding != runs || l.MaxRep > 0 && h.repEncoding != runs)
}

// numbers holds a struct's 32-bit fields by their number.
type numbers struct {
	value [9]int
	kind  [9]byte
}

// read also reads the structs in a page's header into inner, if there is one.
func (n *numbers) read(c *thrift.Cursor, inner *numbers) {
	for id, kind := c.Field(0); kind != 0; id, kind = c.Field(id) {
		known := id >= 0 && id < len(n.value)
		switch {
		case known && kind == thrift.KindI32:
			n.value[id] = int(int32(c.Varint()))
		case kind == thrift.KindStruct && inner != nil && (id == 5 || id == 7 || id == 8):
			inner.read(c, nil)
		default:
			c.Skip(kind, 0)
		}
		if known {
			n.kind[id] = kind
		}
	}
}

func parseHeader(data []byte) (h header, length int, _ error) {
	var outer, inner numbers
	c := thrift.Cursor{Data: data}
	outer.read(&c, &inner)
	h = header{
		kind: outer.value[1], size: outer.value[2], stored: outer.value[3], checksum: uint32(outer.value[4]), hasChecksum: outer.kind[4] != 0,
		count: inner.value[1], encoding: parquet.Encoding(inner.value[2]),
		defEncoding: parquet.Encoding(inner.value[3]), repEncoding: parquet.Encoding(inner.value[4]),
	}
	if h.kind == thrift.DataPageV2 {
		h.encoding = parquet.Encoding(inner.value[4])
		h.defSize = inner.value[5]
		h.repSize = inner.value[6]
		h.uncompressed = inner.kind[7] == thrift.KindFalse
	}
	switch {
	case c.Err != nil:
	case outer.kind[1] != thrift.KindI32 || outer.kind[3] != thrift.KindI32, min(h.size, h.stored, h.count, h.defSize, h.repSize) < 0,
		h.defSize+h.repSize > min(h.size, h.stored), h.kind == thrift.DictionaryPage && h.count > h.size:
		c.Err = thrift.ErrMalformed
	}
	return h, len(data) - len(c.Data), c.Err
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
		p.buffer, _ = codec.Extend(p.buffer[:0], size)
		n, err := p.in.ReadAt(p.buffer, p.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		var length int
		p.header, length, err = parseHeader(p.buffer[:n])
		switch {
		case errors.Is(err, thrift.ErrShort) && n == size && size < maxHeaderSize:
			continue
		case err != nil:
			return fmt.Errorf("the header of page %d is damaged: %w", p.number, err)
		case max(p.size, p.stored) > maxStoredPage:
			return fmt.Errorf("page %d has over %d MB", p.number, maxStoredPage>>20)
		}
		p.offset += int64(length + p.stored)
		if p.offset > p.in.Size() {
			return fmt.Errorf("page %d is cut short", p.number)
		}
		return nil
	}
}

// body returns the page as it is stored, until the next call.
func (p *pages) body() ([]byte, error) {
	p.buffer, _ = codec.Extend(p.buffer[:0], p.stored)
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
func (p *pages) survey(l *chunk.Leaf, levels int64) (widest, held int64, _ error) {
	start := p.offset
	dictionary := 0
	for levels > 0 {
		if err := p.next(); err != nil {
			return 0, 0, err
		}
		switch {
		case p.hasObsoleteLevels(l):
			return 0, 0, errObsoleteLevels
		case p.kind == thrift.DataPage, p.kind == thrift.DataPageV2:
			levels = levels - int64(p.count)
			held = max(held, int64(p.size+p.stored))
		case p.kind == thrift.DictionaryPage:
			dictionary += p.size + p.stored + 8*p.count
		}
		widest = max(widest, int64(p.size/max(p.count, 1)))
		if p.encoding == parquet.Encodings.DeltaByteArray {
			widest = max(widest, int64(p.size/overshoot)) // each value may repeat most of the one before
		}
	}
	if levels < 0 {
		return 0, 0, errUneven
	}
	p.offset = start
	p.number = 0
	return widest, held + int64(dictionary), nil
}
