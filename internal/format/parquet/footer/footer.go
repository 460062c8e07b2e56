// Package footer reads the footer of a Parquet file that any tool wrote, refuses one that is damaged, and answers
// questions about the file that need none of its pages.
package footer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

const (
	// Magic starts and ends each file.
	Magic         = "PAR1"
	trailerSize   = 8 // the footer's length, and the magic
	maxFooterSize = 64 << 20

	// TailSize is enough for most footers, so that one read gets them.
	TailSize = 16 << 10
)

// ErrNotParquet says that a file neither starts nor ends as Parquet does.
var ErrNotParquet = errors.New("it is not a Parquet file")

// unsupported says why a valid file is not read. It matches [errors.ErrUnsupported].
type unsupported string

func (u unsupported) Error() string { return string(u) }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

const errEncrypted unsupported = "it is encrypted"

// Footer describes a file that any tool wrote, by its columns as they are stored.
type Footer struct {
	Meta   *metadata.FileMetaData
	Schema []byte // as the file spells it, which the library would tidy
	Leaves []chunk.Leaf
	Tools  toolmeta.File // what other tools say of it

	// Untyped names the fields whose logical types [ReadSource] does not know, and has left out.
	Untyped []string
}

var tails = sync.Pool{New: func() any { return new([TailSize]byte) }}

// Read reads and checks a file's footer.
func Read(in io.ReaderAt, size int64) (*Footer, error) {
	f, err := read(in, size, parse)
	if err == nil && len(f.Leaves) == 0 {
		return nil, errors.New("it has no columns")
	}
	return f, err
}

// ReadSource is [Read] for a file whose values are wanted, and whose schema is not copied. It also takes a file with no
// columns, and passes over logical types that it does not know, as the format asks of a reader.
func ReadSource(in io.ReaderAt, size int64) (*Footer, error) { return read(in, size, parseKnown) }

func read(in io.ReaderAt, size int64, parse func([]byte) (*Footer, error)) (*Footer, error) {
	tail := tails.Get().(*[TailSize]byte)
	defer tails.Put(tail)
	data, err := footerBytes(in, size, tail[:min(size, TailSize)])
	if err != nil {
		return nil, err
	}
	f, err := parse(data)
	if p, ok := errors.AsType[*parallel.Panic](err); ok && p.Value == "invalid logical type" {
		return nil, errors.New("a column has a logical type that Millrace does not know")
	}
	if err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	f.Meta.SetSourceFileSize(size)
	for _, c := range f.Meta.Schema.Columns() {
		if c.MaxDefinitionLevel() > math.MaxUint8 {
			return nil, fmt.Errorf("its columns are nested more than %d deep", math.MaxUint8)
		}
		if c.PhysicalType() < parquet.Types.Boolean || c.PhysicalType() > parquet.Types.FixedLenByteArray {
			return nil, errors.New("its footer is damaged: a column has a physical type that Parquet lacks")
		}
		if c.PhysicalType() == parquet.Types.FixedLenByteArray && c.TypeLength() <= 0 {
			return nil, errors.New("its footer is damaged: a fixed-length column has no length")
		}
		f.Leaves = append(f.Leaves, chunk.LeafOf(c))
	}
	f.Tools = toolmeta.File{Keys: toolmeta.KeyValues(f.Meta.KeyValueMetadata()), Rows: f.Rows(), Leaves: f.Leaves}
	return f, f.check(size)
}

// parse checks the counts in a footer first, because the library allocates whatever they claim.
func parse(data []byte) (*Footer, error) {
	from, to, err := SchemaSpan(data)
	if err != nil {
		return nil, err
	}
	f := &Footer{Schema: bytes.Clone(data[from:to])}
	err = parallel.Catch(func() (err error) {
		f.Meta, err = metadata.NewFileMetaData(data, nil)
		return err
	})
	return f, err
}

