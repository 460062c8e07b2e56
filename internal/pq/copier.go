package pq

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/millrace-io/millrace/internal/parallel"
)

const (
	maxGroupSize   = 128 << 20 // encoded
	maxGroupLevels = 1 << 30   // of a column, so that no page's count passes 32 bits
	maxPageSize    = 1 << 20
	minPageSize    = 4 << 10
)

// CopyOptions say how a merged file is written.
type CopyOptions struct {
	Codec  string // one of [Codecs]
	Rows   int64  // about how many will come
	Memory int64
	Order  *Order // if the rows come sorted
}

// Copier writes batches of one kind as one file, with their schema and markers. It never closes its sink.
type Copier struct {
	CopyOptions
	like    *Footer
	keys    metadata.KeyValueMetadata
	sources []*Footer // those that came before the file began
	sink    sink

	sample     []*Batch // the first rows, which choose the encodings
	sampleSize int64

	file    *file.Writer
	group   file.BufferedRowGroupWriter
	levels  int
	hasNaN  [][]bool // by row group and column
	writers []file.ColumnChunkWriter
}

// NewCopier starts a file of the footer's kind.
func (f *Footer) NewCopier(out io.Writer, o CopyOptions) *Copier {
	return &Copier{CopyOptions: o, like: f, keys: slices.Clone(f.meta.KeyValueMetadata()), sink: sink{out: out}}
}

// Include notes a file whose rows go into this one. A footer key that is no marker stays only if all agree on it.
func (c *Copier) Include(f *Footer) {
	var agreed metadata.KeyValueMetadata
	for _, pair := range c.keys {
		if other := f.meta.KeyValueMetadata().FindValue(pair.Key); isMarker(pair.Key) || other != nil && *other == pair.GetValue() {
			agreed = append(agreed, pair)
		}
	}
	const enough = 16
	if c.keys = agreed; c.file == nil && len(c.sources) < enough {
		c.sources = append(c.sources, f)
	}
}

// Write takes a batch, which the caller must not use again.
func (c *Copier) Write(b *Batch) error {
	return c.sink.guard(func() error {
		if c.file != nil {
			return c.write(b)
		}
		if c.sample, c.sampleSize = append(c.sample, b), c.sampleSize+b.Size(); c.sampleSize < c.Memory/64 {
			return nil
		}
		return c.begin()
	})
}

func (c *Copier) begin() (err error) {
	if c.file, err = file.NewParquetWriterWithError(&c.sink, c.like.meta.Schema.Root(), file.WithWriterProps(c.properties())); err != nil {
		return err
	}
	for i := 0; err == nil && i < len(c.sample); i++ {
		err = c.write(c.sample[i])
	}
	c.sample, c.sources = nil, nil
	return err
}

// properties choose among what every reader has, which is version 1 pages with plain values or a dictionary, and what
// the inputs use already.
func (c *Copier) properties() *parquet.WriterProperties {
	stored := c.like.meta.Schema
	perColumn := c.Memory / 16 / int64(stored.NumColumns())
	options := []parquet.WriterProperty{
		parquet.WithCompression(Codecs[c.Codec]), parquet.WithDictionaryDefault(false), parquet.WithVersion(parquet.V1_0),
		parquet.WithDataPageSize(min(max(perColumn/2, minPageSize), maxPageSize)),
		parquet.WithDictionaryPageSizeLimit(min(max(perColumn, minPageSize), 2*maxPageSize)),
	}
	if Codecs[c.Codec] == compress.Codecs.Zstd {
		options = append(options, parquet.WithCompressionLevel(1))
	}
	if c.like.hasInt96() {
		options = append(options, parquet.WithCreatedBy(c.like.meta.GetCreatedBy()))
	}
	if c.Order != nil {
		options = append(options, parquet.WithSortingColumns(c.Order.sortingColumns()))
	}
	sampled, shared := int64(1), sharedPaths(stored)
	for _, b := range c.sample {
		sampled += int64(b.Rows)
	}
	for i := range c.like.leaves {
		l, path, chunks := &c.like.leaves[i], stored.Column(i).Path(), make([]chunk, len(c.sample))
		for k, b := range c.sample {
			chunks[k] = b.columns[i]
		}
		used := func(e parquet.Encoding) bool {
			return slices.ContainsFunc(c.sources, func(f *Footer) bool { return f.uses(i, e) })
		}
		if used(parquet.Encodings.RLEDict) {
			options = append(options, parquet.WithVersion(parquet.V2_LATEST)) // the same dictionary, by its present name
		}
		switch {
		case shared[path] || l.physical == parquet.Types.Boolean:
		case used(parquet.Encodings.DeltaBinaryPacked) && l.rises(chunks):
			options = append(options, parquet.WithEncodingFor(path, parquet.Encodings.DeltaBinaryPacked))
		case repeats(l, chunks, int(max(c.Rows/sampled, 1))):
			options = append(options, parquet.WithDictionaryFor(path, true))
		}
	}
	return parquet.NewWriterProperties(options...)
}

