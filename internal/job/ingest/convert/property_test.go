package convert_test

import (
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"

	kit "github.com/millrace-io/millrace/internal/testkit"
)

// TestRandomSchemasAgreeWithHamba decodes the same bytes with hamba/avro, and compares that with the Parquet file as
// Arrow's reader sees it.
func TestRandomSchemasAgreeWithHamba(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			shape := kit.RandomRecord(seed)
			parsed, err := avro.ParseWithCache(shape.Schema, "", &avro.SchemaCache{})
			require.NoError(t, err)
			encoded := make([]kit.Raw, []int{1, 9, 70, 300, 1200}[seed%5])
			for i := range encoded {
				encoded[i] = shape.Draw()
			}
			got, _ := (&job{memory: []int64{256 << 10, 64 << 20}[seed%2]}).rows(t, kit.File(shape.Schema, encoded...))
			require.Len(t, got, len(encoded))
			for i, raw := range encoded {
				reader := avro.NewReader(nil, 0).Reset(raw)
				want := expected(parsed, reader)
				require.NoError(t, reader.Error)
				require.Equal(t, want, got[i], "row %d of %s", i, shape.Schema)
			}
		})
	}
}

// expected reads one value with hamba's reader and spells it as docs/avro.md says that it is stored.
func expected(s avro.Schema, r *avro.Reader) any {
	switch s := s.(type) {
	case *avro.RecordSchema:
		row := kit.Row{}
		for _, f := range s.Fields() {
			row[f.Name()] = expected(f.Type(), r)
			if f.Type().String() == `"null"` || f.Type().String() == `["null"]` {
				delete(row, f.Name())
			}
		}
		if len(row) == 0 {
			row["_empty"] = nil
		}
		return row
	case *avro.ArraySchema:
		list := []any{}
		r.ReadArrayCB(func(*avro.Reader) bool { list = append(list, expected(s.Items(), r)); return true })
		return list
	case *avro.MapSchema:
		row := kit.Row{}
		r.ReadMapCB(func(_ *avro.Reader, key string) bool { row[key] = expected(s.Values(), r); return true })
		return row
	case *avro.UnionSchema:
		branch := s.Types()[r.ReadLong()]
		return inUnion(s, branch, expected(branch, r))
	case *avro.NullSchema:
		return nil
	default:
		return plain(s, r.ReadNext(s))
	}
}

func inUnion(union *avro.UnionSchema, branch avro.Schema, value any) any {
	var names []string
	row := kit.Row{}
	for _, member := range union.Types() {
		if member.Type() != avro.Null {
			row[fmt.Sprint("member", len(names))] = map[bool]any{true: value}[member == branch]
			names = append(names, member.String())
		}
	}
	slices.Sort(names)
	if widens := fmt.Sprint(names); branch.Type() == avro.Null || len(names) == 1 || widens == `["int" "long"]` || widens == `["double" "float"]` {
		return value
	}
	return row
}

func plain(s avro.Schema, value any) any {
	var logical avro.LogicalSchema
	if l, ok := s.(avro.LogicalTypeSchema); ok {
		logical = l.Logical()
	}
	switch v := value.(type) {
	case int64:
		return int(v)
	case float32:
		return kit.Float(float64(v))
	case float64:
		return kit.Float(v)
	case *big.Rat:
		return v.FloatString(logical.(*avro.DecimalLogicalSchema).Scale())
	case time.Duration:
		return int(map[avro.LogicalType]int64{avro.TimeMillis: v.Milliseconds(), avro.TimeMicros: v.Microseconds()}[logical.Type()])
	case time.Time:
		return int(map[avro.LogicalType]int64{
			avro.Date: v.Unix() / 86400, avro.TimestampMillis: v.UnixMilli(), avro.TimestampMicros: v.UnixMicro(),
		}[logical.Type()])
	case [3]byte:
		return v[:]
	}
	return value
}