// footerBytes fills tail with the file's end, and reads once more only if the footer is longer than that.
func footerBytes(in io.ReaderAt, size int64, tail []byte) ([]byte, error) {
	if n, err := in.ReadAt(tail, size-int64(len(tail))); n < len(tail) {
		return nil, err
	}
	switch {
	case size == 0:
		return nil, errors.New("it is empty")
	case bytes.HasSuffix(tail, []byte("PARE")):
		return nil, errEncrypted
	case size < int64(len(Magic)+trailerSize) || !bytes.HasSuffix(tail, []byte(Magic)):
		head := make([]byte, min(size, int64(len(Magic))))
		_, _ = in.ReadAt(head, 0)
		if string(head) == Magic {
			return nil, errors.New("it has no footer: it was cut short, or is still being written")
		}
		return nil, ErrNotParquet
	}
	end := len(tail) - trailerSize
	length := int64(binary.LittleEndian.Uint32(tail[end:]))
	switch {
	case length > min(size-trailerSize, maxFooterSize):
		return nil, fmt.Errorf("its footer is damaged, or larger than %d MB", maxFooterSize>>20)
	case length <= int64(end):
		return tail[end-int(length) : end], nil
	}
	data := make([]byte, length)
	_, err := in.ReadAt(data, size-trailerSize-length)
	return data, err
}

func (f *Footer) check(size int64) error {
	if f.Meta.IsSetEncryptionAlgorithm() {
		return errEncrypted
	}
	for _, group := range f.Meta.RowGroups {
		if len(group.Columns) != len(f.Leaves) || group.NumRows < 0 {
			return errors.New("its footer is damaged: a row group does not fit the schema")
		}
		for i, c := range group.Columns {
			switch m := c.MetaData; {
			case m == nil, parquet.Type(m.Type) != f.Leaves[i].Physical, m.TotalCompressedSize < 0, m.TotalCompressedSize > size,
				group.NumRows == 0 && m.NumValues != 0,
				!slices.Equal(m.PathInSchema, f.Leaves[i].Path):
				return errors.New("its footer is damaged: a column does not fit the schema")
			case c.GetFilePath() != "":
				return unsupported("its columns are in other files")
			}
			if _, err := compress.GetCodec(compress.Compression(c.MetaData.Codec)); err != nil {
				return unsupported(fmt.Sprintf("it has the codec %s, which Millrace cannot read", c.MetaData.Codec))
			}
		}
	}
	return nil
}

// Rows is the number of rows that readers find. The footer's own total is wrong in some writers' files.
func (f *Footer) Rows() (rows int64) {
	for _, group := range f.Meta.RowGroups {
		rows += group.NumRows
	}
	return rows
}

// Start is the offset of the first page of a row group's column.
func (f *Footer) Start(group, column int) int64 {
	meta := f.Meta.RowGroups[group].Columns[column].MetaData
	if dictionary := meta.GetDictionaryPageOffset(); dictionary > 0 {
		return min(meta.DataPageOffset, dictionary)
	}
	return meta.DataPageOffset
}

// Codec names the codec of the file's largest column chunk, or is empty if it has no rows.
func (f *Footer) Codec() string {
	var ofLargest compress.Compression
	largest := int64(-1)
	for _, group := range f.Meta.RowGroups {
		for _, c := range group.Columns {
			if group.NumRows > 0 && c.MetaData.TotalCompressedSize > largest {
				ofLargest = compress.Compression(c.MetaData.Codec)
				largest = c.MetaData.TotalCompressedSize
			}
		}
	}
	for name, c := range codec.ByName {
		if c == ofLargest && largest >= 0 {
			return name
		}
	}
	return ""
}

// Uses reports whether the file has a column in an encoding.
func (f *Footer) Uses(column int, encoding parquet.Encoding) bool {
	for _, group := range f.Meta.RowGroups {
		for _, e := range group.Columns[column].MetaData.Encodings {
			if parquet.Encoding(e) == encoding {
				return true
			}
		}
	}
	return false
}

// Columns lists the columns that rows can be sorted by: all that are in no list or map.
func (f *Footer) Columns() (paths []string) {
	for i, c := range f.Meta.Schema.Columns() {
		if f.Leaves[i].MaxRep == 0 {
			paths = append(paths, c.Path())
		}
	}
	return paths
}
