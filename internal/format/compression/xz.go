package compression

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

const (
	xzHeaderSize = 12 // of a stream, and also of its footer
	xzAlignment  = 4  // of streams, blocks and indexes
)

var errXZFilter = errors.New("it has a filter other than LZMA2, which Millrace does not read")

// NewXZReader decompresses xz streams. A block whose dictionary is larger than maxWindow gives [ErrWindow].
func NewXZReader(in io.Reader, maxWindow int64) (io.Reader, error) {
	guard := &xzGuard{in: bufio.NewReader(in), maxWindow: maxWindow}
	guard.measure = guard.streamHeader
	return xz.ReaderConfig{DictCap: lzma.MinDictCap}.NewReader(guard) // a block's own size overrides that
}

// xzGuard hands xz streams to the library one part at a time. Left alone, the library allocates any dictionary that a
// block asks for, and takes a stream that ends between two blocks for a whole one.
type xzGuard struct {
	in        *bufio.Reader
	maxWindow int64
	measure   func() (int, error) // looks at the next part, returns its size, and sets itself for the part after
	left      int                 // bytes of this part
	offset    int64               // from the start of the first stream
	checkSize int                 // of the checksum after each block
	numbers   uint64              // that are left in the index
	err       error
}

func (g *xzGuard) Read(p []byte) (int, error) {
	for g.left == 0 && g.err == nil {
		g.left, g.err = g.measure()
	}
	if g.err != nil {
		return 0, g.err
	}
	n, err := g.in.Read(p[:min(len(p), g.left)])
	g.left -= n
	g.offset += int64(n)
	g.err = unexpectedEOF(err)
	return n, g.err
}

func (g *xzGuard) peek(n int) ([]byte, error) {
	head, err := g.in.Peek(n)
	return head, unexpectedEOF(err)
}

func (g *xzGuard) padding() int { return int(-g.offset & (xzAlignment - 1)) }

// streamHeader is the only place where the input may end.
func (g *xzGuard) streamHeader() (int, error) {
	first, err := g.in.Peek(1)
	if err != nil {
		return 0, err
	}
	if first[0] == 0 { // padding between streams
		return xzAlignment, nil
	}
	header, err := g.peek(xzHeaderSize)
	if err != nil {
		return 0, err
	}
	g.checkSize = 0
	if check := header[7] & 0x0f; check > 0 {
		g.checkSize = 4 << ((check - 1) / 3)
	}
	g.measure = g.blockHeader
	return xzHeaderSize, nil
}

// blockHeader also meets the start of the index.
func (g *xzGuard) blockHeader() (int, error) {
	first, err := g.peek(1)
	if err != nil {
		return 0, err
	}
	if first[0] == 0 {
		g.measure = g.indexCount
		return 1, nil
	}
	header, err := g.peek(xzAlignment * (int(first[0]) + 1))
	if err != nil {
		return 0, err
	}
	window, err := xzDictionarySize(header)
	if err != nil {
		return 0, err
	}
	if window > g.maxWindow {
		return 0, ErrWindow
	}
	g.measure = g.chunk
	return len(header), nil
}

func xzDictionarySize(blockHeader []byte) (int64, error) {
	const hasStoredSize, hasSize, lzma2 = 0x40, 0x80, "\x21\x01"
	flags := blockHeader[1]
	rest := blockHeader[2:]
	for range bits.OnesCount8(flags & (hasStoredSize | hasSize)) {
		_, n := binary.Uvarint(rest)
		rest = rest[max(n, 0):]
	}
	properties, isLZMA2 := bytes.CutPrefix(rest, []byte(lzma2))
	if !isLZMA2 || len(properties) == 0 {
		return 0, errXZFilter
	}
	return lzma.DecodeDictCap(properties[0])
}

// chunk measures a chunk of LZMA2, or the mark after a block's last.
func (g *xzGuard) chunk() (int, error) {
	const compressed, hasProperties = 0x80, 0xc0
	header, err := g.peek(5) // at least an index follows, so a whole stream has these
	if err != nil {
		return 0, err
	}
	switch control := header[0]; {
	case control == 0:
		g.measure = g.blockEnd
		return 1, nil
	case control < compressed:
		return 3 + int(binary.BigEndian.Uint16(header[1:])) + 1, nil
	case control < hasProperties:
		return 5 + int(binary.BigEndian.Uint16(header[3:])) + 1, nil
	default:
		return 6 + int(binary.BigEndian.Uint16(header[3:])) + 1, nil
	}
}

func (g *xzGuard) blockEnd() (int, error) {
	g.measure = g.blockHeader
	return g.padding() + g.checkSize, nil
}

func (g *xzGuard) indexCount() (int, error) {
	records, size, err := g.peekNumber()
	g.numbers = 2 * records
	g.measure = g.indexRest
	return size, err
}

// indexRest measures a number of the index or, after the last, all up to the end of the stream.
func (g *xzGuard) indexRest() (int, error) {
	if g.numbers == 0 {
		g.measure = g.streamHeader
		return g.padding() + crc32.Size + xzHeaderSize, nil
	}
	g.numbers--
	_, size, err := g.peekNumber()
	return size, err
}

func (g *xzGuard) peekNumber() (number uint64, size int, _ error) {
	head, err := g.peek(binary.MaxVarintLen64) // at least a footer follows, so a whole stream has these
	if err != nil {
		return 0, 0, err
	}
	number, size = binary.Uvarint(head)
	if size <= 0 {
		return 0, 0, errors.New("a number in its index is too long")
	}
	return number, size, nil
}
