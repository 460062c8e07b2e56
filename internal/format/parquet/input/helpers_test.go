package input_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/parquet/input"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var (
	types    = parquet.Types
	required = parquet.Repetitions.Required
	optional = parquet.Repetitions.Optional
	repeated = parquet.Repetitions.Repeated
)

func leaf(name string, r parquet.Repetition, physical parquet.Type, logical pqschema.LogicalType) pqschema.Node {
	return pqschema.Must(pqschema.NewPrimitiveNodeLogical(name, r, logical, physical, -1, -1))
}

func fixed(length int, logical pqschema.LogicalType) pqschema.Node {
	return pqschema.Must(pqschema.NewPrimitiveNodeLogical("c", required, logical, types.FixedLenByteArray, length, -1))
}

func number(name string, r parquet.Repetition) pqschema.Node { return leaf(name, r, types.Int32, nil) }

func group(name string, r parquet.Repetition, as pqschema.ConvertedType, fields ...pqschema.Node) *pqschema.GroupNode {
	return pqschema.MustGroup(pqschema.NewGroupNodeConverted(name, r, fields, as, -1))
}

// stored is a column as a file has it.
type stored struct {
	values   any
	def, rep []int16
}

// crafted is a file of one row group, which the Parquet library writes from levels.
type crafted struct {
	fields  []pqschema.Node
	columns []stored
	keys    map[string]string
}

func single(field pqschema.Node, values any) crafted {
	return crafted{fields: []pqschema.Node{field}, columns: []stored{{values: values}}}
}

func (c crafted) bytes(t testing.TB, properties ...parquet.WriterProperty) []byte {
	var out bytes.Buffer
	root := group("schema", required, pqschema.ConvertedTypes.None, c.fields...)
	w := file.NewParquetWriter(&out, root, file.WithWriterProps(parquet.NewWriterProperties(properties...)))
	if len(c.columns) > 0 {
		rowGroup, err := w.AppendRowGroupChecked()
		require.NoError(t, err)
		for _, values := range c.columns {
			next, err := rowGroup.NextColumn()
			require.NoError(t, err)
			require.NoError(t, values.write(next))
		}
	}
	for key, value := range c.keys {
		require.NoError(t, w.AppendKeyValueMetadata(key, value))
	}
	require.NoError(t, w.Close())
	return out.Bytes()
}

func (s stored) write(to file.ColumnChunkWriter) (err error) {
	switch w := to.(type) {
	case *file.Int32ColumnChunkWriter:
		_, err = w.WriteBatch(s.values.([]int32), s.def, s.rep)
	case *file.Int64ColumnChunkWriter:
		_, err = w.WriteBatch(s.values.([]int64), s.def, s.rep)
	case *file.Int96ColumnChunkWriter:
		_, err = w.WriteBatch(s.values.([]parquet.Int96), s.def, s.rep)
	case *file.ByteArrayColumnChunkWriter:
		_, err = w.WriteBatch(arrays[parquet.ByteArray](s.values), s.def, s.rep)
	case *file.FixedLenByteArrayColumnChunkWriter:
		_, err = w.WriteBatch(arrays[parquet.FixedLenByteArray](s.values), s.def, s.rep)
	}
	return err
}

func arrays[T ~[]byte](texts any) (all []T) {
	for _, text := range texts.([]string) {
		all = append(all, T(text))
	}
	return all
}

// fromJSON has Arrow make rows, and write them.
func fromJSON(t testing.TB, fields []arrow.Field, text string, properties ...parquet.WriterProperty) (data []byte, want []any) {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(text))
	require.NoError(t, err)
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(batch.Schema(), &out, parquet.NewWriterProperties(properties...), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	require.NoError(t, err)
	require.NoError(t, w.Write(batch))
	require.NoError(t, w.Close())
	return out.Bytes(), kit.Values(array.RecordToStructArray(batch).Data())
}

func eachChunk(f format.File, decode func(rows.Chunk) error) error {
	for {
		chunk, err := f.Chunk()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := decode(chunk); err != nil {
			return err
		}
	}
}

// requireForm checks what package column promises of arrays.
func requireForm(t testing.TB, d arrow.ArrayData) {
	valid := column.ValidityOf(d)
	length := d.Len()
	isStruct := d.DataType().ID() == arrow.STRUCT
	if len(d.Children()) > 0 && !isStruct {
		length = int(column.Offsets(d)[d.Len()])
	}
	for _, child := range column.Children(d) {
		require.Equal(t, length, child.Len())
		own := column.ValidityOf(child)
		for i := 0; isStruct && i < length; i++ {
			if !valid.Has(i) && own.Has(i) {
				t.Fatalf("field %s has a value under the null %d", child.DataType(), i)
			}
		}
		requireForm(t, child)
	}
}

type result struct {
	schema string
	rows   []any
	tally  format.Tally
}

func readAll(t testing.TB, data []byte, config format.Config) (got result, _ error) {
	f, err := input.Format{}.Open(bytes.NewReader(data), int64(len(data)), config)
	if err != nil {
		return got, err
	}
	err = eachChunk(f, func(c rows.Chunk) error {
		return c.Decode(100<<10, func(b rows.Batch) error {
			requireForm(t, b.Rows)
			got.rows = append(got.rows, kit.Values(b.Rows)...)
			return nil
		})
	})
	got.schema = f.Schema().String()
	got.tally = f.Tally()
	return got, err
}

func mustRead(t testing.TB, data []byte, config format.Config) result {
	got, err := readAll(t, data, config)
	require.NoError(t, err)
	return got
}

// valuesOf returns those of the column c.
func (r result) valuesOf() (values []any) {
	for _, row := range r.rows {
		values = append(values, row.(kit.Row)["c"])
	}
	return values
}

func requireRefusal(t *testing.T, data []byte, config format.Config, kind fault.Kind, cause string) {
	t.Helper()
	_, err := readAll(t, data, config)
	require.ErrorContains(t, err, cause)
	require.NotNil(t, fault.AsFile(err))
	require.Equal(t, kind, fault.AsFile(err).Kind)
}

func withTypes(text string) format.Config { return format.Config{Options: format.Options{Types: text}} }
