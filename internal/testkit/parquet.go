package testkit

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
)

// Parquet describes a file as another tool would write it, with the columns seq, name and tags.
type Parquet struct {
	First, Rows int // the values of seq
	Keys        map[string]string
	Properties  []parquet.WriterProperty // after snappy
}

// Bytes writes the file.
func (p Parquet) Bytes(t testing.TB) []byte {
	t.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "seq", Type: arrow.PrimitiveTypes.Int64},
		{Name: "name", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "tags", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
	}, new(arrow.MetadataFrom(p.Keys)))
	b := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	for seq := p.First; seq < p.First+p.Rows; seq++ {
		b.Field(0).(*array.Int64Builder).Append(int64(seq))
		b.Field(1).(*array.StringBuilder).AppendValues([]string{fmt.Sprint("name-", seq*7919%1000)}, []bool{seq%11 != 0})
		tags := b.Field(2).(*array.ListBuilder)
		tags.Append(seq%7 != 0)
		for k := range min(seq%7, 3) {
			tags.ValueBuilder().(*array.Int32Builder).Append(int32(seq + k))
		}
	}
	var out bytes.Buffer
	properties := append([]parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Snappy)}, p.Properties...)
	w, err := pqarrow.NewFileWriter(schema, &out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	require.NoError(t, err)
	require.NoError(t, w.Write(b.NewRecordBatch()))
	require.NoError(t, w.Close())
	return out.Bytes()
}
