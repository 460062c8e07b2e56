package sql

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/data/step"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// Step returns the query as a step over the rows of one file or stream.
func (q *Query) Step(env Env) step.Step { return queryStep{query: q, env: env} }

type queryStep struct {
	query *Query
	env   Env
}

// Bind implements [step.Step].
func (q queryStep) Bind(in schema.Type) (step.Bound, error) {
	s := newScope(in, q.env)
	b := &bound{filtered: q.env.Filtered}
	var err error
	if q.query.condition != nil {
		b.condition, err = s.binder.BindCondition(q.query.condition)
	}
	if err != nil {
		return nil, fault.Filef(fault.Schema, "%s", q.query.whereText.explain(err))
	}
	b.projection, err = newProjection(s, q.query.items)
	if err != nil {
		return nil, fault.Filef(fault.Schema, "%s", q.query.selectText.explain(err))
	}
	b.out = b.projection.schema()
	b.outArrow = b.out.Arrow()
	return b, nil
}

type bound struct {
	condition  *expr.Expr // nil if there is none
	projection *projection
	out        schema.Type
	outArrow   arrow.DataType
	filtered   *atomic.Int64
}

func (b *bound) Schema() schema.Type { return b.out }

func (*bound) KeepsPositions() bool { return true }

var arenas = sync.Pool{New: func() any { return new(vector.Arena) }}

func release(arena *vector.Arena) {
	arena.Reset()
	arenas.Put(arena)
}

// selection is the rows of a batch that are kept.
type selection struct {
	mask   vector.Mask // nil if all are, so that no column is copied
	listed []int32
}

func selectionOf(f *expr.Frame, mask vector.Mask) selection {
	listed := mask.Rows(f.Arena, f.Rows.Len())
	if len(listed) == f.Rows.Len() {
		mask = nil
	}
	return selection{mask: mask, listed: listed}
}

// shaped is a batch after all that can fail in a row.
type shaped struct {
	kept      selection
	filtered  int
	columns   []arrow.ArrayData // of the kept rows
	expansion *expansion        // nil if there is no generator
}

func (b *bound) Apply(in rows.Batch, emit func(rows.Batch) error) error {
	arena := arenas.Get().(*vector.Arena)
	defer release(arena)
	result, err := b.shape(&expr.Frame{Rows: in.Rows, Arena: arena})
	if errors.Is(err, vector.ErrTooLarge) && in.Rows.Len() > 1 {
		return b.applyToHalves(in, emit)
	}
	if err != nil {
		return locate(in, err)
	}
	if b.filtered != nil {
		b.filtered.Add(int64(result.filtered))
	}
	if len(result.kept.listed) == 0 {
		return nil
	}
	kept := locateVia(in.Locate, result.kept.listed)
	if result.expansion != nil {
		return b.emitExpanded(result, kept, emit)
	}
	return emit(rows.Batch{Rows: column.New(b.outArrow, len(result.kept.listed), 0, result.columns, nil), Locate: kept})
}

func (b *bound) shape(f *expr.Frame) (result shaped, err error) {
	var mask vector.Mask
	if b.condition != nil {
		mask, err = b.condition.Test(f, nil)
	}
	if err != nil {
		return result, err
	}
	result.kept = selectionOf(f, mask)
	result.filtered = f.Rows.Len() - len(result.kept.listed)
	if b.projection.generator != nil {
		result.expansion, err = b.projection.generator.expand(f, &result.kept)
	}
	if err != nil || len(result.kept.listed) == 0 {
		return result, err
	}
	result.columns, err = b.projection.evaluate(f, result.kept.mask, result.kept.listed)
	return result, err
}

func (b *bound) emitExpanded(result shaped, locateKept func(error) error, emit func(rows.Batch) error) error {
	arena := arenas.Get().(*vector.Arena)
	defer release(arena)
	for parents, items := range result.expansion.batches(result.columns) {
		arena.Reset()
		locateParent := locateVia(locateKept, parents)
		columns, err := result.expansion.take(arena, result.columns, parents, items)
		if err != nil {
			return locateParent(fault.Filef(fault.Limit, "explode failed: %v", err).In("", len(parents)-1))
		}
		if err := emit(rows.Batch{Rows: column.New(b.outArrow, len(parents), 0, columns, nil), Locate: locateParent}); err != nil {
			return err
		}
	}
	return nil
}

// applyToHalves is for a batch whose result is too large at once.
func (b *bound) applyToHalves(in rows.Batch, emit func(rows.Batch) error) error {
	count := in.Rows.Len()
	for half := range slices.Chunk(vector.Mask(nil).Rows(nil, count), (count+1)/2) {
		part, err := vector.TakeArrow(nil, in.Rows, half)
		if err != nil {
			return locate(in, err)
		}
		if err := b.Apply(rows.Batch{Rows: part, Locate: locateVia(in.Locate, half)}, emit); err != nil {
			return err
		}
	}
	return nil
}

// locateVia returns the Locate of a batch whose rows came from some rows of another.
func locateVia(locateOrigin func(error) error, origins []int32) func(error) error {
	return func(err error) error {
		if bad := fault.AsFile(err); bad != nil && bad.Row < len(origins) {
			bad.Row = int(origins[bad.Row])
		}
		return locateOrigin(err)
	}
}

// locate makes an error of evaluation a fault of its row.
func locate(in rows.Batch, err error) error {
	kind := fault.Schema
	if _, isUsers := errors.AsType[*expr.UserError](err); isUsers {
		kind = fault.Hook
	} else if errors.Is(err, vector.ErrTooLarge) {
		kind = fault.Limit
	}
	row := -1
	if failure, ok := errors.AsType[*expr.Failure](err); ok {
		row = failure.Row
	}
	failure := fault.Filef(kind, "%v", err).In("", max(row, 0))
	if row >= 0 {
		return in.Locate(&step.Misfit{File: failure, BeforeTransforms: true})
	}
	located := in.Locate(failure)
	if bad := fault.AsFile(located); bad != nil && in.Rows.Len() > 1 {
		bad.Record = "" // no record is to blame, and an operator would skip this one for nothing
	}
	return located
}
