package record

import (
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/protocol"
)

// Reading is one pass over some records.
type Reading struct {
	protocol.Records
	Zone    string
	Columns []protocol.Column
	Limits  limits.Limits

	// Passes reports whether an operator has had the bad record of an ID skipped.
	Passes func(id string) bool

	mu    sync.Mutex
	tally protocol.RecordTally
}

// Tally counts what has been decoded so far.
func (r *Reading) Tally() protocol.RecordTally {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tally
}

func (r *Reading) add(t protocol.RecordTally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.Add(t)
}

// values decodes one format.
type values interface {
	Root() *rows.Builder
	Append(record []byte) (size int64, err error)
}

// Codec decodes the records of one format and schema.
type Codec struct {
	reading   *Reading
	schema    schema.Type // the values' fields, then the reading's columns, then any for bad records
	arrow     arrow.DataType
	own       int  // how many are the values'
	ofRecord  bool // the schema came with a record
	maxRecord int64
	make      func() values
	pool      sync.Pool
}

var columnTypes = map[string]schema.Type{
	protocol.TopicColumn: schema.Of(schema.String), protocol.PartitionColumn: schema.Of(schema.Int), protocol.OffsetColumn: schema.Of(schema.Long),
	protocol.KeyColumn: schema.Of(schema.Bytes), protocol.TimeColumn: {Kind: schema.Timestamp, Unit: schema.Micros},
}

func (r *Reading) newCodec(t schema.Type, make func() values) (*Codec, error) {
	c := &Codec{reading: r, own: len(t.Fields), make: make, maxRecord: r.Limits.Filled().RecordSize}
	var added []schema.Type
	for _, column := range r.Columns {
		added = append(added, columnTypes[column.Holds].Named(column.Name))
	}
	if r.Mode == protocol.Permissive {
		added = append(added, schema.Of(schema.String).Named(CorruptColumn))
	}
	for _, column := range added {
		if t.Find(column.Name) >= 0 {
			return nil, fault.Settingsf("the column %q would have the name of one of the records' own", column.Name)
		}
	}
	c.schema = schema.Of(schema.Struct, slices.Concat(t.Fields, added)...)
	c.arrow = c.schema.Arrow()
	return c, nil
}

// JSON returns the codec for the reading's own schema.
func (r *Reading) JSON() (*Codec, error) {
	rules, err := jsonRules(r.Records, r.Zone)
	if err != nil {
		return nil, err
	}
	rules.Limits = r.Limits
	return r.newCodec(rules.Schema, func() values { return jsonrows.NewDecoder(rules) })
}

// Avro returns the codec for a writer's schema.
func (r *Reading) Avro(text string) (*Codec, error) {
	program, err := avro.Compile([]byte(text), r.Limits)
	if err != nil {
		return nil, err
	}
	c, err := r.newCodec(program.Schema(), func() values { return program.Decoder() })
	if err == nil {
		c.ofRecord = true
	}
	return c, err
}

// Nulls returns the codec for records that have no value and name no schema. Their rows have a table's columns, so
// that they can be partitioned.
func (r *Reading) Nulls(table schema.Type) (*Codec, error) {
	table.Fields = slices.DeleteFunc(slices.Clone(table.Fields), func(f schema.Type) bool {
		return strings.EqualFold(f.Name, CorruptColumn) ||
			slices.ContainsFunc(r.Columns, func(c protocol.Column) bool { return strings.EqualFold(c.Name, f.Name) })
	})
	return r.newCodec(table, func() values { return jsonrows.NewDecoder(jsonrows.Rules{Schema: table, Limits: r.Limits}) })
}

// Schema is the type of the rows.
func (c *Codec) Schema() *schema.Type { return &c.schema }

// decoder is the values' builders with those of the other columns.
type decoder struct {
	values
	row rows.Builder
}

func (c *Codec) decoder() *decoder {
	if d, ok := c.pool.Get().(*decoder); ok {
		return d
	}
	d := &decoder{values: c.make()}
	columns := slices.Clone(d.Root().Kids)
	for _, t := range c.schema.Fields[c.own:] {
		columns = append(columns, new(rows.NewBuilder(t, t.Arrow())))
	}
	d.row = rows.NewBuilder(c.schema, c.arrow, columns...)
	return d
}

func (d *decoder) reset() {
	d.Root().Truncate(0)
	d.row.Truncate(0)
}
