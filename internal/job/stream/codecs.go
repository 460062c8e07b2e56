package stream

import (
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/format/record"
)

// avroCodec returns the codec for records that a writer's schema came with.
func (o *output) avroCodec(writerSchema string) (*record.Codec, error) {
	program, err := avro.Compile([]byte(writerSchema), o.reading.Limits)
	if err != nil {
		return nil, err
	}
	o.writerColumns = append(o.writerColumns, program.Schema())
	return o.reading.NewWriterCodec(program.Schema(), func() record.Decoder { return program.Decoder() })
}

// nullsCodec returns the codec for records that have no value and name no schema. Their rows have the table's columns, so
// that they can be partitioned.
func nullsCodec(reading *record.Reading) (*record.Codec, error) {
	row := schema.Of(schema.Struct)
	if reading.Table != nil {
		row = *reading.Table
	}
	addedByCodec := func(field schema.Type) bool {
		return strings.EqualFold(field.Name, format.CorruptColumn) ||
			slices.ContainsFunc(reading.Columns, func(c format.Column) bool { return strings.EqualFold(c.Name, field.Name) })
	}
	row.Fields = slices.DeleteFunc(slices.Clone(row.Fields), addedByCodec)
	return reading.NewCodec(row, func() record.Decoder { return json.NewDecoder(json.Rules{Schema: row, Limits: reading.Limits}) })
}