func (c *Copier) write(b *Batch) error {
	if c.group == nil {
		if err := c.beginGroup(); err != nil {
			return err
		}
	}
	workers := runtime.GOMAXPROCS(0)
	if b.Size() < 64<<10 {
		workers = 1
	}
	nan := c.hasNaN[len(c.hasNaN)-1]
	err := parallel.For(len(b.columns), workers, func(i int) error {
		l := &c.like.leaves[i]
		if !nan[i] && hasNaN(l, b.columns[i:i+1]) {
			nan[i] = true
			c.writers[i].FallbackToPlain() // a dictionary has one NaN for all their bit patterns
		}
		return writeColumn(c.writers[i], l, b.columns[i:i+1])
	})
	if err != nil {
		return err
	}
	size, most := int64(0), 0
	for i, w := range c.writers {
		size, most = size+w.TotalBytesWritten(), max(most, b.columns[i].levels)
	}
	b.release()
	// The library's buffers grow by doubling, so a row group can take twice its size.
	if c.levels += most; size >= min(maxGroupSize, c.Memory/3) || c.levels >= maxGroupLevels {
		return c.endGroup()
	}
	return nil
}

func (c *Copier) beginGroup() (err error) {
	c.group, err = c.file.AppendBufferedRowGroupChecked()
	c.writers, c.levels = make([]file.ColumnChunkWriter, len(c.like.leaves)), 0
	c.hasNaN = append(c.hasNaN, make([]bool, len(c.writers)))
	for i := 0; err == nil && i < len(c.writers); i++ {
		c.writers[i], err = c.group.Column(i)
	}
	return err
}

func (c *Copier) endGroup() error {
	group := c.group
	if c.group, c.writers = nil, nil; group == nil {
		return nil
	}
	return group.Close()
}

// Close writes the footer.
func (c *Copier) Close() error {
	return c.sink.guard(func() (err error) {
		if c.file == nil {
			err = c.begin()
		}
		if err = errors.Join(err, c.endGroup()); err != nil {
			return err
		}
		footer, err := c.footer()
		if err == nil {
			footer = binary.LittleEndian.AppendUint32(footer, uint32(len(footer)))
			_, err = c.sink.Write(append(footer, magic...))
		}
		return err
	})
}

// footer is the library's, but with the inputs' schema byte for byte, and with no bounds for a chunk that holds NaN:
// they leave it out, so a reader that prunes by them would miss its rows.
func (c *Copier) footer() ([]byte, error) {
	meta, err := c.file.FileMetadata()
	if err != nil {
		return nil, err
	}
	meta.FileMetaData.KeyValueMetadata = c.keys
	for g, group := range meta.RowGroups {
		for i, column := range group.Columns {
			if s := column.MetaData.Statistics; s != nil && c.hasNaN[g][i] {
				s.Min, s.Max, s.MinValue, s.MaxValue, s.IsMinValueExact, s.IsMaxValueExact = nil, nil, nil, nil, nil, nil
			}
		}
	}
	footer, err := meta.Serialize(context.Background())
	if err != nil {
		return nil, err
	}
	from, to, err := schemaSpan(footer)
	return slices.Concat(footer[:from], c.like.schema, footer[to:]), err
}
