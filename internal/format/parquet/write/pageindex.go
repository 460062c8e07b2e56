package write

import (
	"slices"
	"unicode/utf8"

	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

const (
	// maxIndexedPageRows is that of Spark and pyarrow. Larger pages would let readers skip less than in the inputs.
	maxIndexedPageRows = 20_000

	maxPageBoundSize = 128 // of a string, if it can be cut
	pageCost         = 96  // the memory for a page's entries, less its bounds
	locationCost     = 16
)

// The values of BoundaryOrder in parquet.thrift.
const (
	unordered = iota
	ascending
	descending
)

// pageLocation is a data page's entry in the offset index. Each page lies right after the one before.
type pageLocation struct {
	size     int // with its header
	firstRow int64
}

// pageSummary is a data page's entry in the column index.
type pageSummary struct {
	low, high string
	nulls     int64
	onlyNulls bool
}

// pageIndexer makes a column chunk's column index.
type pageIndexer struct {
	firstRow int64  // of the open page
	bounds   bounds // likewise

	pages     []pageSummary
	unbounded bool // some page has values and no bounds, as with a NaN, so the chunk can have no column index
	size      int64
}

// indexPage notes the page that was sealed last.
func (e *Encoder) indexPage() {
	x := e.index
	if e.encoding == e.Indices {
		x.addDictionaryValues(&e.known, e.indexed)
	} else {
		e.bounds.include(e.Leaf, x.bounds)
	}
	e.locations = append(e.locations, pageLocation{len(e.pages[len(e.pages)-1]), x.firstRow})
	page := pageSummary{nulls: int64(e.page.Levels - e.page.Values), onlyNulls: e.page.Values == 0}
	if !page.onlyNulls {
		var bounded bool
		page.low, page.high, bounded = x.bounds.forPage(e.Leaf)
		x.unbounded = x.unbounded || !bounded
	}
	x.pages = append(x.pages, page)
	x.size += int64(pageCost + 2*len(page.low) + 2*len(page.high))
	x.firstRow = e.rows
	x.bounds = bounds{}
}

// addDictionaryValues compares each value once, however many rows have it.
func (x *pageIndexer) addDictionaryValues(d *chunk.Dictionary, indices []uint32) {
	seen := make([]bool, d.Values)
	for _, index := range indices {
		seen[index] = true
	}
	x.bounds.add(d.Leaf, d.Subset(seen))
}

// forPage returns bounds for a column index, where they need only enclose the values.
func (b *bounds) forPage(l *chunk.Leaf) (low, high string, ok bool) {
	if !b.set || b.spoilt {
		return "", "", false
	}
	low, high = b.stored(l)
	if l.Width == 0 && l.Order == pqschema.SortUNSIGNED {
		low = shortPrefix(low)
		high = shortSuccessor(high)
	}
	return low, high, max(len(low), len(high)) <= maxBoundSize
}

// shortPrefix cuts a long value, between characters if it is text.
func shortPrefix(value string) string {
	if len(value) <= maxPageBoundSize {
		return value
	}
	end := maxPageBoundSize
	for end > maxPageBoundSize-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return string([]byte(value[:end])) // a copy, so that the rest can be freed
}

// shortSuccessor returns a short value that is greater than all that start as a long one does, or else that one.
// Text stays valid UTF-8, which some readers insist on.
func shortSuccessor(value string) string {
	prefix := shortPrefix(value)
	if len(prefix) == len(value) {
		return value
	}
	if utf8.ValidString(prefix) {
		for i, r := range slices.Backward([]rune(prefix)) {
			if utf8.ValidRune(r + 1) {
				return string(append([]rune(prefix)[:i], r+1))
			}
		}
		return value
	}
	for i, b := range slices.Backward([]byte(prefix)) {
		if b < 0xff {
			return string(append([]byte(prefix[:i]), b+1))
		}
	}
	return value
}

// boundaryOrder tells readers whether they may search the pages' bounds by halving.
func (x *pageIndexer) boundaryOrder(l *chunk.Leaf) int {
	var rises, falls bool
	var last *pageSummary
	for i := range x.pages {
		page := &x.pages[i]
		if page.onlyNulls {
			continue
		}
		if last != nil {
			low := l.Compare([]byte(page.low), []byte(last.low))
			high := l.Compare([]byte(page.high), []byte(last.high))
			rises = rises || low > 0 || high > 0
			falls = falls || low < 0 || high < 0
		}
		last = page
	}
	switch {
	case rises && falls:
		return unordered
	case falls:
		return descending
	default:
		return ascending
	}
}

// columnIndex returns nothing for a chunk that can have none.
func (x *pageIndexer) columnIndex(l *chunk.Leaf) []byte {
	if x.unbounded || !l.HasOrder() {
		return nil
	}
	var t thrift.Writer
	list := func(id int, kind byte, write func(pageSummary)) {
		t.List(id, kind, len(x.pages))
		for _, page := range x.pages {
			write(page)
		}
	}
	t.Item(func() {
		list(1, thrift.KindTrue, func(page pageSummary) { t.Boolean(page.onlyNulls) })
		list(2, thrift.KindBinary, func(page pageSummary) { t.Text(page.low) })
		list(3, thrift.KindBinary, func(page pageSummary) { t.Text(page.high) })
		t.I32(4, x.boundaryOrder(l))
		list(5, thrift.KindI64, func(page pageSummary) { t.Number(page.nulls) })
	})
	return t.Data
}

func (c *placed) offsetIndex() []byte {
	if len(c.locations) == 0 {
		return nil
	}
	var t thrift.Writer
	t.Item(func() {
		t.List(1, thrift.KindStruct, len(c.locations))
		offset := c.dataStart
		for _, page := range c.locations {
			t.Item(func() {
				t.I64(1, offset)
				t.I32(2, page.size)
				t.I64(3, page.firstRow)
			})
			offset += int64(page.size)
		}
	})
	return t.Data
}

// PendingIndexSize is the memory for the page indexes that are not written yet.
func (f *File) PendingIndexSize() (size int64) {
	for _, group := range f.groups[f.indexed:] {
		for i := range group {
			size += int64(len(group[i].columnIndex) + locationCost*len(group[i].locations))
		}
	}
	return size
}

// WritePageIndexes writes those that are pending: all column indexes, and then all offset indexes.
func (f *File) WritePageIndexes() error {
	pending := f.groups[f.indexed:]
	f.indexed = len(f.groups)
	for _, group := range pending {
		for i := range group {
			group[i].columnIndexAt = f.place(group[i].columnIndex)
			group[i].columnIndex = nil
		}
	}
	for _, group := range pending {
		for i := range group {
			group[i].offsetIndexAt = f.place(group[i].offsetIndex())
			group[i].locations = nil
		}
	}
	return f.err
}
