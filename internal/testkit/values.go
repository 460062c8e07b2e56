package testkit

import (
	"bytes"
	"context"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
)

// Row is a struct's or a map's values by name.
type Row = map[string]any

// Float makes a float comparable.
func Float(v float64) any {
	if math.IsNaN(v) {
		return "NaN"
	}
	return v
}

// Values returns an array's values, as [Value] spells them.
func Values(data arrow.ArrayData) []any {
	a := array.MakeFromData(data)
	values := make([]any, a.Len())
	for i := range values {
		values[i] = Value(a, i)
	}
	return values
}

// Value returns one value: every integer and time as an int, a decimal as its text, a struct or a map as a [Row].
func Value(a arrow.Array, i int) any {
	if a.DataType().ID() == arrow.NULL || a.IsNull(i) {
		return nil
	}
	switch a := a.(type) {
	case *array.Struct:
		row := Row{}
		for k, f := range a.DataType().(*arrow.StructType).Fields() {
			row[f.Name] = Value(a.Field(k), i)
		}
		return row
	case *array.Map:
		row := Row{}
		for k, end := a.ValueOffsets(i); k < end; k++ {
			row[Value(a.Keys(), int(k)).(string)] = Value(a.Items(), int(k))
		}
		return row
	case *array.List:
		list := []any{}
		for k, end := a.ValueOffsets(i); k < end; k++ {
			list = append(list, Value(a.ListValues(), int(k)))
		}
		return list
	default:
		return scalar(a, i)
	}
}

func scalar(a arrow.Array, i int) any {
	switch a := a.(type) {
	case *array.Boolean:
		return a.Value(i)
	case *array.String:
		return strings.Clone(a.Value(i))
	case *array.Binary:
		return append([]byte{}, a.Value(i)...)
	case *array.FixedSizeBinary:
		return bytes.Clone(a.Value(i))
	case *array.Float32:
		return Float(float64(a.Value(i)))
	case *array.Float64:
		return Float(a.Value(i))
	case *array.Decimal128:
		scale := int64(a.DataType().(*arrow.Decimal128Type).Scale)
		return new(big.Rat).SetFrac(a.Value(i).BigInt(), new(big.Int).Exp(big.NewInt(10), big.NewInt(scale), nil)).FloatString(int(scale))
	}
	raw, at := a.Data().Buffers()[1].Bytes(), a.Data().Offset()+i
	switch a.DataType().(arrow.FixedWidthDataType).BitWidth() {
	case 16:
		return int(arrow.GetData[int16](raw)[at])
	case 32:
		return int(arrow.GetData[int32](raw)[at])
	default:
		return int(arrow.GetData[int64](raw)[at])
	}
}

// ReadParquet returns the rows of a Parquet file.
func ReadParquet(t testing.TB, path string) []Row {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	table, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	require.NoError(t, err, path)
	defer table.Release()
	rows := make([]Row, table.NumRows())
	for i := range rows {
		rows[i] = Row{}
	}
	for c := range int(table.NumCols()) {
		row := 0
		for _, chunk := range table.Column(c).Data().Chunks() {
			for i := range chunk.Len() {
				rows[row][table.Column(c).Name()] = Value(chunk, i)
				row++
			}
		}
	}
	return rows
}

// DataFiles lists what a reader that goes by the ending alone would take for a table's files.
func DataFiles(t testing.TB, table string) []string {
	t.Helper()
	var files []string
	for _, name := range Tree(t, table) {
		if strings.HasSuffix(name, ".parquet") {
			files = append(files, name)
		}
	}
	return files
}

// ReadTable returns the rows of all a table's files, in the order of their paths.
func ReadTable(t testing.TB, table string) []Row {
	t.Helper()
	var rows []Row
	for _, name := range DataFiles(t, table) {
		rows = append(rows, ReadParquet(t, filepath.Join(table, name))...)
	}
	return rows
}
