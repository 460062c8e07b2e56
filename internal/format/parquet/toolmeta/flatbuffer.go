package toolmeta

import (
	"bytes"
	"encoding/binary"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
)

// The numbers of fields in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader, messageBodyLength = 2, 3
	schemaFields, schemaMetadata     = 1, 2

	fieldName, fieldKind, fieldType, fieldDictionary, fieldChildren, fieldMetadata = 0, 2, 3, 4, 5, 6

	dictionaryIndexType, dictionaryOrdered = 1, 2
	intBitWidth, intSigned                 = 0, 1

	timestampKind, timestampZone = 10, 1
)

// continuation starts a message, except in the oldest files. The length of its FlatBuffer follows.
const continuation = "\xff\xff\xff\xff"

// soundSchema reports whether an Arrow schema holds no more than its bytes can. The library allocates what a count
// claims, and follows offsets that may lead to one field any number of times.
func soundSchema(data []byte) bool {
	return parallel.Catch(func() error { // an offset that is out of range panics
		w := newFlatWalk(data)
		message := w.follow(0)
		if at := w.slot(message, messageBodyLength); at != 0 && binary.LittleEndian.Uint64(w.data[at:]) != 0 {
			panic("a schema has no body")
		}
		root := w.follow(w.slot(message, messageHeader))
		w.metadata(w.slot(root, schemaMetadata))
		w.fields(w.slot(root, schemaFields), 0)
		return nil
	}) == nil
}

// flatWalk reads a FlatBuffer by positions, of which 0 stands for a field that is absent.
type flatWalk struct {
	data []byte
	room int
}

func newFlatWalk(message []byte) *flatWalk {
	message = bytes.TrimPrefix(message, []byte(continuation))
	data := message[4:len(message):len(message)][:binary.LittleEndian.Uint32(message)]
	return &flatWalk{data: data, room: 16 * len(data)} // a writer may share equal strings
}

func (w *flatWalk) flag(at int) bool { return at != 0 && w.data[at] != 0 }

func (w *flatWalk) word(at int) uint32 { return binary.LittleEndian.Uint32(w.data[at:]) }

func (w *flatWalk) follow(at int) int { return at + int(w.word(at)) }

func (w *flatWalk) slot(table, field int) int {
	slots := w.data[table-int(int32(w.word(table))):]
	entry := 4 + 2*field
	if entry >= int(binary.LittleEndian.Uint16(slots)) || binary.LittleEndian.Uint16(slots[entry:]) == 0 {
		return 0
	}
	return table + int(binary.LittleEndian.Uint16(slots[entry:]))
}

// vector charges for the items of a vector or a string, and returns where they are.
func (w *flatWalk) vector(at, cost int) (first, count int) {
	if at == 0 {
		return 0, 0
	}
	at = w.follow(at)
	w.room -= cost * int(w.word(at))
	if w.room < 0 {
		panic("it holds more than its bytes can")
	}
	return at + 4, int(w.word(at))
}

// tableCost is what an item is charged, which leaves room for one in each 8 bytes.
const tableCost = 128

func (w *flatWalk) text(at int) string {
	first, count := w.vector(at, 1)
	return string(w.data[first : first+count])
}

// tables returns the positions of a vector's items.
func (w *flatWalk) tables(at int) []int {
	first, count := w.vector(at, tableCost)
	tables := make([]int, count)
	for i := range tables {
		tables[i] = w.follow(first + 4*i)
	}
	return tables
}

func (w *flatWalk) keyValues(at int) []KeyValue {
	var pairs []KeyValue
	for _, pair := range w.tables(at) {
		pairs = append(pairs, KeyValue{w.text(w.slot(pair, 0)), new(w.text(w.slot(pair, 1)))})
	}
	return pairs
}

func (w *flatWalk) metadata(at int) {
	first, count := w.vector(at, tableCost)
	for i := range count {
		pair := w.follow(first + 4*i)
		w.vector(w.slot(pair, 0), 1)
		w.vector(w.slot(pair, 1), 1)
	}
}

func (w *flatWalk) fields(at, depth int) {
	if depth > chunk.MaxNesting {
		panic("it is nested too deep")
	}
	first, count := w.vector(at, tableCost)
	for i := range count {
		field := w.follow(first + 4*i)
		w.vector(w.slot(field, fieldName), 1)
		if kind := w.slot(field, fieldKind); kind != 0 && w.data[kind] == timestampKind {
			w.vector(w.slot(w.follow(w.slot(field, fieldType)), timestampZone), 1)
		}
		w.metadata(w.slot(field, fieldMetadata))
		w.fields(w.slot(field, fieldChildren), depth+1)
	}
}
