package parquet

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
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/base/parallel"
)

const (
	magic         = "PAR1"
	trailerSize   = 8 // the footer's length, and the magic
	maxFooterSize = 64 << 20

	// TailSize is enough for most footers, so that one read gets them.
	TailSize = 16 << 10
)

// ErrNotParquet says that a file neither starts nor ends as Parquet does.
var ErrNotParquet = errors.New("it is not a Parquet file")

// Footer describes a file that any tool wrote, by its columns as they are stored.
type Footer struct {
	meta   *metadata.FileMetaData
	schema []byte // as the file spells it, which the library would tidy
	leaves []leaf
}

var tails = sync.Pool{New: func() any { return new([TailSize]byte) }}

// ReadFooter reads and checks a file's footer.
func ReadFooter(in io.ReaderAt, size int64) (*Footer, error) {
	tail := tails.Get().(*[TailSize]byte)
	defer tails.Put(tail)
	data, err := footerBytes(in, size, tail[:min(size, TailSize)])
	if err != nil {
		return nil, err
	}
	f := &Footer{}
	from, to, err := schemaSpan(data)
	if err == nil {
		f.schema = bytes.Clone(data[from:to])
		err = parallel.Catch(func() (err error) {
			f.meta, err = metadata.NewFileMetaData(data, nil)
			return err
		})
	}
	if p, ok := errors.AsType[*parallel.Panic](err); ok && p.Value == "invalid logical type" {
		return nil, errors.New("a column has a logical type that Millrace does not know")
	}
	if err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	f.meta.SetSourceFileSize(size)
	for _, c := range f.meta.Schema.Columns() {
		if c.MaxDefinitionLevel() > math.MaxUint8 {
			return nil, fmt.Errorf("its columns are nested more than %d deep", math.MaxUint8)
		}
		if c.PhysicalType() == parquet.Types.FixedLenByteArray && c.TypeLength() <= 0 {
			return nil, errors.New("its footer is damaged: a fixed-length column has no length")
		}
		f.leaves = append(f.leaves, storedLeaf(c))
	}
	return f, f.check(size)
}

func footerBytes(in io.ReaderAt, size int64, tail []byte) ([]byte, error) {
	if n, err := in.ReadAt(tail, size-int64(len(tail))); n < len(tail) {
		return nil, err
	}
	switch {
	case size == 0:
		return nil, errors.New("it is empty")
	case bytes.HasSuffix(tail, []byte("PARE")):
		return nil, errors.New("it is encrypted")
	case size < int64(len(magic)+trailerSize) || !bytes.HasSuffix(tail, []byte(magic)):
		head := make([]byte, min(size, int64(len(magic))))
		if _, _ = in.ReadAt(head, 0); string(head) == magic {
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

func storedLeaf(c *pqschema.Column) leaf {
	l := leaf{physical: c.PhysicalType(), maxDef: uint8(c.MaxDefinitionLevel()), maxRep: uint8(c.MaxRepetitionLevel())}
	l.path, l.order = c.ColumnPath(), c.SortOrder()
	l.setWidth(c.TypeLength())
	_, l.half = c.LogicalType().(pqschema.Float16LogicalType)
	return l
}

func (f *Footer) check(size int64) error {
	switch {
	case f.meta.IsSetEncryptionAlgorithm():
		return errors.New("it is encrypted")
	case len(f.leaves) == 0:
		return errors.New("it has no columns")
	}
	for _, group := range f.meta.RowGroups {
		if len(group.Columns) != len(f.leaves) || group.NumRows < 0 {
			return errors.New("its footer is damaged: a row group does not fit the schema")
		}
		for i, c := range group.Columns {
			switch m := c.MetaData; {
			case m == nil, parquet.Type(m.Type) != f.leaves[i].physical, m.TotalCompressedSize < 0, m.TotalCompressedSize > size,
				group.NumRows == 0 && m.NumValues != 0,
				!slices.Equal(m.PathInSchema, f.leaves[i].path):
				return errors.New("its footer is damaged: a column does not fit the schema")
			case c.GetFilePath() != "":
				return errors.New("its columns are in other files")
			}
			if _, err := compress.GetCodec(compress.Compression(c.MetaData.Codec)); err != nil {
				return fmt.Errorf("it has the codec %s, which Millrace cannot read", c.MetaData.Codec)
			}
		}
	}
	return nil
}

// Rows is the number of rows that readers find. The footer's own total is wrong in some writers' files.
func (f *Footer) Rows() (rows int64) {
	for _, group := range f.meta.RowGroups {
		rows += group.NumRows
	}
	return rows
}

// Codecs names the codecs that a merge can be told to write.
var Codecs = map[string]compress.Compression{
	"none": compress.Codecs.Uncompressed, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip,
	"zstd": compress.Codecs.Zstd, "brotli": compress.Codecs.Brotli, "lz4": compress.Codecs.Lz4, "lz4_raw": compress.Codecs.Lz4Raw,
}

// Codec names the codec of the file's largest column chunk, or is empty if it has no rows.
func (f *Footer) Codec() (name string) {
	var codec compress.Compression
	largest := int64(-1)
	for _, group := range f.meta.RowGroups {
		for _, c := range group.Columns {
			if group.NumRows > 0 && c.MetaData.TotalCompressedSize > largest {
				codec, largest = compress.Compression(c.MetaData.Codec), c.MetaData.TotalCompressedSize
			}
		}
	}
	for name, c := range Codecs {
		if c == codec && largest >= 0 {
			return name
		}
	}
	return ""
}

// uses reports whether the file has a column in an encoding.
func (f *Footer) uses(column int, encoding parquet.Encoding) bool {
	for _, group := range f.meta.RowGroups {
		for _, e := range group.Columns[column].MetaData.Encodings {
			if parquet.Encoding(e) == encoding {
				return true
			}
		}
	}
	return false
}
