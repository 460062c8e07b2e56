package stream

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/format/record"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/source"
)

// A codec goes by the text of its records' Avro schema, or by one of these.
const (
	jsonKey  = ""
	nullsKey = "-" // for a record that is bad or a tombstone, when neither it nor the job has a schema
)

// output is the [source.Output] that gathers a source's records into chunks. A tombstone is a record with no value.
type output struct {
	ctx     context.Context
	chunks  chan<- rows.Chunk
	reading *record.Reading
	failed  error // the first error, which a source may not have passed on

	skipAlways      []string     // the IDs of records that are skipped even if they can be decoded
	skipped         []string     // those of them that were met
	keepsTombstones bool         // they have a key to tell
	leftOut         format.Tally // the records that reached no chunk

	codecs   map[string]*record.Codec
	codecKey string
	codec    *record.Codec // of the last record
	chunk    *record.Chunk // that is being filled

	arrowTypes []*arrowType

	writerColumns []schema.Type // of each Avro or Arrow schema that was met
}

func newOutput(ctx context.Context, in protocol.SplitInput, known *schema.Type, chunks chan<- rows.Chunk) *output {
	job := in.Job
	controls := ledger.Controls{Skips: in.Skips}
	isSkipped := func(id string) bool { return controls.Skipped(job.Source, ledger.Path(id)) }
	return &output{
		ctx:             ctx,
		chunks:          chunks,
		reading:         &record.Reading{Config: configOf(in, known), Columns: job.Columns, Skipped: isSkipped},
		skipAlways:      slices.DeleteFunc(slices.Clone(in.Named), func(id string) bool { return !isSkipped(id) }),
		keepsTombstones: slices.ContainsFunc(job.Columns, func(c format.Column) bool { return c.Holds == format.KeyColumn }),
		codecs:          map[string]*record.Codec{},
	}
}

// Record implements [source.Output].
func (o *output) Record(r source.Record) error {
	at := record.Place{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Micros: record.NoTime}
	if !r.Time.IsZero() {
		at.Micros = r.Time.UnixMicro()
	}
	switch {
	case len(o.skipAlways) > 0 && slices.Contains(o.skipAlways, at.ID()):
		o.leftOut.Passed++
		o.skipped = append(o.skipped, at.ID())
		return o.failed
	case r.Halt && r.Err != nil:
		return o.halt(at, r.Err)
	case r.Value == nil && r.Err == nil && !o.keepsTombstones:
		o.leftOut.Tombstones++
		return o.failed
	}
	if !o.codecSuits(&r) {
		err := o.switchCodec(&r)
		if fault.AsFile(err) != nil {
			return o.halt(at, err)
		}
		if err != nil {
			return o.fail(err)
		}
	}
	if o.reading.RecordsPath != "" && isJSON(&r) {
		return o.addEnvelope(at, &r)
	}
	return o.add(at, r.Value, r.Key, r.Err)
}

// isJSON reports whether a record has a value, and no schema of its own.
func isJSON(r *source.Record) bool { return r.Avro == "" && r.Value != nil && r.Err == nil }

// addEnvelope adds the rows that lie inside a record. If they cannot all be found, the record is bad as a whole.
func (o *output) addEnvelope(at record.Place, r *source.Record) error {
	path := o.reading.RecordsPath
	if err := json.EachRecord(r.Value, path, func([]byte) error { return nil }); err != nil {
		return o.add(at, r.Value, r.Key, err)
	}
	return json.EachRecord(r.Value, path, func(inner []byte) error { return o.add(at, inner, r.Key, nil) })
}

func (o *output) add(at record.Place, value, key []byte, cause error) error {
	if o.chunk == nil {
		o.chunk = o.codec.NewChunk()
	}
	o.chunk.Add(at, value, key, cause)
	if o.chunk.Full() {
		return o.flush()
	}
	return o.failed
}

// halt stops the stream at a record, unless that is skipped.
func (o *output) halt(at record.Place, cause error) error {
	if o.reading.Skipped(at.ID()) {
		o.leftOut.Passed++
		return o.failed
	}
	bad := fault.Filef(fault.Corrupt, "%v", cause)
	bad.Record = at.ID()
	return o.fail(bad)
}

// suitsAnyCodec reports whether a record names no schema and has no value to decode.
func suitsAnyCodec(r *source.Record) bool { return r.Avro == "" && (r.Value == nil || r.Err != nil) }

// codecSuits reports whether a record can go with the one before it.
func (o *output) codecSuits(r *source.Record) bool {
	return o.codec != nil && (r.Avro == o.codecKey || suitsAnyCodec(r))
}

// switchCodec changes to the codec of a record. That ends the chunk, unless its records suit any codec.
func (o *output) switchCodec(r *source.Record) error {
	key := r.Avro
	if suitsAnyCodec(r) && o.reading.Schema == "" {
		key = nullsKey
	}
	codec, err := o.codecFor(key)
	if err != nil {
		return err
	}
	chunkSuitsAny := o.chunk != nil && o.codecKey == nullsKey
	o.codec = codec
	o.codecKey = key
	if chunkSuitsAny {
		o.chunk.SetCodec(codec)
		return o.failed
	}
	return o.flush()
}

func (o *output) codecFor(key string) (codec *record.Codec, err error) {
	if known := o.codecs[key]; known != nil {
		return known, nil
	}
	switch key {
	case jsonKey:
		codec, err = json.NewCodec(o.reading)
	case nullsKey:
		codec, err = nullsCodec(o.reading)
	default:
		codec, err = o.avroCodec(key)
	}
	if err != nil {
		return nil, err
	}
	o.codecs[key] = codec
	return codec, nil
}

// flush sends the chunk that is being filled, if there is one.
func (o *output) flush() error {
	chunk := o.chunk
	if chunk == nil {
		return o.failed
	}
	o.chunk = nil
	return o.send(chunk)
}

func (o *output) send(c rows.Chunk) error {
	select {
	case o.chunks <- c:
	case <-o.ctx.Done():
	}
	return o.fail(o.ctx.Err())
}

// fail keeps an error if it is the first, and returns the first.
func (o *output) fail(err error) error {
	o.failed = cmp.Or(o.failed, err)
	return o.failed
}

// finish is given the source's error. It returns [io.EOF] itself only if all was read: a source's own comes wrapped.
func (o *output) finish(sourceErr error) error {
	outputErr := o.flush()
	return cmp.Or(outputErr, sourceErr, o.ctx.Err(), io.EOF)
}

// result adds the counts of records to what was staged.
func (o *output) result(staged protocol.ProcessResult) protocol.SplitResult {
	staged.Records = o.reading.Tally()
	staged.Records.Add(o.leftOut)
	return protocol.SplitResult{ProcessResult: staged, Passed: o.skipped}
}
