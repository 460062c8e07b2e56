package convert

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// mapping is the way of rows of one schema into the table.
type mapping struct {
	source  *schema.Type
	row     schema.Type // those columns, then the source column if there is one, as the transforms leave them
	table   schema.Type // once it has taken them
	name    string
	steps   []step
	extra   bool
	binding *partition.Binding
	cast    cast.Func
}

func newMapping(source *schema.Type, name string, rules Rules) (_ *mapping, err error) {
	m := &mapping{source: source, row: *source, name: name}
	if extra := rules.SourceColumn; extra != "" {
		if m.row.Find(extra) >= 0 {
			return nil, fault.Filef(fault.Schema, "the source column %q has the name of one of the file's own", extra).In(extra, 0)
		}
		m.row.Fields, m.extra = append(slices.Clip(m.row.Fields), schema.Of(schema.String).Named(extra)), true
	}
	for _, t := range rules.Transforms {
		s, err := newStep(t, m.row)
		if err != nil {
			return nil, err
		}
		m.steps, m.row = append(m.steps, s), s.out
	}
	if m.row, err = rules.Partitions.Mark(m.row); err != nil {
		return nil, err
	}
	m.table = schema.Evolve(*cmp.Or(rules.Schema, new(schema.Of(schema.Struct))), m.row, rules.Widen)
	if m.binding, err = rules.Partitions.Bind(m.row, m.table); err != nil {
		return nil, err
	}
	m.cast = cast.New(m.row, m.table)
	if size := m.table.EncodedSize(); size > schema.MaxEncodedSize {
		return nil, fault.Filef(fault.Limit, "the table's schema would have %d columns and take %d KB; the limit is %d KB",
			m.table.Leaves(), size>>10, schema.MaxEncodedSize>>10)
	}
	return m, nil
}

// route casts a batch and groups its rows by folder.
func (m *mapping) route(b rows.Batch, router *partition.Router) (arrow.ArrayData, []partition.Group, error) {
	stored, groups, err := m.attempt(b, router)
	if bad := fault.AsFile(err); bad != nil && bad.Record != "" && len(m.steps) > 0 {
		err = m.isolate(b, router, bad)
	}
	return stored, groups, err
}

// isolate finds the record of a stream that fails, by halves, since a transform loses track of the rows. If none fails
// by itself, none is named: it would be skipped for nothing.
func (m *mapping) isolate(b rows.Batch, router *partition.Router, bad *fault.File) error {
	all := array.MakeFromData(b.Rows)
	try := func(from, to int) error {
		some := make([]int, to-from)
		for i := range some {
			some[i] = from + i
		}
		part, err := column.Gather(all, all.DataType(), some)
		if err == nil {
			_, _, err = m.attempt(rows.Batch{Rows: part, Locate: func(err error) error { return err }}, router)
		}
		return err
	}
	from, to := 0, all.Len()
	for to-from > 1 {
		if middle := (from + to) / 2; try(from, middle) != nil {
			to = middle
		} else {
			from = middle
		}
	}
	if alone := fault.AsFile(try(from, to)); alone != nil {
		alone.Row = from
		return b.Locate(alone)
	}
	bad.Record = ""
	return bad
}

func (m *mapping) attempt(b rows.Batch, router *partition.Router) (arrow.ArrayData, []partition.Group, error) {
	batch, err := m.transform(b)
	if err != nil || batch.Len() == 0 {
		return nil, nil, err
	}
	stored, misfit := m.cast(batch)
	if misfit != nil {
		return nil, nil, m.locate(b, misfit)
	}
	groups, err := router.Route(batch, stored)
	return stored, groups, m.locate(b, err)
}

func (m *mapping) transform(b rows.Batch) (batch arrow.ArrayData, err error) {
	batch = m.withSource(b.Rows)
	for i := 0; err == nil && i < len(m.steps) && batch.Len() > 0; i++ {
		batch, err = m.steps[i].apply(batch)
	}
	return batch, m.locate(b, err)
}

// locate places a fault in the input. After a transform only the batch is known, so it names that one's start.
func (m *mapping) locate(b rows.Batch, err error) error {
	if bad := fault.AsFile(err); bad != nil && len(m.steps) > 0 {
		bad.Row = 0
	}
	return b.Locate(err)
}

// batchSize shrinks a size in bytes of the input's own columns, so that a batch stays within it with the table's.
func (m *mapping) batchSize(size int64) int {
	own := m.source.Leaves()
	cells := max(m.table.Leaves(), own)
	if m.extra {
		cells += len(m.name) / 8
	}
	return max(int(size)/cells*own, 1)
}

// withSource adds the source column to a batch.
func (m *mapping) withSource(batch arrow.ArrayData) arrow.ArrayData {
	if !m.extra {
		return batch
	}
	fields := append(batch.DataType().(*arrow.StructType).Fields(), arrow.Field{Type: arrow.BinaryTypes.String})
	children := append(slices.Clip(batch.Children()), column.Repeat(m.name, batch.Len()))
	return column.New(arrow.StructOf(fields...), batch.Len(), 0, children, nil)
}
