package thrift

import "encoding/binary"

// Writer writes a struct, whose fields must come in the order of their numbers.
type Writer struct {
	Data []byte
	last int
}

// Field starts a field, whose value must follow.
func (t *Writer) Field(id int, kind byte) {
	t.Data = append(t.Data, byte(id-t.last)<<4|kind)
	t.last = id
}

// I32 writes a field of 32 bits.
func (t *Writer) I32(id, v int) {
	t.Field(id, KindI32)
	t.Number(int64(v))
}

// I64 writes a field of 64 bits.
func (t *Writer) I64(id int, v int64) {
	t.Field(id, KindI64)
	t.Number(v)
}

// Flag writes a boolean field.
func (t *Writer) Flag(id int, v bool) {
	if v {
		t.Field(id, KindTrue)
	} else {
		t.Field(id, KindFalse)
	}
}

// Binary writes a field of bytes or text.
func (t *Writer) Binary(id int, v string) {
	t.Field(id, KindBinary)
	t.Text(v)
}

// Number writes an integer as an item of a list.
func (t *Writer) Number(v int64) { t.Data = binary.AppendVarint(t.Data, v) }

// Boolean writes an item of a list.
func (t *Writer) Boolean(v bool) {
	if v {
		t.Data = append(t.Data, KindTrue)
	} else {
		t.Data = append(t.Data, KindFalse)
	}
}

// Text writes bytes or text as an item of a list.
func (t *Writer) Text(v string) { t.Data = append(binary.AppendUvarint(t.Data, uint64(len(v))), v...) }

// List starts a field that is a list, whose items must follow.
func (t *Writer) List(id int, kind byte, count int) {
	t.Field(id, KindList)
	t.Data = append(t.Data, byte(min(count, 15))<<4|kind)
	if count >= 15 {
		t.Data = binary.AppendUvarint(t.Data, uint64(count))
	}
}

// Item writes a struct that is no field.
func (t *Writer) Item(fields func()) {
	last := t.last
	t.last = 0
	fields()
	t.Data = append(t.Data, 0)
	t.last = last
}

// Nested writes a field that is a struct.
func (t *Writer) Nested(id int, fields func()) {
	t.Field(id, KindStruct)
	t.Item(fields)
}
