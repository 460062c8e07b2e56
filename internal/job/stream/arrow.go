package stream

import (
	"cmp"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

const (
	// A source's Arrow batch is copied in chunks of about arrowChunkSize bytes. The first has firstChunkRows rows, which
	// show how large a row is.
	arrowChunkSize = 4 * rows.ChunkSize
	firstChunkRows = 64
)

// Batch implements [source.Output].
func (o *output) Batch(batch arrow.RecordBatch) error {
	typ, typeErr := o.arrowTypeOf(batch.Schema())
	flushErr := o.flush() // the records before the batch, which would otherwise follow it
	if err := cmp.Or(typeErr, flushErr); err != nil {
		return o.fail(err)
	}
	total := int(batch.NumRows())
	if total == 0 {
		return o.failed
	}
	all := array.RecordToStructArray(batch)
	defer all.Release()
	count := firstChunkRows
	for start := 0; start < total; {
		count = min(count, total-start)
		copied, err := column.Gather(all, typ.copied, column.Range(start, start+count))
		if err != nil {
			return o.fail(fault.Filef(fault.Corrupt, "%v", err))
		}
		size := column.Size(copied)
		if err := o.send(arrowChunk{typ: typ, data: copied, size: int64(size)}); err != nil {
			return err
		}
		start += count
		count = max(arrowChunkSize*count/(size+1), 1)
	}
	return nil
}

// arrowType is one Arrow schema that a source gives, and the way from it to rows.
type arrowType struct {
	given  *arrow.Schema
	copied arrow.DataType // the same in Millrace's own names
	row    schema.Type    // the user's schema, if there is one
	cast   cast.Func      // from copied to row
}

func (o *output) arrowTypeOf(given *arrow.Schema) (*arrowType, error) {
	for _, known := range o.arrowTypes {
		if known.given == given || known.given.Equal(given) {
			return known, nil
		}
	}
	own, err := schema.FromArrow(arrow.Field{Type: arrow.StructOf(given.Fields()...)})
	if err != nil {
		return nil, fault.Settingsf("%v", err)
	}
	row := own
	if o.reading.Schema != "" {
		row, err = record.ParseSchema(o.reading.Schema)
		if err != nil {
			return nil, fault.Settingsf("%v", err)
		}
	}
	if len(o.reading.Columns) > 0 {
		return nil, fault.Settingsf("it gives Arrow batches, which have no topic, offset or key: leave the stream's columns out")
	}
	typ := &arrowType{given: given, copied: own.Arrow(), row: row, cast: cast.New(own, row)}
	o.arrowTypes = append(o.arrowTypes, typ)
	o.writerColumns = append(o.writerColumns, row)
	return typ, nil
}

// arrowChunk is a [rows.Chunk] that has only to be cast. Its rows have no IDs, so a fault names no record.
type arrowChunk struct {
	typ  *arrowType
	data arrow.ArrayData
	size int64
}

func (c arrowChunk) Schema() *schema.Type { return &c.typ.row }

func (c arrowChunk) Size() int64 { return c.size }

func (arrowChunk) Blame(err error) error { return err }

func (c arrowChunk) Decode(_ int, emit func(rows.Batch) error) error {
	data, misfit := c.typ.cast(c.data)
	if misfit != nil {
		return misfit
	}
	return emit(rows.Batch{Rows: data, Locate: rows.Unlocated})
}
