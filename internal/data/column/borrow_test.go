package column_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/column"
)

var (
	long    = arrow.PrimitiveTypes.Int64
	text    = arrow.BinaryTypes.String
	boolean = arrow.FixedWidthTypes.Boolean
	money   = &arrow.Decimal128Type{Precision: 3, Scale: 1}
	point   = arrow.StructOf(arrow.Field{Name: "x", Type: long, Nullable: true})

	secondIsNull = []byte{0b01}
)

func parse(t *testing.T, typ arrow.DataType, values string) arrow.Array {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(values))
	require.NoError(t, err)
	return a
}

func offsets(values ...int32) []byte { return column.Bytes(values) }

func longs(values ...int64) arrow.ArrayData {
	return column.New(long, len(values), 0, nil, nil, column.Bytes(values))
}

// borrow checks that an array is borrowed with the values that it would be gathered with, and reports whether that took no copy.
func borrow(t *testing.T, a arrow.Array) (shared bool) {
	t.Helper()
	want, err := column.Gather(a, a.DataType(), column.Range(0, a.Len()))
	require.NoError(t, err)
	got, err := column.Borrow(a, a.DataType(), a.Len())
	require.NoError(t, err)
	assert.True(t, array.Equal(array.MakeFromData(want), array.MakeFromData(got)))
	assert.Equal(t, want.NullN(), got.NullN())
	original := a.Data()
	for len(got.Children()) > 0 {
		got = got.Children()[0]
		original = original.Children()[0]
	}
	return &column.Buffer(got, 1)[0] == &column.Buffer(original, 1)[0]
}

func TestWhatArrowBuildsIsBorrowedWithNoCopy(t *testing.T) {
	for values, typ := range map[string]arrow.DataType{
		`[1, null, 3]`:                       long,
		`["é", null, ""]`:                    text,
		`[true, null, false]`:                boolean,
		`["99.9", null]`:                     money,
		`[{"x": 1}, null, {"x": null}]`:      point,
		`[[1, null], null, []]`:              arrow.ListOf(long),
		`[[{"key": "a", "value": 1}], null]`: arrow.MapOf(text, long),
	} {
		a := parse(t, typ, values)
		assert.True(t, borrow(t, a), values)
		if a.Len() > 2 && typ.ID() != arrow.LIST {
			assert.False(t, borrow(t, array.NewSlice(a, 1, int64(a.Len()))), "a slice of %s", values)
		}
	}
}

func TestWhatLaterCodeWouldMisreadIsCopied(t *testing.T) {
	for name, data := range map[string]arrow.ArrayData{
		"a number under a null":     column.New(long, 2, 1, nil, secondIsNull, column.Bytes([]int64{1, 2})),
		"a bit under a null":        column.New(boolean, 2, 1, nil, secondIsNull, []byte{0b11}),
		"a bit after the last row":  column.New(boolean, 2, 0, nil, nil, []byte{0b101}),
		"text under a null":         column.New(text, 2, 1, nil, secondIsNull, offsets(0, 1, 2), []byte("ab")),
		"text before the first row": column.New(text, 1, 0, nil, nil, offsets(1, 2), []byte("ab")),
		"a field under a null":      column.New(point, 2, 1, []arrow.ArrayData{longs(1, 0)}, secondIsNull),
		"items under a null":        column.New(arrow.ListOf(long), 2, 1, []arrow.ArrayData{longs(1, 2)}, secondIsNull, offsets(0, 1, 2)),
		"items after the last row":  column.New(arrow.ListOf(long), 1, 0, []arrow.ArrayData{longs(1, 2)}, nil, offsets(0, 1)),
	} {
		assert.False(t, borrow(t, array.MakeFromData(data)), name)
	}
}

func TestBorrowRefusesWhatReadersOfParquetWould(t *testing.T) {
	for _, c := range []struct {
		data arrow.ArrayData
		want string
	}{
		{column.New(text, 1, 0, nil, nil, offsets(0, 1), []byte("\xff")), "not UTF-8"},
		{column.New(text, 2, 0, nil, nil, offsets(0, 1, 2), []byte("é")), "not UTF-8"},
		{column.New(money, 1, 0, nil, nil, column.Bytes([]decimal128.Num{decimal128.FromI64(1000)})), "more digits"},
	} {
		_, err := column.Borrow(array.MakeFromData(c.data), c.data.DataType(), c.data.Len())
		assert.ErrorContains(t, err, c.want)
	}
}
