package stream

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/format/record"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/source"
)

// noValue stands for the schema of a record that is bad or a tombstone, and does not say which it has.
const noValue = "-"

// output is the [source.Output] that gathers rows into chunks.
type output struct {
	ctx     context.Context
	job     protocol.StreamJob
	chunks  chan<- rows.Chunk
	reading *record.Reading
	named   []string // records that are skipped even if they can be decoded
	passed  []string
	keyed   bool // a tombstone has something to tell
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
	o := &output{ctx: ctx, job: job, chunks: chunks, codecs: map[string]*record.Codec{}}
	o.reading = &record.Reading{Config: ingest.ConfigOf(job.Job, in.Shape), Columns: job.Columns}
	o.reading.Skipped = func(id string) bool { return skips.Skipped(job.Source, ledger.Path(id)) }
	o.keyed = slices.ContainsFunc(job.Columns, func(c protocol.Column) bool { return c.Holds == protocol.KeyColumn })
	o.named = slices.DeleteFunc(slices.Clone(in.Named), func(id string) bool { return !o.reading.Skipped(id) })
	return o
}

func (o *output) result(staged protocol.ProcessResult) protocol.SplitResult {
	staged.Records = o.reading.Tally()
	staged.Records.Add(o.own)
	return protocol.SplitResult{ProcessResult: staged, Passed: o.passed}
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
func (o *output) finish(err error) error { return cmp.Or(o.flush(), err, o.ctx.Err(), io.EOF) }

// Record implements [source.Output].
func (o *output) Record(r source.Record) error {
	at := record.Place{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Micros: record.NoTime}
	if !r.Time.IsZero() {
		at.Micros = r.Time.UnixMicro()
	}
	switch {
	case len(o.named) > 0 && slices.Contains(o.named, at.ID()):
		o.own.Passed, o.passed = o.own.Passed+1, append(o.passed, at.ID())
		return o.failed
	case r.Halt && r.Err != nil:
		return o.halt(at, r.Err)
	case r.Value == nil && r.Err == nil && !o.keyed:
		o.own.Tombstones++
		return o.failed
	}
	if o.codec == nil || r.Avro != o.avro && (r.Avro != "" || r.Value != nil && r.Err == nil) {
		if err := o.use(r); fault.AsFile(err) != nil {
			return o.halt(at, err)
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

// halt stops the stream at a record, unless that is skipped.
func (o *output) halt(at record.Place, cause error) error {
	if o.reading.Skipped(at.ID()) {
		o.own.Passed++
		return o.failed
	}
	f := fault.Filef(fault.Corrupt, "%v", cause)
	f.Record = at.ID()
	return o.fail(f)
}

// use changes to the codec of a record.
func (o *output) use(r source.Record) (err error) {
	text := r.Avro
	if text == "" && o.job.Records.Schema == "" && (r.Value == nil || r.Err != nil) {
		text = noValue
	}
	codec := o.codecs[text]
	switch {
	case codec != nil:
	case text == "":
		codec, err = json.NewCodec(o.reading)
	case text == noValue:
		codec, err = nullsCodec(o.reading)
	default:
		codec, err = avroCodec(o.reading, text)
	}
	if err != nil {
		return err
	}
	adopts := o.avro == noValue && o.chunk != nil
	if o.codecs[text], o.codec, o.avro = codec, codec, text; adopts {
		o.chunk.SetCodec(codec)
		return o.failed
	}
	return o.flush()
}
