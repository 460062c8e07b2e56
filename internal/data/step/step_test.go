package step_test

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/data/step"
)

var numbers = schema.Of(schema.Struct, schema.Of(schema.Long).Named("n"))

// batchOf makes a batch whose first row is on line 100 of its file.
func batchOf(values ...int64) rows.Batch {
	n := column.New(arrow.PrimitiveTypes.Int64, len(values), 0, nil, nil, column.Bytes(values))
	return rows.Batch{
		Rows: column.New(numbers.Arrow(), len(values), 0, []arrow.ArrayData{n}, nil),
		Locate: func(err error) error {
			bad := fault.AsFile(err)
			bad.Line += 100 + int64(bad.Row)
			return err
		},
	}
}

func valuesOf(b rows.Batch) []int64 { return column.Values[int64](b.Rows.Children()[0]) }

func bind(t *testing.T, steps ...step.Step) step.Bound {
	t.Helper()
	bound, err := step.Bind(numbers, steps...)
	require.NoError(t, err)
	return bound
}

func transform(f func(arrow.RecordBatch) (arrow.RecordBatch, error)) step.Transform {
	return step.Transform{Name: "mine", Func: f}
}

var unchanged = transform(func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return b, nil })

// evenOnly is a filter that knows where its rows came from.
type evenOnly struct{ row schema.Type }

func (evenOnly) Bind(in schema.Type) (step.Bound, error) { return evenOnly{in}, nil }

func (e evenOnly) Schema() schema.Type { return e.row }

func (evenOnly) KeepsPositions() bool { return true }

func (evenOnly) Apply(in rows.Batch, emit func(rows.Batch) error) error {
	var kept []int
	for row, n := range valuesOf(in) {
		if n%2 == 0 {
			kept = append(kept, row)
		}
	}
	out, err := column.Gather(array.MakeFromData(in.Rows), in.Rows.DataType(), kept)
	if err != nil {
		return err
	}
	return emit(rows.Batch{Rows: out, Locate: func(err error) error {
		bad := fault.AsFile(err)
		bad.Row = kept[bad.Row]
		return in.Locate(err)
	}})
}

func TestAFaultIsTracedBackThroughTheSteps(t *testing.T) {
	source := step.SourceColumn{Name: "file", Path: "a.avro"}
	for name, c := range map[string]struct {
		steps []step.Step
		exact bool
		line  int64
	}{
		"no step":                    {nil, true, 101},
		"a filter and a new column":  {[]step.Step{evenOnly{}, source}, true, 103},
		"a transform":                {[]step.Step{source, unchanged}, false, 100},
		"a transform after a filter": {[]step.Step{evenOnly{}, unchanged}, false, 101},
	} {
		bound := bind(t, c.steps...)
		err := bound.Apply(batchOf(1, 2, 3, 4), func(b rows.Batch) error {
			return b.Locate(fault.Filef(fault.Schema, "the second row does not fit").In("n", 1))
		})
		assert.Equal(t, c.line, fault.AsFile(err).Line, name)
		assert.Equal(t, c.exact, bound.KeepsPositions(), name)
	}
}

func TestNoStepIsGivenAnEmptyBatch(t *testing.T) {
	calls := 0
	counting := transform(func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		calls++
		return b, nil
	})
	err := bind(t, evenOnly{}, counting).Apply(batchOf(1, 3), func(rows.Batch) error { return errors.New("rows were emitted") })
	require.NoError(t, err)
	assert.Equal(t, 1, calls, "only to learn its schema")
}

func TestATransformsRowsAreCopiedOnce(t *testing.T) {
	var kept []int64
	keeping := transform(func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		kept = b.Column(0).(*array.Int64).Int64Values()
		return b, nil
	})
	in := batchOf(1, 2)
	var emitted []int64
	require.NoError(t, bind(t, keeping).Apply(in, func(b rows.Batch) error {
		emitted = valuesOf(b)
		return nil
	}))
	assert.NotSame(t, &valuesOf(in)[0], &kept[0])
	assert.Same(t, &kept[0], &emitted[0])
}

func TestATransformsResultIsReleasedOnceItsRowsAreTaken(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.DefaultAllocator)
	building := transform(func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		builder := array.NewRecordBuilder(allocator, b.Schema())
		defer builder.Release()
		builder.Field(0).(*array.Int64Builder).AppendValues(b.Column(0).(*array.Int64).Int64Values(), nil)
		return builder.NewRecordBatch(), nil
	})
	full := errors.New("the disk is full")
	err := bind(t, building).Apply(batchOf(1, 2), func(b rows.Batch) error {
		assert.Positive(t, allocator.CurrentAlloc())
		assert.Equal(t, []int64{1, 2}, valuesOf(b))
		return full
	})
	assert.Same(t, full, err, "which is no failure of the transform")
	assert.Zero(t, allocator.CurrentAlloc())
}
