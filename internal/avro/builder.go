package avro

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/column"
	"github.com/millrace-io/millrace/internal/schema"
)

// builder holds the Arrow buffers that a step appends to. They are reused from batch to batch.
type builder struct {
	*step
	kids    []*builder
	n       int     // values, nulls included
	nulls   []int32 // where the nulls are, so that a value that is present costs nothing in the bitmap
	i32     []int32
	i64     []int64
	f32     []float32
	f64     []float64
	dec     []decimal128.Num
	offsets []int32
	data    []byte // the text of strings, or the bits of booleans
	valid   []byte
}

func newBuilder(s *step) *builder {
	b := &builder{step: s, offsets: []int32{0}}
	for _, child := range s.children {
		b.kids = append(b.kids, newBuilder(child))
	}
	return b
}

func (b *builder) reset() {
	b.n, b.nulls, b.offsets, b.data = 0, b.nulls[:0], b.offsets[:1], b.data[:0]
	b.i32, b.i64, b.f32, b.f64, b.dec = b.i32[:0], b.i64[:0], b.f32[:0], b.f64[:0], b.dec[:0]
	for _, kid := range b.kids {
		kid.reset()
	}
}

func (b *builder) appendBit(set bool) {
	if b.n&7 == 0 {
		b.data = append(b.data, 0)
	}
	if set {
		b.data[b.n>>3] |= 1 << (b.n & 7)
	}
}

// endText closes the string that was appended to data.
func (b *builder) endText() { b.offsets = append(b.offsets, int32(len(b.data))) }

func (b *builder) appendNull() {
	switch b.op {
	case opOptional:
		b.kids[0].appendNull()
		return
	case opNull:
		b.n++
		return
	case opBoolean:
		b.appendBit(false)
	case opInt:
		b.i32 = append(b.i32, 0)
	case opLong, opInteger:
		b.i64 = append(b.i64, 0)
	case opFloat:
		b.f32 = append(b.f32, 0)
	case opDouble, opReal:
		b.f64 = append(b.f64, 0)
	case opDecimal:
		b.dec = append(b.dec, decimal128.Num{})
	case opRecord, opUnion, opDuration:
		for _, kid := range b.kids {
			kid.appendNull()
		}
	default:
		b.offsets = append(b.offsets, b.offsets[b.n])
	}
	b.nulls = append(b.nulls, int32(b.n))
	b.n++
}

// length is the number of values in the column.
func (b *builder) length() int {
	if b.op == opOptional {
		return b.kids[0].n
	}
	return b.n
}

func (b *builder) validity() []byte {
	if len(b.nulls) == 0 {
		return nil
	}
	b.valid = b.valid[:0]
	for range (b.n + 7) / 8 {
		b.valid = append(b.valid, 0xff)
	}
	for _, i := range b.nulls {
		b.valid[i>>3] &^= 1 << (i & 7)
	}
	return b.valid
}

// array wraps the buffers. The result is good until the next reset.
func (b *builder) array() arrow.ArrayData {
	switch b.op {
	case opOptional:
		return b.kids[0].array()
	case opNull:
		return column.Nulls(b.arrow, b.n)
	}
	var children []arrow.ArrayData
	for _, kid := range b.kids {
		children = append(children, kid.array())
	}
	buffers := [][]byte{b.validity()}
	switch b.op {
	case opRecord, opUnion, opDuration:
	case opBoolean:
		buffers = append(buffers, b.data)
	case opInt:
		buffers = append(buffers, column.Bytes(b.i32))
	case opLong, opInteger:
		buffers = append(buffers, column.Bytes(b.i64))
	case opFloat:
		buffers = append(buffers, column.Bytes(b.f32))
	case opDouble, opReal:
		buffers = append(buffers, column.Bytes(b.f64))
	case opDecimal:
		buffers = append(buffers, column.Bytes(b.dec))
	default:
		buffers = append(buffers, column.Bytes(b.offsets))
		if b.typ.Kind == schema.String || b.typ.Kind == schema.Bytes {
			buffers = append(buffers, b.data)
		}
	}
	return column.New(b.arrow, b.n, len(b.nulls), children, buffers...)
}
