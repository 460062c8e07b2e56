// Transform is the millrace command with a transform that drops negative readings and adds a column.
//
//	go run ./examples/transform ingest ./landing ./readings --transform tidy --partition-by kind
package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/millrace-io/millrace/cli"
	"github.com/millrace-io/millrace/pipeline"
)

func main() {
	pipeline.RegisterTransform("tidy", tidy)
	os.Exit(cli.Main(os.Args[1:]))
}

func column[T arrow.Array](batch arrow.RecordBatch, name string) (c T, ok bool) {
	for _, i := range batch.Schema().FieldIndices(name) {
		c, ok = batch.Column(i).(T)
	}
	return c, ok
}

func tidy(ctx context.Context, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	values, hasValues := column[*array.Float64](batch, "value")
	names, hasNames := column[*array.String](batch, "sensor_name")
	if !hasValues || !hasNames {
		return nil, errors.New("the file needs the columns value and sensor_name")
	}
	keep, kinds := array.NewBooleanBuilder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	for i := range values.Len() {
		kind, _, _ := strings.Cut(names.Value(i), "_")
		kinds.Append(kind)
		keep.Append(values.IsValid(i) && values.Value(i) >= 0)
	}
	schema := arrow.NewSchema(append(batch.Schema().Fields(), arrow.Field{Name: "kind", Type: arrow.BinaryTypes.String}), nil)
	wider := array.NewRecordBatch(schema, append(batch.Columns(), kinds.NewArray()), batch.NumRows())
	if batch.NumRows() == 0 {
		return wider, nil
	}
	return compute.FilterRecordBatch(ctx, wider, keep.NewArray(), compute.DefaultFilterOptions())
}
