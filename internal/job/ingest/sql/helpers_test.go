package sql

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

var berlin, _ = time.LoadLocation("Europe/Berlin")

// table is some rows with their type.
type table struct {
	row  schema.Type
	data arrow.ArrayData
}

// apply runs a query, and returns copies of the batches that it gives.
func (in table) apply(selectText, whereText string, env Env) (schema.Type, []arrow.ArrayData, error) {
	query, err := Parse(selectText, whereText)
	if err != nil {
		return schema.Type{}, nil, err
	}
	bound, err := query.Step(env).Bind(in.row)
	if err != nil {
		return schema.Type{}, nil, err
	}
	var batches []arrow.ArrayData
	err = bound.Apply(rows.Batch{Rows: in.data, Locate: rows.Unlocated}, func(out rows.Batch) error {
		batches = append(batches, column.Clone(out.Rows))
		return nil
	})
	return bound.Schema(), batches, err
}

// tableOf makes rows of an expression that gives an array of structs.
func tableOf(t testing.TB, structs string) table {
	one := table{row: schema.Of(schema.Struct), data: column.New(arrow.StructOf(), 1, 0, nil, nil)}
	row, batches, err := one.apply("inline("+structs+")", "", Env{Zone: berlin})
	require.NoError(t, err)
	return table{row: row, data: batches[0]}
}

// spellRows spells each row of some batches.
func spellRows(row schema.Type, batches []arrow.ArrayData) []string {
	var all []string
	for _, batch := range batches {
		for i := range batch.Len() {
			all = append(all, spell(array.MakeFromData(batch), row, i))
		}
	}
	return all
}

// spell writes a value as testdata/Oracle.java does, with Arrow's own accessors.
func spell(a arrow.Array, t schema.Type, i int) string {
	if t.Kind == schema.Null || a.IsNull(i) {
		return "null"
	}
	var parts []string
	switch a := a.(type) {
	case *array.Struct:
		for k, field := range t.Fields {
			parts = append(parts, spell(a.Field(k), field, i))
		}
	case *array.Map:
		for item, end := a.ValueOffsets(i); item < end; item++ {
			parts = append(parts, spell(a.Keys(), t.Fields[0], int(item))+":"+spell(a.Items(), t.Fields[1], int(item)))
		}
	case *array.List:
		for item, end := a.ValueOffsets(i); item < end; item++ {
			parts = append(parts, spell(a.ListValues(), t.Fields[0], int(item)))
		}
	default:
		return spellPlain(a, t, i)
	}
	return "[" + strings.Join(parts, ",") + "]"
}

func spellPlain(a arrow.Array, t schema.Type, i int) string {
	switch a := a.(type) {
	case *array.Float32:
		return spellFloat(float64(a.Value(i)))
	case *array.Float64:
		return spellFloat(a.Value(i))
	case *array.Decimal128:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil)
		return new(big.Rat).SetFrac(a.Value(i).BigInt(), unit).FloatString(t.Scale)
	case *array.String:
		return spellBytes(a.Value(i))
	case *array.Binary:
		return spellBytes(a.ValueString(i))
	case *array.Date32:
		return fmt.Sprint(int32(a.Value(i)))
	case *array.Timestamp:
		return fmt.Sprint(int64(a.Value(i)))
	}
	return a.ValueStr(i)
}

func spellFloat(value float64) string {
	if math.IsNaN(value) {
		return "x7ff8000000000000"
	}
	return fmt.Sprintf("x%x", math.Float64bits(value))
}

func spellBytes(data string) string {
	out := []byte{'\''}
	for _, b := range []byte(data) {
		if b < ' ' || b > '~' || b == '%' {
			out = fmt.Appendf(out, "%%%02x", b)
		} else {
			out = append(out, b)
		}
	}
	return string(out) + "'"
}
