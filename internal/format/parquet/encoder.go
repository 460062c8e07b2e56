package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/stride"
)

const (
	maxPageSize = 1 << 20
	minPageSize = 4 << 10
)

// style is what the columns of a file have in common.
type style struct {
	codec                    compress.Compression
	indices                  parquet.Encoding // either name of the encoding by a dictionary
	pageSize, dictionarySize int
}

// encoded is a column chunk that is ready to be written.
type encoded struct {
	dictionary   []byte
	pages        [][]byte
	counts       map[parquet.Encoding]int // of those
	stored, size int64                    // of all, as they are and uncompressed
	rows         int64
	levels       int64
	nulls        int64
	bounds       bounds

	bloom       []byte // with its header
	columnIndex []byte
	locations   []pageLocation
}

// encoder makes a column chunk of version 1 pages. It gives up a dictionary that grows too large.
type encoder struct {
	*leaf
	*style
	encoded
	encoding parquet.Encoding
	known    dictionary
	strided  bool

	categorical bool          // its dictionary may have values that no row has, and is kept even if it is empty
	inUse       []bool        // which values of such a dictionary some row has
	index       *pageIndexer  // nil if the chunk gets no page index
	filter      *bloomBuilder // nil if it gets no Bloom filter

	page    chunk // its definition levels are left out until there is a null, and its data is as plain values are stored
	indexed []uint32
}

var (
	encoders = sync.Pool{New: func() any { return new(encoder) }}
	buffers  = sync.Pool{New: func() any { return new([2][]byte) }}
)

func newEncoder(l *leaf, s *style, encoding parquet.Encoding) *encoder {
	e := encoders.Get().(*encoder)
	e.leaf, e.style, e.encoding, e.encoded = l, s, encoding, encoded{counts: map[parquet.Encoding]int{}}
	e.categorical = false
	e.inUse = nil
	if e.strided = false; encoding == s.indices {
		e.known.reset(l)
	}
	return e
}

// add takes some whole rows.
func (e *encoder) add(c *chunk) {
	if e.index == nil {
		e.addToPage(c)
		return
	}
	for at := (place{}); at.level < c.levels; {
		if e.encoding != e.indices {
			c.flatten() // a slice cannot be
		}
		end := at.afterRows(e.leaf, c, e.rowsToBoundary())
		part := c.slice(e.leaf, at, end)
		e.addToPage(&part)
		at = end
	}
}

// addToPage takes a chunk whole, since a page must end between rows.
func (e *encoder) addToPage(c *chunk) {
	e.addLevels(c)
	if e.encoding == e.indices {
		e.indexed = e.known.add(e.indexed, c)
	} else {
		c.flatten()
		e.notePlain(c)
		e.page.data = appendPlain(e.page.data, e.leaf, c)
	}
	switch {
	case e.encoding == e.indices && e.known.size() > e.dictionarySize:
		e.endPage()
		e.endDictionary()
	case len(e.page.data) >= e.pageSize || e.page.levels >= e.pageSize/4:
		e.endPage()
	case e.encoding == e.indices && e.known.values == 0: // ending a page of nulls now would give the dictionary up
	case e.index != nil && e.rowsToBoundary() == maxIndexedPageRows:
		e.endPage()
	}
}

// rowsToBoundary is the number of rows until the open page has a multiple of maxIndexedPageRows.
func (e *encoder) rowsToBoundary() int {
	return maxIndexedPageRows - int(e.rows-e.index.firstRow)%maxIndexedPageRows
}

// notePlain adds values that are in no dictionary to the bounds and the Bloom filter.
func (e *encoder) notePlain(c *chunk) {
	if e.index == nil {
		e.bounds.add(e.leaf, c)
	} else {
		e.index.bounds.add(e.leaf, c) // the chunk's take these in at the page's end
	}
	if e.filter != nil {
		e.filter.add(e.leaf, c)
	}
}

// held is about the memory that the chunk takes until it is written, besides its open page and its dictionary.
func (e *encoder) held() int64 {
	size := e.stored
	if e.index != nil {
		size += e.index.size
	}
	if e.filter != nil {
		size += e.filter.size()
	}
	return size
}

func (e *encoder) addLevels(c *chunk) {
	p := &e.page
	if c.values < c.levels {
		p.def = append(e.defined(), c.def...)
	}
	p.rep, p.levels, p.values = append(p.rep, c.rep...), p.levels+c.levels, p.values+c.values
	if e.maxRep > 0 {
		e.rows += int64(bytes.Count(c.rep, []byte{0}))
	} else {
		e.rows += int64(c.levels)
	}
}

// defined returns all the page's definition levels.
func (e *encoder) defined() []uint8 {
	all, added := extend(e.page.def, e.page.levels-len(e.page.def))
	fill(added, e.maxDef)
	return all
}

func appendPlain(dst []byte, l *leaf, c *chunk) []byte {
	if l.width > 0 {
		return append(dst, c.data...)
	}
	if c.same {
		for range c.values {
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(c.data))), c.data...)
		}
		return dst
	}
	dst, out := extend(dst, len(c.data)+4*c.values)
	start := uint32(0)
	for _, end := range c.ends {
		binary.LittleEndian.PutUint32(out, end-start)
		out, start = out[4+copy(out[4:], c.data[start:end]):], end
	}
	return dst
}

