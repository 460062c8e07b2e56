package record

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// Decoder reads records of one format and schema into columns. One goroutine uses it at a time.
type Decoder interface {
	// Root holds the rows that have been read.
	Root() *rows.Builder

	// Append reads one record as one row, and returns about the memory that it takes. An error makes the record bad,
	// and the caller then truncates the root. The exception is [format.ErrMustInfer], which ends the reading.
	Append(record []byte) (size int64, err error)
}

// Noter is a [Decoder] that has more to say about a good record.
type Noter interface {
	// Notes is about the last record.
	Notes() Notes
}

// Notes is what a decoder has noticed in a good record.
type Notes struct {
	Unknown  []byte // the paths of its fields that the schema lacks, each once and with a NUL after it
	UsedZone bool   // it has a time that would be another in another zone
	Rescued  bool
	Repaired bool
	Foreign  bool // it has none of the schema's columns
}

// Codec decodes the records of one format and schema, on any number of goroutines.
type Codec struct {
	reading      *Reading
	schema       schema.Type // the decoder's columns, then the reading's, then any for bad records
	arrow        arrow.DataType
	valueColumns int  // how many are the decoder's
	writerSchema bool // the schema came with a record, and not from the user
	maxRecord    int64
	newDecoder   func() Decoder
	idle         sync.Pool // of *rowBuilder
}

var columnTypes = map[string]schema.Type{
	format.TopicColumn:     schema.Of(schema.String),
	format.PartitionColumn: schema.Of(schema.Int),
	format.OffsetColumn:    schema.Of(schema.Long),
	format.KeyColumn:       schema.Of(schema.Bytes),
	format.TimeColumn:      {Kind: schema.Timestamp, Unit: schema.Micros},
}

// NewCodec returns the codec for decoders that give rows of a type.
func (r *Reading) NewCodec(values schema.Type, newDecoder func() Decoder) (*Codec, error) {
	var added []schema.Type
	for _, column := range r.Columns {
		added = append(added, columnTypes[column.Holds].Named(column.Name))
	}
	if r.Mode == format.Permissive {
		added = append(added, schema.Of(schema.String).Named(format.CorruptColumn))
	}
	for _, column := range added {
		if values.Find(column.Name) >= 0 {
			return nil, fault.Settingsf("the column %q would have the name of one of the records' own", column.Name)
		}
	}
	row := schema.Of(schema.Struct, slices.Concat(values.Fields, added)...)
	return &Codec{
		reading:      r,
		schema:       row,
		arrow:        row.Arrow(),
		valueColumns: len(values.Fields),
		maxRecord:    r.Limits.Filled().RecordSize,
		newDecoder:   newDecoder,
	}, nil
}

// NewWriterCodec is [Reading.NewCodec] for a schema that came with a record. If the table cannot take that schema, the
// fault names the record.
func (r *Reading) NewWriterCodec(values schema.Type, newDecoder func() Decoder) (*Codec, error) {
	codec, err := r.NewCodec(values, newDecoder)
	if err != nil {
		return nil, err
	}
	codec.writerSchema = true
	return codec, nil
}

// rowBuilder builds whole rows: the decoder's columns, and those that the codec adds.
type rowBuilder struct {
	decoder Decoder
	noter   Noter // the decoder, if it is one
	row     rows.Builder
}

// emptyBuilder returns a builder with no rows, a used one if there is any.
func (c *Codec) emptyBuilder() *rowBuilder {
	if b, ok := c.idle.Get().(*rowBuilder); ok {
		b.reset()
		return b
	}
	b := &rowBuilder{decoder: c.newDecoder()}
	b.noter, _ = b.decoder.(Noter)
	columns := slices.Clone(b.decoder.Root().Kids)
	for _, t := range c.schema.Fields[c.valueColumns:] {
		columns = append(columns, new(rows.NewBuilder(t, t.Arrow())))
	}
	b.row = rows.NewBuilder(c.schema, c.arrow, columns...)
	b.reset() // a new decoder may have used buffers
	return b
}

func (b *rowBuilder) reset() {
	b.decoder.Root().Truncate(0)
	b.row.Truncate(0)
}
