package parquet

import (
	"encoding/binary"
	"errors"
)

// This file has Thrift's compact protocol, as far as pages' headers and footers need it. The Parquet library keeps its
// structs for them to itself.

// The kinds of value.
const (
	kindTrue   = 1
	kindFalse  = 2
	kindByte   = 3
	kindI16    = 4
	kindI32    = 5
	kindI64    = 6
	kindDouble = 7
	kindBinary = 8
	kindList   = 9
	kindSet    = 10
	kindMap    = 11
	kindStruct = 12
	kindUUID   = 13
)

const maxThriftDepth = 32

var (
	errShort     = errors.New("it ends too soon")
	errMalformed = errors.New("it is malformed")
)

// cursor reads bytes. After an error it has none left, and gives zeros.
type cursor struct {
	data  []byte
	err   error
	items uint64 // of the lists that were skipped
}

func (c *cursor) fail(err error) {
	if c.data = c.data[len(c.data):]; c.err == nil {
		c.err = err
	}
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail(errShort)
		return c.data
	}
	part := c.data[:n]
	c.data = c.data[n:]
	return part
}

func (c *cursor) byte() byte {
	if b := c.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (c *cursor) uint32() uint32 {
	if b := c.take(4); len(b) == 4 {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.data)
	switch {
	case n == 0:
		c.fail(errShort)
	case n < 0:
		c.fail(errMalformed)
	default:
		c.data = c.data[n:]
	}
	return v
}

func (c *cursor) varint() int64 {
	v := c.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// field returns the number and the kind of a struct's next field, or the kind 0 at its end.
func (c *cursor) field(last int) (id int, kind byte) {
	head := c.byte()
	if head>>4 == 0 && head != 0 {
		return int(c.varint()), head
	}
	return last + int(head>>4), head & 15
}

func (c *cursor) list() (count uint64, kind byte) {
	head := c.byte()
	if count = uint64(head >> 4); count == 15 {
		count = c.uvarint()
	}
	return count, head & 15
}

func (c *cursor) skip(kind byte, depth int) {
	if depth > maxThriftDepth {
		c.fail(errMalformed)
		return
	}
	switch kind {
	case kindTrue, kindFalse:
	case kindByte:
		c.take(1)
	case kindI16, kindI32, kindI64:
		c.uvarint()
	case kindDouble:
		c.take(8)
	case kindUUID:
		c.take(16)
	case kindBinary:
		c.take(c.uvarint())
	case kindList, kindSet:
		count, item := c.list()
		c.items += min(count, 1<<32)
		c.skipItems(count, depth, item)
	case kindMap:
		if count := c.uvarint(); count > 0 {
			kinds := c.byte()
			c.skipItems(count, depth, kinds>>4, kinds&15)
		}
	case kindStruct:
		for _, kind := c.field(0); kind != 0; _, kind = c.field(0) {
			c.skip(kind, depth+1)
		}
	default:
		c.fail(errMalformed)
	}
}

func (c *cursor) skipItems(count uint64, depth int, kinds ...byte) {
	for ; count > 0 && c.err == nil; count-- {
		for _, kind := range kinds {
			c.skip(max(kind, kindByte), depth+1) // in a list, a boolean takes a byte
		}
	}
}

// thrift writes a struct, whose fields must come in the order of their numbers.
type thrift struct {
	data []byte
	last int
}

func (t *thrift) field(id int, kind byte) {
	t.data, t.last = append(t.data, byte(id-t.last)<<4|kind), id
}

func (t *thrift) i32(id, v int) {
	t.field(id, kindI32)
	t.number(int64(v))
}

func (t *thrift) i64(id int, v int64) {
	t.field(id, kindI64)
	t.number(v)
}

func (t *thrift) flag(id int, v bool) {
	if v {
		t.field(id, kindTrue)
	} else {
		t.field(id, kindFalse)
	}
}

func (t *thrift) binary(id int, v string) {
	t.field(id, kindBinary)
	t.text(v)
}

func (t *thrift) number(v int64) { t.data = binary.AppendVarint(t.data, v) }

// boolean writes an item of a list.
func (t *thrift) boolean(v bool) {
	if v {
		t.data = append(t.data, kindTrue)
	} else {
		t.data = append(t.data, kindFalse)
	}
}

func (t *thrift) text(v string) { t.data = append(binary.AppendUvarint(t.data, uint64(len(v))), v...) }

func (t *thrift) list(id int, kind byte, count int) {
	t.field(id, kindList)
	if t.data = append(t.data, byte(min(count, 15))<<4|kind); count >= 15 {
		t.data = binary.AppendUvarint(t.data, uint64(count))
	}
}

// item writes a struct that is no field.
func (t *thrift) item(fields func()) {
	last := t.last
	t.last = 0
	fields()
	t.data, t.last = append(t.data, 0), last
}

func (t *thrift) nested(id int, fields func()) {
	t.field(id, kindStruct)
	t.item(fields)
}
