// Package thrift reads and writes Thrift's compact protocol, as far as Parquet's footers and page headers need it. The
// Parquet library keeps its structs for them to itself. Page bodies use the same integers, so a [Cursor] reads those too.
package thrift

import (
	"encoding/binary"
	"errors"
)

const maxThriftDepth = 32

// The errors of a [Cursor].
var (
	ErrShort     = errors.New("it ends too soon")
	ErrMalformed = errors.New("it is malformed")
)

// Cursor reads bytes. After an error it has none left, and gives zeros.
type Cursor struct {
	Data  []byte
	Err   error
	Items uint64 // of the lists that were skipped
}

// Fail ends the reading with an error, unless there is one already.
func (c *Cursor) Fail(err error) {
	c.Data = c.Data[len(c.Data):]
	if c.Err == nil {
		c.Err = err
	}
}

// Take returns the next n bytes.
func (c *Cursor) Take(n uint64) []byte {
	if n > uint64(len(c.Data)) {
		c.Fail(ErrShort)
		return c.Data
	}
	part := c.Data[:n]
	c.Data = c.Data[n:]
	return part
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if b := c.Take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// Uint32 reads four bytes, the least significant first.
func (c *Cursor) Uint32() uint32 {
	if b := c.Take(4); len(b) == 4 {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Uvarint reads an integer of variable length.
func (c *Cursor) Uvarint() uint64 {
	v, n := binary.Uvarint(c.Data)
	switch {
	case n == 0:
		c.Fail(ErrShort)
	case n < 0:
		c.Fail(ErrMalformed)
	default:
		c.Data = c.Data[n:]
	}
	return v
}

// Varint reads a signed one, in zigzag form.
func (c *Cursor) Varint() int64 {
	v := c.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Field returns the number and the kind of a struct's next field, or the kind 0 at its end.
func (c *Cursor) Field(last int) (id int, kind byte) {
	head := c.Byte()
	if head>>4 == 0 && head != 0 {
		return int(c.Varint()), head
	}
	return last + int(head>>4), head & 15
}

// List reads the number and the kind of the items that follow.
func (c *Cursor) List() (count uint64, kind byte) {
	head := c.Byte()
	count = uint64(head >> 4)
	if count == 15 {
		count = c.Uvarint()
	}
	return count, head & 15
}

// Skip passes over a value of a kind, which lies at a depth of nesting.
func (c *Cursor) Skip(kind byte, depth int) {
	if depth > maxThriftDepth {
		c.Fail(ErrMalformed)
		return
	}
	switch kind {
	case KindTrue, KindFalse:
	case kindByte:
		c.Take(1)
	case kindI16, KindI32, KindI64:
		c.Uvarint()
	case kindDouble:
		c.Take(8)
	case kindUUID:
		c.Take(16)
	case KindBinary:
		c.Take(c.Uvarint())
	case KindList, kindSet:
		count, item := c.List()
		c.Items += min(count, 1<<32)
		c.skipItems(count, depth, item)
	case kindMap:
		if count := c.Uvarint(); count > 0 {
			kinds := c.Byte()
			c.skipItems(count, depth, kinds>>4, kinds&15)
		}
	case KindStruct:
		for _, kind := c.Field(0); kind != 0; _, kind = c.Field(0) {
			c.Skip(kind, depth+1)
		}
	default:
		c.Fail(ErrMalformed)
	}
}

func (c *Cursor) skipItems(count uint64, depth int, kinds ...byte) {
	for ; count > 0 && c.Err == nil; count-- {
		for _, kind := range kinds {
			c.Skip(max(kind, kindByte), depth+1) // in a list, a boolean takes a byte
		}
	}
}
