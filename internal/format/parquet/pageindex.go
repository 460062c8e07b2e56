package parquet

import (
	"slices"
	"unicode/utf8"

	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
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
func (e *encoder) indexPage() {
	x := e.index
	if e.encoding == e.indices {
		x.addDictionaryValues(&e.known, e.indexed)
	} else {
		e.bounds.include(e.leaf, x.bounds)
	}
	e.locations = append(e.locations, pageLocation{len(e.pages[len(e.pages)-1]), x.firstRow})
	page := pageSummary{nulls: int64(e.page.levels - e.page.values), onlyNulls: e.page.values == 0}
	if !page.onlyNulls {
		var bounded bool
		page.low, page.high, bounded = x.bounds.forPage(e.leaf)
		x.unbounded = x.unbounded || !bounded
	}
	x.pages = append(x.pages, page)
	x.size += int64(pageCost + 2*len(page.low) + 2*len(page.high))
	x.firstRow = e.rows
	x.bounds = bounds{}
}

// addDictionaryValues compares each value once, however many rows have it.
func (x *pageIndexer) addDictionaryValues(d *dictionary, indices []uint32) {
	seen := make([]bool, d.values)
	for _, index := range indices {
		seen[index] = true
	}
	x.bounds.add(d.leaf, d.subset(seen))
}

// forPage returns bounds for a column index, where they need only enclose the values.
func (b *bounds) forPage(l *leaf) (low, high string, ok bool) {
	if !b.set || b.spoilt {
		return "", "", false
	}
	low, high = b.stored(l)
	if l.width == 0 && l.order == pqschema.SortUNSIGNED {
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
func (x *pageIndexer) boundaryOrder(l *leaf) int {
	var rises, falls bool
	var last *pageSummary
	for i := range x.pages {
		page := &x.pages[i]
		if page.onlyNulls {
			continue
		}
		if last != nil {
			low := l.compare([]byte(page.low), []byte(last.low))
			high := l.compare([]byte(page.high), []byte(last.high))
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
func (x *pageIndexer) columnIndex(l *leaf) []byte {
	if x.unbounded || !l.hasOrder() {
		return nil
	}
	var t thrift
	list := func(id int, kind byte, write func(pageSummary)) {
		t.list(id, kind, len(x.pages))
		for _, page := range x.pages {
			write(page)
		}
	}
	t.item(func() {
		list(1, kindTrue, func(page pageSummary) { t.boolean(page.onlyNulls) })
		list(2, kindBinary, func(page pageSummary) { t.text(page.low) })
		list(3, kindBinary, func(page pageSummary) { t.text(page.high) })
		t.i32(4, x.boundaryOrder(l))
		list(5, kindI64, func(page pageSummary) { t.number(page.nulls) })
	})
	return t.data
}

func (c *placed) offsetIndex() []byte {
	if len(c.locations) == 0 {
		return nil
	}
	var t thrift
	t.item(func() {
		t.list(1, kindStruct, len(c.locations))
		offset := c.dataStart
		for _, page := range c.locations {
			t.item(func() {
				t.i64(1, offset)
				t.i32(2, page.size)
				t.i64(3, page.firstRow)
			})
			offset += int64(page.size)
		}
	})
	return t.data
}

// pendingIndexSize is the memory for the page indexes that are not written yet.
func (f *file) pendingIndexSize() (size int64) {
	for _, group := range f.groups[f.indexed:] {
		for i := range group {
			size += int64(len(group[i].columnIndex) + locationCost*len(group[i].locations))
		}
	}
	return size
}

// writePageIndexes writes those that are pending: all column indexes, and then all offset indexes.
func (f *file) writePageIndexes() {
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
}
