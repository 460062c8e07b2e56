package record

import (
	"bytes"
	"fmt"
	"math"
	"sync"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/protocol"
)

const (
	entrySize  = 80
	smallChunk = 16 // records
	maxEntries = 3000
	maxPooled  = 16 << 20

	// NoTime is the time of a record that has none.
	NoTime = math.MinInt64
)

// Place is where a record is from.
type Place struct {
	Topic     string
	Partition int32
	Offset    int64 // in a file, the line
	Micros    int64
}

// ID names a record of a stream, as a path that skip takes.
func (p Place) ID() string {
	if p.Topic == "" {
		return fmt.Sprintf("%d/%d", p.Partition, p.Offset)
	}
	return fmt.Sprintf("%s/%d/%d", p.Topic, p.Partition, p.Offset)
}

type entry struct {
	Place
	cause          error // the source's word that it is bad
	valueEnd, end  int
	noValue, noKey bool
}

// Chunk is some records of one codec.
type Chunk struct {
	codec  *Codec
	inFile bool
	buffers
}

type buffers struct {
	data    []byte // each value, and then its key
	entries []entry
}

var chunkBuffers = sync.Pool{New: func() any { return &buffers{make([]byte, 0, rows.ChunkSize), make([]entry, 0, maxEntries)} }}

func (c *Chunk) release() {
	if cap(c.data) == rows.ChunkSize && cap(c.entries) == maxEntries {
		chunkBuffers.Put(new(c.buffers))
	}
	c.buffers = buffers{}
}

// NewChunk starts a chunk of a stream.
func (c *Codec) NewChunk() *Chunk { return &Chunk{codec: c} }

// Add copies a record. One with no value is a row of nulls. cause, if there is one, makes it bad.
func (c *Chunk) Add(at Place, value, key []byte, cause error) {
	if len(c.entries) == smallChunk && cap(c.entries) < maxEntries { // so it is not one of many small ones
		large := chunkBuffers.Get().(*buffers)
		c.buffers = buffers{append(large.data[:0], c.data...), append(large.entries[:0], c.entries...)}
	}
	c.data = append(append(c.data, value...), key...)
	c.entries = append(c.entries, entry{at, cause, len(c.data) - len(key), len(c.data), value == nil, key == nil})
}

// Full reports whether it is time for the next.
func (c *Chunk) Full() bool {
	return len(c.data) >= rows.ChunkSize-4<<10 || len(c.entries) >= maxEntries
}

// Schema implements [rows.Chunk].
func (c *Chunk) Schema() *schema.Type { return &c.codec.schema }

// Size implements [rows.Chunk].
func (c *Chunk) Size() int64 { return int64(cap(c.data) + entrySize*cap(c.entries)) }

// Blame implements [rows.Chunk]. The schema of JSON is the user's, and no record's fault.
func (c *Chunk) Blame(err error) error {
	if f := fault.AsFile(err); f != nil && c.codec.ofRecord && len(c.entries) > 0 {
		c.locate(f, c.entries[0].Place)
	}
	return err
}

// Adopt gives a chunk of records that have no value the codec of those that follow.
func (c *Chunk) Adopt(codec *Codec) { c.codec = codec }

func (c *Chunk) locate(f *fault.File, at Place) {
	if c.inFile {
		f.Line = at.Offset
	} else {
		f.Record = at.ID()
	}
}

// pass is one decoding of a chunk.
type pass struct {
	*Chunk
	*decoder
	tally   protocol.RecordTally
	unknown map[string]int64
	origins []int // the entry of each row of the batch
}

// Decode implements [rows.Chunk]. It is called once.
func (c *Chunk) Decode(batchSize int, emit func(rows.Batch) error) error {
	p := pass{Chunk: c, decoder: c.codec.decoder(), origins: make([]int, 0, len(c.entries))}
	defer c.release()
	p.reset()
	size, largest, start := int64(0), int64(0), 0
	for i := range c.entries {
		e := &c.entries[i]
		added, err := p.take(e, c.data[start:e.valueEnd], c.data[e.valueEnd:e.end])
		if err != nil {
			return err
		}
		if start = e.end; added > 0 {
			p.origins, size = append(p.origins, i), size+added
		}
		if size >= int64(batchSize) || i == len(c.entries)-1 && size > 0 {
			if err := emit(rows.Batch{Rows: p.row.Array(), Locate: p.locateRow}); err != nil {
				return err
			}
			p.reset()
			p.origins, size, largest = p.origins[:0], 0, max(largest, size)
		}
	}
	for name, records := range p.unknown {
		p.tally.AddUnknown(name, records)
	}
	if c.codec.reading.add(p.tally); largest <= maxPooled {
		c.codec.pool.Put(p.decoder)
	}
	return nil
}

