// Package write makes Parquet files. An [Encoder] turns one column of a row group into pages, with their statistics, page
// index and Bloom filter. A [File] writes row groups of those, and then the footer.
package write

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

// writerName has the form without which Java's reader ignores the statistics of strings. The version is that of this
// package's output, and is raised if readers need to tell a fault of it.
const writerName = "millrace version 1.0.0 (build 1)"

// File writes row groups, and then their footer. The numbers of fields are those of parquet.thrift.
type File struct {
	Style
	Out       io.Writer
	Leaves    []chunk.Leaf
	Schema    []byte
	Keys      []toolmeta.KeyValue
	CreatedBy *string // if not this package
	Sorted    []SortingColumn

	written int64
	groups  [][]placed
	indexed int // the row groups whose page indexes are written
	err     error
}

// SortingColumn is a column, by its number, that the rows of a file are sorted by. Nulls come last.
type SortingColumn struct {
	Column     int
	Descending bool
}

// placed is a column chunk in the file, less its bytes.
type placed struct {
	EncodedChunk
	start, dataStart int64

	bloomAt, columnIndexAt, offsetIndexAt extent
}

// extent is a stretch of the file, which is empty for something that the file does not have.
type extent struct {
	offset int64
	length int
}

// Size is the number of bytes written so far.
func (f *File) Size() int64 { return f.written }

func (f *File) write(data []byte) {
	if f.err == nil && len(data) > 0 {
		_, f.err = f.Out.Write(data)
		f.written += int64(len(data))
	}
}

func (f *File) place(data []byte) extent {
	at := extent{f.written, len(data)}
	f.write(data)
	return at
}

func (f *File) begin() {
	if f.written == 0 {
		f.write([]byte(footer.Magic))
	}
}

// WriteGroup writes a row group, given one chunk for each column.
func (f *File) WriteGroup(columns []EncodedChunk) error {
	f.begin()
	group := make([]placed, len(columns))
	for i, c := range columns {
		start := f.written
		f.write(c.dictionary)
		dataStart := f.written
		for _, page := range c.pages {
			f.write(page)
		}
		c.dictionary = nil
		c.pages = nil
		group[i] = placed{EncodedChunk: c, start: start, dataStart: dataStart}
	}
	for i := range group {
		group[i].bloomAt = f.place(group[i].bloom)
		group[i].bloom = nil
	}
	f.groups = append(f.groups, group)
	return f.err
}

// Close writes the page indexes and the footer.
func (f *File) Close() error {
	f.begin()
	if err := f.WritePageIndexes(); err != nil {
		return err
	}
	var t thrift.Writer
	t.Item(func() { f.footer(&t) })
	f.write(append(binary.LittleEndian.AppendUint32(t.Data, uint32(len(t.Data))), footer.Magic...))
	return f.err
}

func (f *File) footer(t *thrift.Writer) {
	// A reader that joins the bounds of row groups into those of the file may pass over one that has none.
	unbounded := make([]bool, len(f.Leaves))
	rows := int64(0)
	for _, group := range f.groups {
		rows += group[0].rows
		for i, c := range group {
			unbounded[i] = unbounded[i] || c.nulls < c.levels && !c.bounds.usable()
		}
	}
	version := 2
	if f.Indices == parquet.Encodings.PlainDict {
		version = 1
	}
	t.I32(1, version)
	t.Field(2, thrift.KindList)
	t.Data = append(t.Data, f.Schema...)
	t.I64(3, rows)
	t.List(4, thrift.KindStruct, len(f.groups))
	for _, group := range f.groups {
		t.Item(func() { f.group(t, group, unbounded) })
	}
	if len(f.Keys) > 0 {
		t.List(5, thrift.KindStruct, len(f.Keys))
	}
	for _, pair := range f.Keys {
		t.Item(func() {
			t.Binary(1, pair.Key)
			if pair.Value != nil {
				t.Binary(2, *pair.Value)
			}
		})
	}
	if f.CreatedBy != nil {
		t.Binary(6, *f.CreatedBy)
	} else {
		t.Binary(6, writerName)
	}
	t.List(7, thrift.KindStruct, len(f.Leaves))
	for range f.Leaves { // each column's bounds are in the order of its type
		t.Item(func() { t.Nested(1, func() {}) })
	}
}

