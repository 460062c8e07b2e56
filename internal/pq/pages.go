package pq

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

const (
	// A file's pages, one for each column, may take freeRoom, or maxExpansion times the file's size if that is more.
	// So may the rows of one step.
	freeRoom     = 256 << 20
	maxExpansion = 32

	// The library unpacks a miniblock of deltas whole, however few values the page has. Writers use 32 to 256.
	maxMiniblock  = 8192
	maxDeltaBlock = 1 << 20

	// maxPrefixed bounds what one call may make of DELTA_BYTE_ARRAY, in which each value can be as long as the page.
	maxPrefixed = 64 << 20

	sliceSize = 24
)

var errDeltas = errors.New("a page's deltas are damaged")

// room is memory that the columns of a file share.
type room struct {
	what       string
	used, most int64
}

func newRoom(what string, fileSize int64) *room {
	return &room{what: what, most: max(freeRoom, maxExpansion*fileSize)}
}

func (r *room) take(size int64) error {
	if r.used += size; r.used > r.most {
		return r.full()
	}
	return nil
}

func (r *room) full() error {
	return fmt.Errorf("%s would take more than %d MB, and %d times the file's size", r.what, freeRoom>>20, maxExpansion)
}

// guardedPages looks at each page between the library's decompressing and its decoding, which allocates what the page claims.
type guardedPages struct {
	file.PageReader
	leaf *leaf
	room *room
	held [2]int64 // for data and for the dictionary: the library's buffers never shrink
	step int      // how many of the page's values may be decoded at once
	err  error
}

func (g *guardedPages) Err() error { return cmp.Or(g.err, g.PageReader.Err()) }

func (g *guardedPages) Next() bool {
	if g.err != nil || !g.PageReader.Next() {
		return false
	}
	g.err = g.check(g.Page())
	return g.err == nil
}

func (g *guardedPages) GetDictionaryPage() (*file.DictionaryPage, error) {
	page, err := g.PageReader.GetDictionaryPage()
	if err == nil && page != nil {
		err = g.check(page)
	}
	return page, err
}

func (g *guardedPages) hold(held *int64, size int64) error {
	more := max(size-*held, 0)
	*held += more
	return g.room.take(more)
}

func (g *guardedPages) check(page file.Page) error {
	size, count := int64(len(page.Data())), int64(page.NumValues())
	if _, ok := page.(*file.DictionaryPage); ok {
		each := int64(g.leaf.width)
		if g.leaf.physical == parquet.Types.ByteArray || g.leaf.physical == parquet.Types.FixedLenByteArray {
			each = sliceSize
		}
		return g.hold(&g.held[1], size+count*each)
	}
	var err error
	switch g.step = math.MaxInt; parquet.Encoding(page.Encoding()) {
	case parquet.Encodings.DeltaBinaryPacked:
		_, err = readDeltas(g.values(page), count)
	case parquet.Encodings.DeltaLengthByteArray:
		var lengths deltas
		lengths, err = readDeltas(g.values(page), count)
		size += 4 * lengths.count
	case parquet.Encodings.DeltaByteArray:
		var prefixes, suffixes deltas
		if prefixes, err = readDeltas(g.values(page), count); err == nil {
			suffixes, err = readDeltas(prefixes.after(), count)
		}
		g.step = int(maxPrefixed/(size+1)) + 1
		size += 4 * (prefixes.count + suffixes.count)
	}
	return cmp.Or(err, g.hold(&g.held[0], size))
}

// values returns what follows a page's levels.
func (g *guardedPages) values(page file.Page) []byte {
	data := page.Data()
	if v2, ok := page.(*file.DataPageV2); ok {
		return data[min(int(v2.RepetitionLevelByteLen())+int(v2.DefinitionLevelByteLen()), len(data)):]
	}
	for _, highest := range [...]uint8{g.leaf.maxRep, g.leaf.maxDef} {
		if highest > 0 && len(data) >= 4 {
			data = data[min(4+int(binary.LittleEndian.Uint32(data)), len(data)):]
		}
	}
	return data
}

// deltas is a run of DELTA_BINARY_PACKED.
type deltas struct {
	block, miniblocks, count int64
	rest                     []byte // after the header
}

// readDeltas reads the header of a run of at most some values.
func readDeltas(data []byte, most int64) (deltas, error) {
	var head [4]uint64 // the last is the first value
	for i := range head {
		var n int
		if head[i], n = binary.Uvarint(data); n <= 0 {
			return deltas{}, errDeltas
		}
		data = data[n:]
	}
	switch block, miniblocks, count := head[0], head[1], head[2]; {
	case miniblocks == 0, miniblocks > block, count > uint64(most):
		return deltas{}, errDeltas
	case block > maxDeltaBlock, block/miniblocks > maxMiniblock:
		return deltas{}, fmt.Errorf("a page claims blocks of %d deltas in %d parts; the limits are %d a block and %d a part",
			block, miniblocks, maxDeltaBlock, maxMiniblock)
	}
	return deltas{int64(head[0]), int64(head[1]), int64(head[2]), data}, nil
}

// after returns what follows the run, or nothing if that is cut short.
func (d deltas) after() []byte {
	data, each := d.rest, d.block/d.miniblocks
	for left := d.count - 1; left > 0; {
		_, n := binary.Uvarint(data) // the least delta
		end := int64(n) + d.miniblocks
		if n <= 0 || end > int64(len(data)) {
			return nil
		}
		for _, width := range data[n:end] {
			if left > 0 { // a miniblock with no values has a width, but no body
				end, left = end+int64(width)*each/8, left-each
			}
		}
		data = data[min(end, int64(len(data))):]
	}
	return data
}
