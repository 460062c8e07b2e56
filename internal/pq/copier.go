package pq

import (
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/millrace-io/millrace/internal/parallel"
)

const (
	maxGroupSize   = 128 << 20 // encoded
	maxGroupLevels = 1 << 30   // of a column, so that no page's count passes 32 bits
)

// CopyOptions say how a merged file is written.
type CopyOptions struct {
	Codec  string // one of [Codecs]
	Rows   int64  // about how many will come
	Memory int64
	Order  *Order // if the rows come sorted

	Classic bool // use no newer encoding even if the inputs do
}

// Copier writes batches of one kind as one file, with their schema and markers. It never closes its sink.
type Copier struct {
	CopyOptions
	file    file
	sources []*Footer // those that came before the file began

	sample     []*Batch // the first rows, which choose the encodings
	sampleSize int64

	encodings []parquet.Encoding // nil until then
	group     []*encoder
	levels    int
}

// NewCopier starts a file of the footer's kind.
func (f *Footer) NewCopier(out io.Writer, o CopyOptions) *Copier {
	perColumn := int(o.Memory / 16 / int64(len(f.leaves)))
	c := &Copier{CopyOptions: o, file: file{out: out, leaves: f.leaves, schema: f.schema, keys: f.meta.KeyValueMetadata(), style: style{
		codec: Codecs[o.Codec], indices: parquet.Encodings.PlainDict,
		pageSize: min(max(perColumn/2, minPageSize), maxPageSize), dictionarySize: min(max(perColumn, minPageSize), 2*maxPageSize),
	}}}
	if f.hasInt96() {
		c.file.createdBy = new(f.meta.GetCreatedBy())
	}
	if o.Order != nil {
		c.file.sorted = o.Order.keys
	}
	return c
}

// Include notes a file whose rows go into this one. A footer key that is no marker stays only if all agree on it.
func (c *Copier) Include(f *Footer) {
	var agreed metadata.KeyValueMetadata
	for _, pair := range c.file.keys {
		if other := f.meta.KeyValueMetadata().FindValue(pair.Key); isMarker(pair.Key) || other != nil && *other == pair.GetValue() {
			agreed = append(agreed, pair)
		}
	}
	const enough = 16
	if c.file.keys = agreed; c.encodings == nil && len(c.sources) < enough {
		c.sources = append(c.sources, f)
	}
}

// Write takes a batch, which the caller must not use again.
func (c *Copier) Write(b *Batch) error {
	if c.encodings != nil {
		return c.write(b)
	}
	b.flatten()
	if c.sample, c.sampleSize = append(c.sample, b), c.sampleSize+b.Size(); c.sampleSize < c.Memory/64 {
		return nil
	}
	return c.begin()
}

// begin chooses among what every reader has, which is version 1 pages with plain values or a dictionary, and what
// the inputs use already.
func (c *Copier) begin() (err error) {
	used := func(column int, e parquet.Encoding) bool {
		return !c.Classic && slices.ContainsFunc(c.sources, func(f *Footer) bool { return f.uses(column, e) })
	}
	for i := range c.file.leaves {
		if used(i, parquet.Encodings.RLEDict) {
			c.file.indices = parquet.Encodings.RLEDict // the same dictionary, by its present name
		}
	}
	sampled := int64(1)
	for _, b := range c.sample {
		sampled += int64(b.Rows)
	}
	for i := range c.file.leaves {
		chunks := make([]chunk, len(c.sample))
		for k, b := range c.sample {
			chunks[k] = b.columns[i]
		}
		c.encodings = append(c.encodings, c.file.choose(&c.file.leaves[i], chunks, int(max(c.Rows/sampled, 1)), used(i, parquet.Encodings.DeltaBinaryPacked)))
	}
	for i := 0; err == nil && i < len(c.sample); i++ {
		err = c.write(c.sample[i])
	}
	c.sample, c.sources = nil, nil
	return err
}

func (c *Copier) write(b *Batch) error {
	for i := len(c.group); i < len(c.encodings); i++ {
		c.group = append(c.group, newEncoder(&c.file.leaves[i], &c.file.style, c.encodings[i]))
	}
	workers := runtime.GOMAXPROCS(0)
	if b.Size() < 1<<20 {
		workers = 1
	}
	err := parallel.For(len(b.columns), workers, func(i int) error {
		c.group[i].add(&b.columns[i])
		return nil
	})
	size, most := int64(0), 0
	for i, e := range c.group {
		size, most = size+e.stored, max(most, b.columns[i].levels)
	}
	b.release()
	if c.levels += most; err == nil && (size >= min(maxGroupSize, c.Memory/3) || c.levels >= maxGroupLevels) {
		return c.endGroup()
	}
	return err
}

func (c *Copier) endGroup() error {
	if c.group == nil {
		return nil
	}
	columns := make([]encoded, len(c.group))
	for i, e := range c.group {
		columns[i] = e.finish()
	}
	c.group, c.levels = nil, 0
	return c.file.writeGroup(columns)
}

// Close writes the footer.
func (c *Copier) Close() error {
	if c.encodings == nil {
		if err := c.begin(); err != nil {
			return err
		}
	}
	if err := c.endGroup(); err != nil {
		return err
	}
	return c.file.Close()
}
