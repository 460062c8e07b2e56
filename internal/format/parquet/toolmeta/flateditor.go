package toolmeta

import (
	"encoding/binary"
	"slices"
)

// flatEditor changes an Arrow message by appending to its FlatBuffer, and pointing an offset at what was appended.
type flatEditor struct{ data []byte }

func newFlatEditor(message []byte) *flatEditor {
	return &flatEditor{slices.Clone(newFlatWalk(message).data)}
}

func (e *flatEditor) align(size int) {
	for len(e.data)%size != 0 {
		e.data = append(e.data, 0)
	}
}

// appendWords returns the position of the first.
func (e *flatEditor) appendWords(words ...uint32) int {
	e.align(4)
	start := len(e.data)
	for _, word := range words {
		e.data = binary.LittleEndian.AppendUint32(e.data, word)
	}
	return start
}

func (e *flatEditor) point(at, target int) {
	binary.LittleEndian.PutUint32(e.data[at:], uint32(target-at))
}

// appendTable appends a table of two fields, which lie 4 and 8 bytes after the position that it returns.
func (e *flatEditor) appendTable(first, second uint32) int {
	const vtableSize, tableSize = 8, 12
	e.appendWords(vtableSize|tableSize<<16, 4|8<<16)
	return e.appendWords(vtableSize, first, second)
}

func (e *flatEditor) setText(at int, text string) {
	e.point(at, e.appendWords(uint32(len(text))))
	e.data = append(e.data, text...)
	e.data = append(e.data, 0)
}

func (e *flatEditor) setKeyValues(at int, pairs []KeyValue) {
	vector := e.appendWords(uint32(len(pairs)))
	items := e.appendWords(make([]uint32, len(pairs))...)
	e.point(at, vector)
	for i, pair := range pairs {
		table := e.appendTable(0, 0)
		e.point(items+4*i, table)
		e.setText(table+4, pair.Key)
		e.setText(table+8, pair.text())
	}
}

// setIndexType does nothing to a dictionary that has the default type, an int32, and so no offset to change.
func (e *flatEditor) setIndexType(at, bits int, signed bool) {
	switch {
	case at == 0:
	case signed:
		e.point(at, e.appendTable(uint32(bits), 1))
	default:
		e.point(at, e.appendTable(uint32(bits), 0))
	}
}

func (e *flatEditor) message() []byte {
	e.align(8)
	prefix := binary.LittleEndian.AppendUint32([]byte(continuation), uint32(len(e.data)))
	return append(prefix, e.data...)
}
