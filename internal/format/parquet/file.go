package parquet

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
)

// writerName has the form without which Java's reader ignores the statistics of strings. The version is that of this
// package's output, and is raised if readers need to tell a fault of it.
const writerName = "millrace version 1.0.0 (build 1)"

// file writes row groups, and then their footer. The numbers of fields are those of parquet.thrift.
type file struct {
	style
	out       io.Writer
	leaves    []leaf
	schema    []byte
	keys      []keyValue
	createdBy *string // if not this package
	sorted    []sortKey

	written int64
	groups  [][]placed
	indexed int // the row groups whose page indexes are written
	err     error
}

// placed is a column chunk in the file, less its bytes.
type placed struct {
	encoded
	start, dataStart int64

	bloomAt, columnIndexAt, offsetIndexAt extent
}

// extent is a stretch of the file, which is empty for something that the file does not have.
type extent struct {
	offset int64
	length int
}

// Size is the number of bytes written so far.
func (f *file) Size() int64 { return f.written }

func (f *file) write(data []byte) {
	if f.err == nil && len(data) > 0 {
		_, f.err = f.out.Write(data)
		f.written += int64(len(data))
	}
}

func (f *file) place(data []byte) extent {
	at := extent{f.written, len(data)}
	f.write(data)
	return at
}

func (f *file) begin() {
	if f.written == 0 {
		f.write([]byte(magic))
	}
}

func (f *file) writeGroup(columns []encoded) error {
	f.begin()
	group := make([]placed, len(columns))
	for i, c := range columns {
		start := f.written
		f.write(c.dictionary)
		dataStart := f.written
		for _, page := range c.pages {
			f.write(page)
		}
		c.dictionary, c.pages = nil, nil
		group[i] = placed{encoded: c, start: start, dataStart: dataStart}
	}
	for i := range group {
		group[i].bloomAt = f.place(group[i].bloom)
		group[i].bloom = nil
	}
	f.groups = append(f.groups, group)
	return f.err
}

// Close writes the page indexes and the footer.
func (f *file) Close() error {
	f.begin()
	f.writePageIndexes()
	var t thrift
	t.item(func() { f.footer(&t) })
	f.write(append(binary.LittleEndian.AppendUint32(t.data, uint32(len(t.data))), magic...))
	return f.err
}

func (f *file) footer(t *thrift) {
	// A reader that joins the bounds of row groups into those of the file may pass over one that has none.
	unbounded, rows := make([]bool, len(f.leaves)), int64(0)
	for _, group := range f.groups {
		rows += group[0].rows
		for i, c := range group {
			unbounded[i] = unbounded[i] || c.nulls < c.levels && !c.bounds.usable()
		}
	}
	version := 2
	if f.indices == parquet.Encodings.PlainDict {
		version = 1
	}
	t.i32(1, version)
	t.field(2, kindList)
	t.data = append(t.data, f.schema...)
	t.i64(3, rows)
	t.list(4, kindStruct, len(f.groups))
	for _, group := range f.groups {
		t.item(func() { f.group(t, group, unbounded) })
	}
	if len(f.keys) > 0 {
		t.list(5, kindStruct, len(f.keys))
	}
	for _, pair := range f.keys {
		t.item(func() {
			t.binary(1, pair.key)
			if pair.value != nil {
				t.binary(2, *pair.value)
			}
		})
	}
	if f.createdBy != nil {
		t.binary(6, *f.createdBy)
	} else {
		t.binary(6, writerName)
	}
	t.list(7, kindStruct, len(f.leaves))
	for range f.leaves { // each column's bounds are in the order of its type
		t.item(func() { t.nested(1, func() {}) })
	}
}

func (f *file) group(t *thrift, columns []placed, unbounded []bool) {
	var size, stored int64
	t.list(1, kindStruct, len(columns))
	for i := range columns {
		c := &columns[i]
		t.item(func() {
			t.i64(2, c.start)
			t.nested(3, func() { f.column(t, &f.leaves[i], c, !unbounded[i]) })
			t.extent(4, c.offsetIndexAt)
			t.extent(6, c.columnIndexAt)
		})
		size, stored = size+c.size, stored+c.stored
	}
	t.i64(2, size)
	t.i64(3, columns[0].rows)
	if len(f.sorted) > 0 {
		t.list(4, kindStruct, len(f.sorted))
	}
	for _, key := range f.sorted {
		t.item(func() {
			t.i32(1, key.column)
			t.flag(2, key.descending)
			t.flag(3, false) // nulls come last
		})
	}
	t.i64(5, columns[0].start)
	t.i64(6, stored)
}

func (f *file) column(t *thrift, l *leaf, c *placed, bounded bool) {
	ofPages := slices.Sorted(maps.Keys(c.counts))
	all, dictionaries := append([]parquet.Encoding{parquet.Encodings.RLE}, ofPages...), 0
	if c.start < c.dataStart {
		if dictionaries = 1; !slices.Contains(all, f.dictionaryEncoding()) {
			all = append(all, f.dictionaryEncoding())
		}
	}
	t.i32(1, int(l.physical))
	t.list(2, kindI32, len(all))
	for _, encoding := range all {
		t.number(int64(encoding))
	}
	t.list(3, kindBinary, len(l.path))
	for _, name := range l.path {
		t.text(name)
	}
	t.i32(4, int(f.codec))
	t.i64(5, c.levels)
	t.i64(6, c.size)
	t.i64(7, c.stored)
	if t.i64(9, c.dataStart); dictionaries > 0 {
		t.i64(11, c.start)
	}
	if l.hasOrder() {
		t.nested(12, func() { statistics(t, l, c, bounded && c.bounds.set) })
	}
	counted := func(kind int, encoding parquet.Encoding, count int) {
		t.item(func() {
			t.i32(1, kind)
			t.i32(2, int(encoding))
			t.i32(3, count)
		})
	}
	if t.list(13, kindStruct, dictionaries+len(ofPages)); dictionaries > 0 {
		counted(dictionaryPage, f.dictionaryEncoding(), 1)
	}
	for _, encoding := range ofPages {
		counted(dataPage, encoding, c.counts[encoding])
	}
	t.extent(14, c.bloomAt)
}

// extent writes an offset, and a length as the next field.
func (t *thrift) extent(id int, at extent) {
	if at.length > 0 {
		t.i64(id, at.offset)
		t.i32(id+1, at.length)
	}
}

func statistics(t *thrift, l *leaf, c *placed, bounded bool) {
	if !bounded {
		t.i64(3, c.nulls)
		return
	}
	low, high := c.bounds.stored(l)
	// Old readers know only these two fields, which they compare as signed numbers or bytes.
	if l.order == pqschema.SortSIGNED && l.physical != parquet.Types.ByteArray && l.physical != parquet.Types.FixedLenByteArray {
		t.binary(1, high)
		t.binary(2, low)
	}
	t.i64(3, c.nulls)
	t.binary(5, high)
	t.binary(6, low)
	t.flag(7, true)
	t.flag(8, true)
}
