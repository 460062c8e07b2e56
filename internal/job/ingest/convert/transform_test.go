package convert_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/step"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func transforming(apply ...func(arrow.RecordBatch) (arrow.RecordBatch, error)) *job {
	j := &job{}
	for _, f := range apply {
		j.Steps = append(j.Steps, step.Transform{Name: "mine", Func: f})
	}
	return j
}

func TestASliceOfAnyColumnsComesThroughATransform(t *testing.T) {
	allButFirst := func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return b.NewSlice(min(b.NumRows(), 1), b.NumRows()), nil
	}
	for seed := range uint64(100) {
		shape, encoded := kit.RandomRecord(seed), make([]kit.Raw, 40)
		for i := range encoded {
			encoded[i] = shape.Draw()
		}
		data := kit.File(shape.Schema, encoded...)
		want, _ := (&job{}).rows(t, data)
		got, _ := transforming(allButFirst, allButFirst).rows(t, data)
		require.Equal(t, want[2:], got, "seed %d", seed)
	}
}

// giving returns a transform that replaces any rows by one column of JSON.
func giving(t *testing.T, typ arrow.DataType, values string) func(arrow.RecordBatch) (arrow.RecordBatch, error) {
	return func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(map[bool]string{true: "[]", false: values}[b.NumRows() == 0]))
		assert.NoError(t, err)
		return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "new", Type: typ}}, nil), []arrow.Array{a}, int64(a.Len())), nil
	}
}

var oneRow = kit.File(kit.Record("R", "seq:long"), kit.Encode(1))

func TestATransformMayGiveNewColumnsAndMoreRowsOrNone(t *testing.T) {
	typ := arrow.ListOfField(arrow.Field{Name: "other", Type: arrow.StructOf(
		arrow.Field{Name: "at", Type: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "+00:00"}},
		arrow.Field{Name: "on", Type: arrow.FixedWidthTypes.Boolean},
	)})
	got, _ := transforming(giving(t, typ, `[[{"at": "1970-01-01T00:00:01Z", "on": true}, null], null, []]`)).rows(t, oneRow)
	assert.Equal(t, []kit.Row{{"new": []any{kit.Row{"at": 1_000_000, "on": true}, nil}}, {"new": nil}, {"new": []any{}}}, got)

	files, err := transforming(func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
		return map[bool]arrow.RecordBatch{true: b}[b.NumRows() == 0], nil
	}).stage(t.Context(), t, oneRow)
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestWhatATransformDoesWrongIsTheFilesFailure(t *testing.T) {
	type apply = func(arrow.RecordBatch) (arrow.RecordBatch, error)
	later := func(f apply) apply {
		return func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			if b.NumRows() == 0 {
				return b, nil
			}
			return f(b)
		}
	}
	for want, f := range map[string]apply{
		"must return one":       func(arrow.RecordBatch) (arrow.RecordBatch, error) { return nil, nil },
		"index out of range":    func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return nil, fmt.Errorf("%v", b.Column(1)) },
		"no such key":           later(func(arrow.RecordBatch) (arrow.RecordBatch, error) { return nil, errors.New("no such key") }),
		`gave the column "new"`: later(giving(t, arrow.PrimitiveTypes.Int64, "[1]")),
		"uint64":                giving(t, arrow.PrimitiveTypes.Uint64, "[1]"),
		"is not UTF-8": func(b arrow.RecordBatch) (arrow.RecordBatch, error) {
			text := array.NewStringBuilder(memory.DefaultAllocator)
			text.AppendValues(slices.Repeat([]string{"\xff"}, int(b.NumRows())), nil)
			return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "s", Type: text.Type()}}, nil), []arrow.Array{text.NewArray()}, b.NumRows()), nil
		},
	} {
		_, err := transforming(f).stage(t.Context(), t, oneRow)
		require.ErrorContains(t, err, want)
		assert.Equal(t, fault.Hook, fault.AsFile(err).Kind)
	}
}