func (p *pass) locateRow(err error) error {
	if f := fault.AsFile(err); f != nil && f.Row < len(p.origins) {
		p.locate(f, p.entries[p.origins[f.Row]].Place)
	}
	return err
}

// take returns about the memory of the row that it added, or 0 for none.
func (p *pass) take(e *entry, value, key []byte) (size int64, err error) {
	if err = e.cause; err == nil && int64(len(value)) > p.codec.maxRecord {
		err = p.codec.reading.Limits.Past(limits.RecordSize, "a record has %d bytes", len(value))
	}
	if err == nil && !e.noValue {
		if size, err = p.Append(value); err == nil {
			p.tally.Good++
			p.noteJSON()
			p.finishRow(e, key, nil)
			return size + int64(len(key)) + 1, nil
		}
		p.Root().Truncate(p.row.N)
	}
	if err != nil {
		if kept, err := p.judge(e, err); !kept {
			return 0, err
		}
	}
	for _, column := range p.Root().Kids {
		column.AppendNull()
	}
	p.Root().N++
	if err == nil {
		value = nil
	} else if value == nil {
		value = []byte{}
	}
	p.finishRow(e, key, value)
	return int64(len(value) + len(key) + 8*len(p.row.Kids)), nil
}

// judge reports whether a bad record is kept as a row.
func (p *pass) judge(e *entry, cause error) (kept bool, _ error) {
	reading, f := p.codec.reading, fault.AsFile(cause)
	if f == nil {
		f = fault.Filef(fault.Corrupt, "%v", cause)
	}
	switch p.locate(f, e.Place); {
	case reading.Passes != nil && reading.Passes(f.Record):
		p.tally.Passed++
		return false, nil
	case reading.Mode == protocol.FailFast, p.inFile && f.Kind == fault.Limit: // the file can be taken whole once that is raised
		return false, f
	case reading.Mode == protocol.DropMalformed:
		p.tally.Dropped++
	default:
		p.tally.Corrupt++
	}
	if p.tally.Example == nil {
		p.tally.Example = f
		f.Cause = fault.Clip(f.Cause, 300)
	}
	return reading.Mode == protocol.Permissive, nil
}

// noteJSON counts what the decoder of JSON has found in a good record.
func (p *pass) noteJSON() {
	d, isJSON := p.values.(*jsonrows.Decoder)
	if !isJSON {
		return
	}
	p.tally.UsedZone = p.tally.UsedZone || d.UsedZone
	if len(d.Unknown) == 0 {
		return
	}
	if p.unknown == nil {
		p.unknown = map[string]int64{}
	}
	p.tally.WithUnknown++
	for name := range bytes.SplitSeq(d.Unknown[:len(d.Unknown)-1], []byte{0}) {
		if _, seen := p.unknown[string(name)]; seen || len(p.unknown) < protocol.MaxListed {
			p.unknown[string(name)]++
		}
	}
}

// finishRow fills the columns after the values'. corrupt is nil unless the record is bad.
func (p *pass) finishRow(e *entry, key, corrupt []byte) {
	p.row.N++
	columns, others := p.codec.reading.Columns, p.row.Kids[p.codec.own:]
	for i, b := range others {
		switch {
		case i == len(columns) && corrupt != nil:
			b.Data = appendReadable(b.Data, corrupt)
			b.EndText()
		case i == len(columns) || !fill(b, columns[i].Holds, e, key):
			b.AppendNull()
			continue
		}
		b.N++
	}
}

// fill reports false for a null.
func fill(b *rows.Builder, holds string, e *entry, key []byte) bool {
	switch {
	case holds == protocol.OffsetColumn:
		b.I64 = append(b.I64, e.Offset)
	case holds == protocol.PartitionColumn:
		b.I32 = append(b.I32, e.Partition)
	case holds == protocol.TimeColumn && e.Micros != NoTime:
		b.I64 = append(b.I64, e.Micros)
	case holds == protocol.TopicColumn && e.Topic != "":
		b.Data = appendReadable(b.Data, []byte(e.Topic))
		b.EndText()
	case holds == protocol.KeyColumn && !e.noKey:
		b.Data = append(b.Data, key...)
		b.EndText()
	default:
		return false
	}
	return true
}

// appendReadable spells each byte that is not UTF-8 as \xNN.
func appendReadable(dst, text []byte) []byte {
	if utf8.Valid(text) {
		return append(dst, text...)
	}
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}
