package stream

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/cast"
	"github.com/millrace-io/millrace/internal/column"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/record"
	"github.com/millrace-io/millrace/internal/rows"
	"github.com/millrace-io/millrace/internal/schema"
	"github.com/millrace-io/millrace/source"
)

// noValue is the schema of a record that is bad or a tombstone, and does not say which it has.
const noValue = `{"type": "record", "name": "none", "fields": []}`

// output is the [source.Output] that gathers rows into chunks.
type output struct {
	ctx     context.Context
	job     protocol.StreamJob
	chunks  chan<- rows.Chunk
	reading *record.Reading
	exact   map[string]bool // the records that are skipped by their very names, and so even if they can be decoded
	named   map[int64]bool  // the offsets of those
	keyed   bool            // a tombstone has something to tell
	own     protocol.RecordTally
	failed  error // which a source may not have passed on

	codecs map[string]*record.Codec
	codec  *record.Codec
	avro   string // the codec's schema, or empty for JSON
	chunk  *record.Chunk
	forms  []*form
}

func newOutput(ctx context.Context, in protocol.SplitInput, chunks chan<- rows.Chunk) *output {
	job, skips := in.Job, ledger.Controls{Skips: in.Skips}
	o := &output{ctx: ctx, job: job, chunks: chunks, codecs: map[string]*record.Codec{}, exact: map[string]bool{}, named: map[int64]bool{}}
	o.reading = &record.Reading{Records: *job.Records, Zone: cmp.Or(job.Timezone, in.Shape.Layout.Zone), Columns: job.Columns}
	o.reading.Passes = func(id string) bool { return skips.Skipped(job.Source, ledger.Path(id)) }
	o.keyed = slices.ContainsFunc(job.Columns, func(c protocol.Column) bool { return c.Holds == protocol.KeyColumn })
	for _, p := range in.Skips {
		if offset, err := strconv.ParseInt(path.Base(string(p.Text)), 10, 64); err == nil {
			o.named[offset], o.exact[string(p.Text)] = true, true
		}
	}
	return o
}

func (o *output) tally() protocol.RecordTally {
	t := o.reading.Tally()
	t.Add(o.own)
	return t
}

func (o *output) fail(err error) error {
	o.failed = cmp.Or(o.failed, err)
	return o.failed
}

func (o *output) send(c rows.Chunk) error {
	select {
	case o.chunks <- c:
	case <-o.ctx.Done():
	}
	return o.fail(o.ctx.Err())
}

func (o *output) flush() error {
	if c := o.chunk; c != nil {
		o.chunk = nil
		return o.send(c)
	}
	return o.failed
}

// finish returns [io.EOF] itself only if all was read: a source's own comes wrapped.
func (o *output) finish(err error) error { return cmp.Or(o.flush(), err, io.EOF) }

// Record implements [source.Output].
func (o *output) Record(r source.Record) error {
	at := record.Place{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Micros: record.NoTime}
	if !r.Time.IsZero() {
		at.Micros = r.Time.UnixMicro()
	}
	switch halts := r.Halt && r.Err != nil; {
	case (halts || len(o.named) > 0 && o.named[r.Offset] && o.exact[ledger.Escape(at.ID())]) && o.reading.Passes(at.ID()):
		o.own.Passed++
		return o.failed
	case halts:
		return o.fail(faultAt(at, r.Err))
	case r.Value == nil && r.Err == nil && !o.keyed:
		o.own.Tombstones++
		return o.failed
	}
	if o.codec == nil || r.Avro != o.avro && (r.Avro != "" || r.Value != nil && r.Err == nil) {
		if err := o.use(r); fault.AsFile(err) != nil {
			return o.Record(source.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Err: err, Halt: true})
		} else if err != nil {
			return o.fail(err)
		}
	}
	if o.chunk == nil {
		o.chunk = o.codec.NewChunk()
	}
	if o.chunk.Add(at, r.Value, r.Key, r.Err); o.chunk.Full() {
		return o.flush()
	}
	return o.failed
}

func faultAt(at record.Place, cause error) *fault.File {
	f := fault.Filef(fault.Corrupt, "%v", cause)
	f.Record = at.ID()
	return f
}

// use changes to the codec of a record.
func (o *output) use(r source.Record) (err error) {
	text := r.Avro
	if text == "" && o.job.Records.Schema == "" && (r.Value == nil || r.Err != nil) {
		text = noValue
	}
	codec := o.codecs[text]
	if codec == nil && text == "" {
		codec, err = o.reading.JSON()
	} else if codec == nil {
		codec, err = o.reading.Avro(text)
	}
	if err != nil {
		return err
	}
	o.codecs[text], o.codec, o.avro = codec, codec, text
	return o.flush()
}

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
