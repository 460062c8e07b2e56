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

// form is one Arrow schema that a source gives.
type form struct {
	given  *arrow.Schema
	own    schema.Type
	stored arrow.DataType
	result schema.Type // the user's, if there is one
	cast   cast.Func
}

func (o *output) formOf(given *arrow.Schema) (*form, error) {
	for _, f := range o.forms {
		if f.given == given || f.given.Equal(given) {
			return f, nil
		}
	}
	own, err := schema.FromArrow(arrow.Field{Type: arrow.StructOf(given.Fields()...)})
	f := &form{given: given, own: own, result: own}
	if err == nil && o.job.Records.Schema != "" {
		f.result, err = record.ParseSchema(o.job.Records.Schema)
	}
	if err != nil {
		return nil, fault.Settingsf("%v", err)
	}
	if len(o.job.Columns) > 0 {
		return nil, fault.Settingsf("it gives Arrow batches, which have no topic, offset or key: leave the stream's columns out")
	}
	f.stored, f.cast = own.Arrow(), cast.New(own, f.result)
	o.forms = append(o.forms, f)
	return f, nil
}

// Batch implements [source.Output].
func (o *output) Batch(batch arrow.RecordBatch) error {
	f, err := o.formOf(batch.Schema())
	if err = cmp.Or(err, o.flush()); err != nil || batch.NumRows() == 0 {
		return o.fail(err)
	}
	all, total := array.RecordToStructArray(batch), int(batch.NumRows())
	defer all.Release()
	for start, step := 0, 64; start < total; {
		some := make([]int, min(step, total-start))
		for i := range some {
			some[i] = start + i
		}
		copied, err := column.Gather(all, f.stored, some)
		if err != nil {
			return o.fail(fault.Filef(fault.Corrupt, "%v", err))
		}
		size := column.Size(copied)
		if err := o.send(arrowChunk{f, copied, int64(size)}); err != nil {
			return err
		}
		start, step = start+len(some), max(4*rows.ChunkSize*len(some)/(size+1), 1)
	}
	return nil
}

type arrowChunk struct {
	*form
	data arrow.ArrayData
	size int64
}

func (c arrowChunk) Schema() *schema.Type { return &c.result }

func (c arrowChunk) Size() int64 { return c.size }

func (c arrowChunk) Decode(_ int, emit func(rows.Batch) error) error {
	data, misfit := c.cast(c.data)
	if misfit != nil {
		return misfit
	}
	return emit(rows.Batch{Rows: data, Locate: func(err error) error { return err }})
}

func (arrowChunk) Blame(err error) error { return err }
