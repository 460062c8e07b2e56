// Package concat joins Parquet files of one kind into one, without changing a value or a stored type. A [Copier] writes
// the file, an [Order] gives rows the keys to sort them by, and a [Checksum] shows that the result has the inputs' rows.
package concat

import (
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
	"github.com/millrace-io/millrace/internal/format/parquet/write"
)

const (
	maxGroupSize   = 128 << 20 // encoded
	maxGroupLevels = 1 << 30   // of a column, so that no page's count passes 32 bits
)

// Options say how a merged file is written.
type Options struct {
	Codec  string // one of [codec.ByName]
	Rows   int64  // about how many will come
	Memory int64
	Order  *Order // if the rows come sorted

	Indexes footer.Indexes // those that the file gets

	Classic bool // use no newer encoding even if the inputs do
}

// Conflict says that inputs which are each sound cannot be one file that their readers read as they read them.
type Conflict struct {
	Input  int // the first that cannot join those before it, counted from 0
	Reason string
}

func (c *Conflict) Error() string { return c.Reason }

// Copier writes batches of one kind as one file, with their schema and markers. It never closes its sink.
// [Copier.Include] and [Copier.Count] return a [*Conflict] if the inputs cannot be one file.
type Copier struct {
	Options
	file        write.File
	sources     []*footer.Footer // those that came before the file began
	inputs      int
	description *toolmeta.Description
	categories  []*categories

	sample     []*chunk.Batch // the first rows, which choose the encodings
	sampleSize int64

	encodings []parquet.Encoding // nil until then
	group     []*write.Encoder
	levels    int
}

// NewCopier starts a file of the same kind as its first input.
func NewCopier(out io.Writer, first *footer.Footer, o Options) *Copier {
	perColumn := int(o.Memory / 16 / int64(len(first.Leaves)))
	how := write.Style{
		Codec:          codec.ByName[o.Codec],
		Indices:        parquet.Encodings.PlainDict,
		PageSize:       min(max(perColumn/2, write.MinPageSize), write.MaxPageSize),
		DictionarySize: min(max(perColumn, write.MinPageSize), 2*write.MaxPageSize),
	}
	c := &Copier{
		Options:     o,
		file:        write.File{Out: out, Leaves: first.Leaves, Schema: first.Schema, Style: how},
		description: toolmeta.NewDescription(first.Tools),
	}
	fields := c.description.Categoricals
	for _, field := range fields {
		maxSize := min(max(int(o.Memory/64)/len(fields), how.DictionarySize), chunk.MaxDeclaredSize)
		c.categories = append(c.categories, newCategories(&first.Leaves[field.Leaf], field, maxSize))
	}
	if first.HasInt96() {
		c.file.CreatedBy = new(first.Meta.GetCreatedBy())
	}
	if o.Order != nil {
		for _, key := range o.Order.keys {
			c.file.Sorted = append(c.file.Sorted, key.SortingColumn)
		}
	}
	return c
}

// Include notes a file whose rows come next. The first must be the one that the copier was started from.
func (c *Copier) Include(f *footer.Footer) error {
	if c.inputs > 0 {
		err := c.description.Add(f.Tools)
		if err != nil {
			return &Conflict{Input: c.inputs, Reason: err.Error()}
		}
	}
	c.inputs++
	const enough = 16
	if c.encodings == nil && len(c.sources) < enough {
		c.sources = append(c.sources, f)
	}
	return nil
}

// Count notes the categories in a batch of the input that was included last. Each batch must be counted before it is
// written or sorted.
func (c *Copier) Count(b *chunk.Batch) error {
	for _, column := range c.categories {
		if err := column.gather(b); err != nil {
			return &Conflict{Input: c.inputs - 1, Reason: err.Error()}
		}
	}
	return nil
}

// Write takes a batch, which the caller must not use again.
func (c *Copier) Write(b *chunk.Batch) error {
	if c.encodings != nil {
		return c.encode(b)
	}
	b.Flatten()
	c.sample = append(c.sample, b)
	c.sampleSize += b.Size()
	if c.sampleSize < c.Memory/64 {
		return nil
	}
	return c.begin()
}

// begin chooses among what every reader has, which is version 1 pages with plain values or a dictionary, and what
// the inputs use already.
func (c *Copier) begin() error {
	used := func(column int, e parquet.Encoding) bool {
		return !c.Classic && slices.ContainsFunc(c.sources, func(f *footer.Footer) bool { return f.Uses(column, e) })
	}
	for i := range c.file.Leaves {
		if used(i, parquet.Encodings.RLEDict) {
			c.file.Indices = parquet.Encodings.RLEDict // the same dictionary, by its present name
		}
	}
	sampled := int64(1)
	for _, b := range c.sample {
		sampled += int64(b.Rows)
	}
	for i := range c.file.Leaves {
		chunks := make([]chunk.Chunk, len(c.sample))
		for k, b := range c.sample {
			chunks[k] = b.Columns[i]
		}
		times := int(max(c.Rows/sampled, 1))
		deltas := used(i, parquet.Encodings.DeltaBinaryPacked)
		c.encodings = append(c.encodings, c.file.Choose(&c.file.Leaves[i], chunks, times, deltas))
	}
	for _, column := range c.categories {
		c.encodings[column.leaf] = c.file.Indices // readers find the categories in the dictionary
	}
	sample := c.sample
	c.sample = nil
	c.sources = nil
	for _, b := range sample {
		if err := c.encode(b); err != nil {
			return err
		}
	}
	return nil
}

func (c *Copier) beginGroup() {
	for i, encoding := range c.encodings {
		e := write.NewEncoder(&c.file.Leaves[i], &c.file.Style, encoding)
		if c.Indexes.Pages {
			e.IndexPages()
		}
		if slices.Contains(c.Indexes.Blooms, i) {
			e.BuildBloomFilter()
		}
		c.group = append(c.group, e)
	}
	for _, column := range c.categories {
		c.group[column.leaf].KeepCategories(column.maxSize)
	}
}

func (c *Copier) encode(b *chunk.Batch) error {
	defer b.Release()
	if c.group == nil {
		c.beginGroup()
	}
	for _, column := range c.categories {
		if !column.incomplete {
			c.group[column.leaf].Declare(&column.values.Chunk)
		}
	}
	workers := runtime.GOMAXPROCS(0)
	if b.Size() < 1<<20 {
		workers = 1
	}
	err := parallel.For(len(b.Columns), workers, func(i int) error {
		c.group[i].Add(&b.Columns[i])
		return nil
	})
	if err != nil {
		return err
	}
	var held int64
	var most int
	for i, e := range c.group {
		held += e.Held()
		most = max(most, b.Columns[i].Levels)
	}
	c.levels += most
	if held >= min(maxGroupSize, c.Memory/3) || c.levels >= maxGroupLevels {
		return c.endGroup()
	}
	return nil
}

func (c *Copier) endGroup() error {
	if c.group == nil {
		return nil
	}
	columns := make([]write.EncodedChunk, len(c.group))
	for i, e := range c.group {
		columns[i] = e.Finish()
	}
	c.group = nil
	c.levels = 0
	if err := c.file.WriteGroup(columns); err != nil {
		return err
	}
	// Readers fetch page indexes fastest if all lie before the footer, so they wait for as long as memory allows.
	if c.Indexes.Pages && c.file.PendingIndexSize() > c.Memory/16 {
		return c.file.WritePageIndexes()
	}
	return nil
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
	distinct := map[int]int{}
	for _, column := range c.categories {
		distinct[column.leaf] = column.distinct
	}
	c.file.Keys = c.description.FooterKeys(distinct)
	return c.file.Close()
}