func (f *File) group(t *thrift.Writer, columns []placed, unbounded []bool) {
	var size, stored int64
	t.List(1, thrift.KindStruct, len(columns))
	for i := range columns {
		c := &columns[i]
		t.Item(func() {
			t.I64(2, c.start)
			t.Nested(3, func() { f.column(t, &f.Leaves[i], c, !unbounded[i]) })
			c.offsetIndexAt.describe(t, 4)
			c.columnIndexAt.describe(t, 6)
		})
		size = size + c.size
		stored = stored + c.stored
	}
	t.I64(2, size)
	t.I64(3, columns[0].rows)
	if len(f.Sorted) > 0 {
		t.List(4, thrift.KindStruct, len(f.Sorted))
	}
	for _, key := range f.Sorted {
		t.Item(func() {
			t.I32(1, key.Column)
			t.Flag(2, key.Descending)
			t.Flag(3, false) // nulls come last
		})
	}
	t.I64(5, columns[0].start)
	t.I64(6, stored)
}

func (f *File) column(t *thrift.Writer, l *chunk.Leaf, c *placed, bounded bool) {
	ofPages := slices.Sorted(maps.Keys(c.counts))
	all := append([]parquet.Encoding{parquet.Encodings.RLE}, ofPages...)
	dictionaries := 0
	if c.start < c.dataStart {
		dictionaries = 1
		if !slices.Contains(all, f.dictionaryEncoding()) {
			all = append(all, f.dictionaryEncoding())
		}
	}
	t.I32(1, int(l.Physical))
	t.List(2, thrift.KindI32, len(all))
	for _, encoding := range all {
		t.Number(int64(encoding))
	}
	t.List(3, thrift.KindBinary, len(l.Path))
	for _, name := range l.Path {
		t.Text(name)
	}
	t.I32(4, int(f.Codec))
	t.I64(5, c.levels)
	t.I64(6, c.size)
	t.I64(7, c.stored)
	t.I64(9, c.dataStart)
	if dictionaries > 0 {
		t.I64(11, c.start)
	}
	if l.HasOrder() {
		t.Nested(12, func() { statistics(t, l, c, bounded && c.bounds.set) })
	}
	counted := func(kind int, encoding parquet.Encoding, count int) {
		t.Item(func() {
			t.I32(1, kind)
			t.I32(2, int(encoding))
			t.I32(3, count)
		})
	}
	t.List(13, thrift.KindStruct, dictionaries+len(ofPages))
	if dictionaries > 0 {
		counted(thrift.DictionaryPage, f.dictionaryEncoding(), 1)
	}
	for _, encoding := range ofPages {
		counted(thrift.DataPage, encoding, c.counts[encoding])
	}
	c.bloomAt.describe(t, 14)
}

// describe writes the extent's offset as a field, and its length as the next one.
func (at extent) describe(t *thrift.Writer, id int) {
	if at.length > 0 {
		t.I64(id, at.offset)
		t.I32(id+1, at.length)
	}
}

func statistics(t *thrift.Writer, l *chunk.Leaf, c *placed, bounded bool) {
	if !bounded {
		t.I64(3, c.nulls)
		return
	}
	low, high := c.bounds.stored(l)
	// Old readers know only these two fields, which they compare as signed numbers or bytes.
	if l.Order == pqschema.SortSIGNED && l.Physical != parquet.Types.ByteArray && l.Physical != parquet.Types.FixedLenByteArray {
		t.Binary(1, high)
		t.Binary(2, low)
	}
	t.I64(3, c.nulls)
	t.Binary(5, high)
	t.Binary(6, low)
	t.Flag(7, true)
	t.Flag(8, true)
}
