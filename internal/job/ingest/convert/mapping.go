package convert

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/data/step"
)

// mapping is the way of rows of one origin into the table.
type mapping struct {
	origin
	steps   step.Bound
	row     schema.Type // as the steps leave it
	table   schema.Type // once it has taken such rows
	cast    cast.Func
	binding *partition.Binding
	notices []string
}

func newMapping(from origin, rules Rules) (*mapping, error) {
	steps := rules.Steps
	if rules.SourceColumn != "" {
		steps = slices.Concat([]step.Step{step.SourceColumn{Name: rules.SourceColumn, Path: from.path}}, steps)
	}
	bound, err := step.Bind(*from.schema, steps...)
	if err != nil {
		return nil, err
	}
	row, err := rules.Partitions.Mark(bound.Schema())
	if err != nil {
		return nil, err
	}
	before := schema.Of(schema.Struct)
	if rules.Schema != nil {
		before = *rules.Schema
	}
	table := schema.Evolve(before, row, rules.Widen)
	binding, err := rules.Partitions.Bind(row, table)
	if err != nil {
		return nil, err
	}
	if size := table.EncodedSize(); size > schema.MaxEncodedSize {
		return nil, fault.Filef(fault.Limit, "the table's schema would have %d columns and take %d KB; the limit is %d KB",
			table.Leaves(), size>>10, schema.MaxEncodedSize>>10)
	}
	return &mapping{origin: from, steps: bound, row: row, table: table, cast: cast.New(row, table), binding: binding}, nil
}

// batchSize shrinks a size in bytes of the input's own columns, so that a batch stays within it with the table's.
func (m *mapping) batchSize(size int64) int {
	own := m.schema.Leaves()
	cells := max(m.table.Leaves(), own) + len(m.path)/8
	return max(int(size)/cells*own, 1)
}

// takeRows is given rows in the table's types, which are good until it returns, and the folders that they belong in.
type takeRows func(stored arrow.ArrayData, groups []partition.Group)

// route reshapes a batch, casts it and groups its rows by folder. A fault in a stream's batch names its record, if it has one.
func (m *mapping) route(b rows.Batch, router *partition.Router, take takeRows) error {
	err := m.tryRoute(b, router, take)
	bad := fault.AsFile(err)
	if bad == nil || bad.Record == "" || m.steps.KeepsPositions() {
		return err
	}
	return m.findBadRecord(b, router, bad)
}

func (m *mapping) tryRoute(b rows.Batch, router *partition.Router, take takeRows) error {
	return m.steps.Apply(b, func(shaped rows.Batch) error {
		stored, misfit := m.cast(shaped.Rows)
		if misfit != nil {
			return shaped.Locate(misfit)
		}
		groups, err := router.Route(shaped.Rows, stored)
		if err != nil {
			return shaped.Locate(err)
		}
		take(stored, groups)
		return nil
	})
}

// findBadRecord halves a stream's batch until it has the record that fails, for steps that lose track of the rows. If none
// fails by itself, none is named: an operator would skip it for nothing.
func (m *mapping) findBadRecord(b rows.Batch, router *partition.Router, bad *fault.File) error {
	all := array.MakeFromData(b.Rows)
	try := func(from, to int) error {
		part, err := column.Gather(all, all.DataType(), column.Range(from, to))
		if err != nil {
			return err
		}
		return m.tryRoute(rows.Batch{Rows: part, Locate: rows.Unlocated}, router, func(arrow.ArrayData, []partition.Group) {})
	}
	from := 0
	to := all.Len()
	for to-from > 1 {
		middle := (from + to) / 2
		if err := try(from, middle); err != nil {
			to = middle
		} else {
			from = middle
		}
	}
	alone := fault.AsFile(try(from, to))
	if alone == nil {
		bad.Record = ""
		return bad
	}
	alone.Row = from
	return b.Locate(alone)
}
