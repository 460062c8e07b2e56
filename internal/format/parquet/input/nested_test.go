package input_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var (
	plain  = pqschema.ConvertedTypes.None
	asList = pqschema.ConvertedTypes.List
	asMap  = pqschema.ConvertedTypes.Map
)

func TestTheListsOfOlderWriters(t *testing.T) {
	x := func() pqschema.Node { return number("x", required) }
	numbers := []any{[]any{1, 2}, []any{}, []any{3}}
	structs := []any{[]any{kit.Row{"x": 1}, kit.Row{"x": 2}}, []any{}, []any{kit.Row{"x": 3}}}
	for name, c := range map[string]struct {
		field pqschema.Node
		want  []any
	}{
		"no annotation":   {number("c", repeated), numbers},
		"bare structs":    {group("c", repeated, plain, x()), structs},
		"two levels":      {group("c", required, asList, number("array", repeated)), numbers},
		"Avro's structs":  {group("c", required, asList, group("array", repeated, plain, x())), structs},
		"Thrift's tuples": {group("c", required, asList, group("c_tuple", repeated, plain, x())), structs},
		"Hive's bag":      {group("c", required, asList, group("bag", repeated, plain, x())), numbers},
		"only keys":       {group("c", required, asMap, group("key_value", repeated, plain, x())), numbers},
	} {
		data := crafted{fields: []pqschema.Node{c.field}, columns: []stored{{[]int32{1, 2, 3}, []int16{1, 1, 0, 1}, []int16{0, 1, 0, 0}}}}.bytes(t)
		assert.Equal(t, c.want, mustRead(t, data, format.Config{}).valuesOf(), name)
	}

	lists := group("c", required, asList, group("array", repeated, asList, number("array", repeated)))
	data := crafted{fields: []pqschema.Node{lists}, columns: []stored{{[]int32{1, 2, 3}, []int16{2, 2, 1, 2}, []int16{0, 2, 1, 1}}}}.bytes(t)
	assert.Equal(t, []any{numbers}, mustRead(t, data, format.Config{}).valuesOf())
}

func oldMap(t *testing.T, keys, values stored) []byte {
	pair := group("map", repeated, pqschema.ConvertedTypes.MapKeyValue, leaf("k", optional, types.ByteArray, pqschema.StringLogicalType{}), number("v", required))
	return crafted{fields: []pqschema.Node{group("c", required, pqschema.ConvertedTypes.MapKeyValue, pair)}, columns: []stored{keys, values}}.bytes(t)
}

func TestTheMapsOfOlderWriters(t *testing.T) {
	rep := []int16{0, 1, 0}
	keys := stored{[]string{"a", "b", "c"}, []int16{2, 2, 2}, rep}
	values := stored{[]int32{1, 2, 3}, []int16{1, 1, 1}, rep}
	assert.Equal(t, []any{kit.Row{"a": 1, "b": 2}, kit.Row{"c": 3}}, mustRead(t, oldMap(t, keys, values), format.Config{}).valuesOf())

	nullKey := stored{[]string{"a", "b"}, []int16{2, 2, 1}, rep}
	requireRefusal(t, oldMap(t, nullKey, values), format.Config{}, fault.Corrupt, `row 2: column "c": a map has a null key`)

	values.rep = []int16{0, 0, 1}
	requireRefusal(t, oldMap(t, keys, values), format.Config{}, fault.Corrupt, "contradict each other")
}

func TestAListThatGoesOnAfterItWasEmptyIsRefused(t *testing.T) {
	data := crafted{fields: []pqschema.Node{number("c", repeated)}, columns: []stored{{[]int32{1}, []int16{0, 1}, []int16{0, 1}}}}.bytes(t)
	requireRefusal(t, data, format.Config{}, fault.Corrupt, "contradict each other")
}

func nullable(name string, t arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: t, Nullable: true}
}

var nestedFields = []arrow.Field{
	nullable("id", arrow.PrimitiveTypes.Int64),
	nullable("text", arrow.BinaryTypes.String),
	nullable("flag", arrow.FixedWidthTypes.Boolean),
	nullable("grid", arrow.ListOf(arrow.ListOf(arrow.PrimitiveTypes.Float64))),
	nullable("tags", arrow.MapOf(arrow.BinaryTypes.String, arrow.ListOf(arrow.FixedWidthTypes.Boolean))),
	nullable("order", arrow.StructOf(
		nullable("lines", arrow.ListOf(arrow.StructOf(nullable("sku", arrow.BinaryTypes.String), nullable("count", arrow.PrimitiveTypes.Int32)))),
		arrow.Field{Name: "total", Type: arrow.PrimitiveTypes.Int32},
	)),
}

// draw returns a value as Arrow reads it from JSON.
func draw(random *rand.Rand, field arrow.Field) any {
	if field.Nullable && random.IntN(5) == 0 {
		return nil
	}
	switch t := field.Type.(type) {
	case *arrow.StructType:
		object := map[string]any{}
		for _, inner := range t.Fields() {
			object[inner.Name] = draw(random, inner)
		}
		return object
	case arrow.ListLikeType:
		items := make([]any, random.IntN(4))
		for i := range items {
			items[i] = draw(random, t.ElemField())
		}
		return items
	case *arrow.StringType:
		return fmt.Sprintf("é%0*d", random.IntN(3)*20, random.IntN(2000))
	case *arrow.BooleanType:
		return random.IntN(2) == 0
	}
	return random.IntN(2000) - 1000
}

func nestedJSON(t testing.TB, count int) string {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]any, count)
	for i := range all {
		all[i] = draw(random, arrow.Field{Type: arrow.StructOf(nestedFields...)})
	}
	text, err := json.Marshal(all)
	require.NoError(t, err)
	return string(text)
}

var layouts = map[string][]parquet.WriterProperty{
	"dictionaries":        {},
	"dictionaries to end": {parquet.WithDictionaryPageSizeLimit(60 << 10), parquet.WithCompression(compress.Codecs.Snappy)},
	"small pages":         {noDictionary, parquet.WithDataPageSize(500), parquet.WithBatchSize(37), parquet.WithMaxRowGroupLength(700)},
	"deltas": {
		noDictionary, parquet.WithDataPageVersion(parquet.DataPageV2),
		parquet.WithEncodingFor("id", parquet.Encodings.DeltaBinaryPacked),
		parquet.WithEncodingFor("text", parquet.Encodings.DeltaByteArray),
		parquet.WithEncodingFor("tags.key_value.key", parquet.Encodings.DeltaLengthByteArray),
		parquet.WithEncodingFor("grid.list.element.list.element", parquet.Encodings.ByteStreamSplit),
	},
}

func TestNestedRowsComeBackInEveryLayout(t *testing.T) {
	text := nestedJSON(t, 10_000)
	for name, properties := range layouts {
		data, want := fromJSON(t, nestedFields, text, properties...)
		got := mustRead(t, data, format.Config{})
		require.Len(t, got.rows, len(want), name)
		for i := range want {
			if !reflect.DeepEqual(want[i], got.rows[i]) {
				require.Equal(t, want[i], got.rows[i], "%s, row %d", name, i)
			}
		}
		assert.Empty(t, got.tally.Notices)
	}
}
