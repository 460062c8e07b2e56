package cast_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/cast"
	. "github.com/millrace-io/millrace/internal/data/schema"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func arrayOf(t *testing.T, typ Type, values string) arrow.ArrayData {
	t.Helper()
	a, _, err := array.FromJSON(memory.DefaultAllocator, typ.Arrow(), strings.NewReader(values))
	require.NoError(t, err)
	return a.Data()
}

func TestValues(t *testing.T) {
	decimal := func(p, s int) Type { return Type{Kind: Decimal, Precision: p, Scale: s} }
	millis, micros := Type{Kind: Timestamp, Unit: Millis}, Type{Kind: Timestamp, Unit: Micros}
	const lost = "lost"
	for _, c := range []struct {
		from, to Type
		value    string
		want     any
	}{
		{Of(Int), Of(Long), "-5", -5},
		{Of(Long), Of(Int), "2147483647", 2147483647},
		{Of(Long), Of(Int), "2147483648", lost},
		{Of(Int), Type{Kind: Int, Storage: Narrow, Size: 1}, "-128", -128},
		{Of(Int), Type{Kind: Int, Storage: Narrow, Size: 1}, "128", lost},
		{Of(Int), Type{Kind: Int, Storage: Unsigned, Size: 4}, "-1", lost},
		{Of(Long), Of(Double), "9007199254740992", 9007199254740992.0},
		{Of(Long), Of(Double), "9007199254740993", lost},
		{Of(Long), Of(Double), "9223372036854775807", lost},
		{Of(Int), Of(Float), "16777217", lost},
		{Of(Float), Of(Double), "1.5", 1.5},
		{Of(Double), Of(Float), "1.5", 1.5},
		{Of(Double), Of(Float), `"NaN"`, "NaN"},
		{Of(Double), Of(Float), "0.1", lost},
		{Of(Double), Of(Long), "3", 3},
		{Of(Double), Of(Long), "2.6", lost},
		{Of(Double), Of(Long), "9223372036854775808", lost},
		{Of(Double), Of(Int), `"NaN"`, lost},
		{Of(Long), decimal(5, 2), "999", "999.00"},
		{Of(Long), decimal(5, 2), "1000", lost},
		{decimal(5, 2), decimal(38, 30), `"-1.25"`, "-1.25" + strings.Repeat("0", 28)},
		{decimal(5, 2), decimal(4, 1), `"-1.20"`, "-1.2"},
		{decimal(5, 2), decimal(4, 1), `"1.25"`, lost},
		{decimal(5, 2), decimal(3, 2), `"10.00"`, lost},
		{decimal(5, 2), Of(Int), `"-4.00"`, -4},
		{decimal(38, 0), Of(Long), `"9223372036854775808"`, lost},
		{millis, micros, "-2", -2000},
		{millis, micros, "9223372036854775807", lost},
		{micros, millis, "-2000", -2},
		{micros, millis, "2001", lost},
		{Type{Kind: Time, Unit: Micros}, Type{Kind: Time, Unit: Millis}, "3000", 3},
		{millis, Evolve(Of(Long), millis, false), "7", 7},
		{micros, Evolve(Of(Long), millis, false), "7", lost},
		{Of(Long), Evolve(Of(Long), millis, false), "7", 7},
		{Of(Long), millis, "7", lost},
		{millis, Type{Kind: Timestamp, Unit: Millis, Local: true}, "7", lost},
		{Of(Date), millis, "7", lost},
		{Of(String), Of(Bytes), `"a"`, []byte("a")},
		{Of(Bytes), Of(String), `"YQ=="`, "a"},
		{Of(Bytes), Of(String), `"/w=="`, lost},
		{Of(Bytes), Type{Kind: Bytes, Storage: Fixed, Size: 2}, `"YQ=="`, lost},
		{Of(String), Of(Long), `"1"`, lost},
		{Of(Long), Of(String), "1", lost},
		{Of(Long), Of(Null), "1", lost},
		{Of(String), Of(List, Of(Long)), "null", nil},
		{Of(Null), Of(Map, Of(String), Of(Boolean)), "null", nil},
	} {
		t.Run(c.from.String()+" "+c.value+" to "+c.to.String(), func(t *testing.T) {
			from, to := Of(Struct, c.from.Named("x")), Of(Struct, c.to.Named("x"))
			got, err := cast.New(from, to)(arrayOf(t, from, `[{"x": null}, {"x": `+c.value+`}]`))
			if c.want == lost {
				require.NotNil(t, err)
				assert.Contains(t, err.Cause, `column "x" is `+c.from.String()+" in the file but "+c.to.String()+" in the table")
				assert.Equal(t, 1, err.Row)
				return
			}
			require.Nil(t, err)
			assert.Equal(t, []any{kit.Row{"x": nil}, kit.Row{"x": c.want}}, kit.Values(got))
		})
	}
}

func TestNestedFieldsAreMatchedByName(t *testing.T) {
	row := func(fields ...Type) Type { return Of(Struct, Of(List, Of(Struct, fields...)).Named("items")) }
	from := row(Of(Long).Named("b"), Of(String).Named("A"))
	convert := cast.New(from, row(Of(String).Named("a"), Of(Int).Named("b"), Of(List, Of(Int)).Named("dropped")))

	got, err := convert(arrayOf(t, from, `[{"items": null}, {"items": [{"b": 1, "A": "x"}, null]}]`))
	require.Nil(t, err)
	text, _ := json.Marshal(kit.Values(got))
	assert.JSONEq(t, `[{"items": null}, {"items": [{"a": "x", "b": 1, "dropped": null}, null]}]`, string(text))

	_, err = convert(arrayOf(t, from, `[{"items": [{"b": 1}, {"b": 2}]}, {"items": []}, {"items": [{"b": 3000000000}]}]`))
	require.NotNil(t, err)
	assert.Equal(t, "items[].b", err.Column)
	assert.Equal(t, 2, err.Row)
	assert.Contains(t, err.Cause, "cannot hold 3000000000; --widen")
}