func (e *encoder) endPage() {
	p := &e.page
	if p.levels == 0 {
		return
	}
	if e.encoding == e.indices && e.known.values == 0 && !e.categorical { // some readers trip on an empty dictionary
		e.encoding = parquet.Encodings.Plain
	}
	room := buffers.Get().(*[2][]byte)
	defer buffers.Put(room)
	room[0] = e.appendValues(e.appendLevels(room[0][:0]))
	e.compressPage(room)
	e.pages = append(e.pages, e.seal(room, dataPage, p.levels, e.encoding))
	if e.index != nil {
		e.indexPage()
	}
	if e.categorical {
		e.markInUse()
	}
	e.counts[e.encoding]++
	e.levels, e.nulls = e.levels+int64(p.levels), e.nulls+int64(p.levels-p.values)
	p.reset()
	e.indexed = e.indexed[:0]
}

func (e *encoder) markInUse() {
	e.inUse = append(e.inUse, make([]bool, e.known.values-len(e.inUse))...)
	for _, index := range e.indexed {
		e.inUse[index] = true
	}
}

// dictionaryInUse returns the dictionary's values that some row has. Readers answer min and max from the bounds alone.
func (e *encoder) dictionaryInUse() *chunk {
	if !e.categorical {
		return &e.known.chunk
	}
	return e.known.subset(e.inUse)
}

// compressPage tries both ways on the first page of numbers: the general encoder is slower, but finds long repeats.
func (e *encoder) compressPage(room *[2][]byte) {
	numbers, done := e.page.data, false
	if e.codec == compress.Codecs.Zstd && e.physical == parquet.Types.Int64 && e.encoding == parquet.Encodings.Plain &&
		(e.strided || len(e.pages) == 0) && stride.Suits(numbers) {
		room[1], done = stride.Append(room[1][:0], room[0], len(room[0])-len(numbers))
	}
	if size := len(room[1]); !done || len(e.pages) == 0 {
		room[1] = compressed(e.codec, room[1], room[0])
		e.strided = e.strided || done && size <= len(room[1])+len(room[1])/16
	}
}

func (e *encoder) appendLevels(dst []byte) []byte {
	withLength := func(encode func(dst []byte) []byte) {
		start := len(dst)
		dst = encode(append(dst, 0, 0, 0, 0))
		binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	}
	if e.maxRep > 0 {
		withLength(func(dst []byte) []byte { return appendRuns(dst, e.page.rep, bits.Len8(e.maxRep)) })
	}
	switch width := bits.Len8(e.maxDef); {
	case e.maxDef == 0:
	case e.page.values == e.page.levels:
		withLength(func(dst []byte) []byte { return appendRun(dst, uint32(e.maxDef), e.page.levels, width) })
	default:
		withLength(func(dst []byte) []byte { return appendRuns(dst, e.defined(), width) })
	}
	return dst
}

func (e *encoder) appendValues(dst []byte) []byte {
	switch data := e.page.data; {
	case e.encoding == e.indices:
		width := bits.Len(uint(max(e.known.values, 2) - 1))
		return appendRuns(append(dst, byte(width)), e.indexed, width)
	case e.encoding == parquet.Encodings.DeltaBinaryPacked && e.width == 4:
		return appendDeltas(dst, column.View[int32](data), math.MaxUint32)
	case e.encoding == parquet.Encodings.DeltaBinaryPacked:
		return appendDeltas(dst, column.View[int64](data), math.MaxUint64)
	case e.physical == parquet.Types.Boolean:
		return pack(dst, data, 1, (len(data)+7)/8)
	default:
		return append(dst, data...)
	}
}

// seal makes a page of its bytes, as they are and compressed.
func (e *encoder) seal(room *[2][]byte, kind, count int, encoding parquet.Encoding) []byte {
	const headerSize = 48
	page := appendPage(make([]byte, 0, headerSize+len(room[1])), kind, len(room[0]), count, encoding, room[1])
	e.stored, e.size = e.stored+int64(len(page)), e.size+int64(len(page)-len(room[1])+len(room[0]))
	return page
}

// dictionaryEncoding is that of a dictionary's own page.
func (s *style) dictionaryEncoding() parquet.Encoding {
	if s.indices == parquet.Encodings.PlainDict {
		return s.indices
	}
	return parquet.Encodings.Plain
}

func (e *encoder) endDictionary() {
	room := buffers.Get().(*[2][]byte)
	defer buffers.Put(room)
	values := e.dictionaryInUse()
	e.bounds.add(e.leaf, values)
	if e.filter != nil {
		e.filter.add(e.leaf, values)
	}
	room[0] = appendPlain(room[0][:0], e.leaf, &e.known.chunk)
	room[1] = compressed(e.codec, room[1], room[0])
	e.dictionary, e.encoding = e.seal(room, dictionaryPage, e.known.values, e.dictionaryEncoding()), parquet.Encodings.Plain
}

// finish is the encoder's last use.
func (e *encoder) finish() encoded {
	if e.endPage(); e.encoding == e.indices {
		e.endDictionary()
	}
	if e.index != nil {
		e.columnIndex = e.index.columnIndex(e.leaf)
		e.index = nil
	}
	if e.filter != nil {
		e.bloom = e.filter.build(e.leaf)
		e.filter = nil
	}
	result := e.encoded
	e.encoded = encoded{}
	encoders.Put(e)
	return result
}
