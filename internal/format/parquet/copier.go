package parquet

import (
	"io"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/millrace-io/millrace/internal/base/parallel"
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

	Indexes Indexes // those that the file gets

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
	CopyOptions
	file        file
	sources     []*Footer // those that came before the file began
	inputs      int
	description *description
	categories  []*categories

	sample     []*Batch // the first rows, which choose the encodings
	sampleSize int64

	encodings []parquet.Encoding // nil until then
	group     []*encoder
	levels    int
}

// NewCopier starts a file of the footer's kind.
func (f *Footer) NewCopier(out io.Writer, o CopyOptions) *Copier {
	perColumn := int(o.Memory / 16 / int64(len(f.leaves)))
	c := &Copier{CopyOptions: o, file: file{out: out, leaves: f.leaves, schema: f.schema, style: style{
		codec: Codecs[o.Codec], indices: parquet.Encodings.PlainDict,
		pageSize: min(max(perColumn/2, minPageSize), maxPageSize), dictionarySize: min(max(perColumn, minPageSize), 2*maxPageSize),
	}}}
	c.description = newDescription(f)
	fields := f.categoricalFields(c.description.dictionaries)
	for _, field := range fields {
		maxSize := min(max(int(o.Memory/64)/len(fields), c.file.dictionarySize), maxDeclaredSize)
		c.categories = append(c.categories, newCategories(&f.leaves[field.leaf], field, maxSize))
	}
	if f.hasInt96() {
		c.file.createdBy = new(f.meta.GetCreatedBy())
	}
	if o.Order != nil {
		c.file.sorted = o.Order.keys
	}
	return c
}

// Include notes a file whose rows come next. The first must be the one that the copier was started from.
func (c *Copier) Include(f *Footer) error {
	if c.inputs > 0 {
		err := c.description.add(f)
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
func (c *Copier) Count(b *Batch) error {
	for _, column := range c.categories {
		if err := column.gather(b); err != nil {
			return &Conflict{Input: c.inputs - 1, Reason: err.Error()}
		}
	}
	return nil
}

// Write takes a batch, which the caller must not use again.
func (c *Copier) Write(b *Batch) error {
	if c.encodings != nil {
		return c.write(b)
	}
	b.flatten()
	c.sample = append(c.sample, b)
	c.sampleSize += b.Size()
	if c.sampleSize < c.Memory/64 {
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
	for _, column := range c.categories {
		c.encodings[column.leaf] = c.file.indices // readers find the categories in the dictionary
	}
	for i := 0; err == nil && i < len(c.sample); i++ {
		err = c.write(c.sample[i])
	}
	c.sample, c.sources = nil, nil
	return err
}

func (c *Copier) beginGroup() {
	for i, encoding := range c.encodings {
		e := newEncoder(&c.file.leaves[i], &c.file.style, encoding)
		if c.Indexes.Pages {
			e.index = &pageIndexer{}
		}
		if slices.Contains(c.Indexes.Blooms, i) {
			e.filter = &bloomBuilder{}
		}
		c.group = append(c.group, e)
	}
	for _, column := range c.categories {
		own := c.file.style
		own.dictionarySize = column.maxSize
		c.group[column.leaf].style = &own
		c.group[column.leaf].categorical = true
	}
}

func (c *Copier) write(b *Batch) error {
	defer b.release()
	if c.group == nil {
		c.beginGroup()
	}
	for _, column := range c.categories {
		column.fillDictionary(c.group[column.leaf])
	}
	workers := runtime.GOMAXPROCS(0)
	if b.Size() < 1<<20 {
		workers = 1
	}
	err := parallel.For(len(b.columns), workers, func(i int) error {
		c.group[i].add(&b.columns[i])
		return nil
	})
	if err != nil {
		return err
	}
	var held int64
	var most int
	for i, e := range c.group {
		held += e.held()
		most = max(most, b.columns[i].levels)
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
	columns := make([]encoded, len(c.group))
	for i, e := range c.group {
		columns[i] = e.finish()
	}
	c.group = nil
	c.levels = 0
	if err := c.file.writeGroup(columns); err != nil {
		return err
	}
	// Readers fetch page indexes fastest if all lie before the footer, so they wait for as long as memory allows.
	if c.Indexes.Pages && c.file.pendingIndexSize() > c.Memory/16 {
		c.file.writePageIndexes()
	}
	return c.file.err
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
	c.file.keys = c.description.footerKeys(c.categories)
	return c.file.Close()
}
