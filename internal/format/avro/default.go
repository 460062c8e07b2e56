package avro

import (
	"encoding/binary"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"golang.org/x/text/encoding/charmap"

	"github.com/millrace-io/millrace/internal/base/limits"
)

// defaultText returns a field's default as [schema.Type.Default] has it.
func (s *step) defaultText(value any) string {
	value = s.asRead(value)
	if value == nil {
		return ""
	}
	text, _ := json.Marshal(value) // it was decoded from JSON
	return string(text)
}

// asRead respells the parts of a default that are read as another type than they are written in. It copies what it changes,
// since a named type's defaults serve each of its uses.
func (s *step) asRead(value any) any {
	if value == nil {
		return nil
	}
	switch s.op {
	case opOptional, opUnion:
		return s.children[0].asRead(value)
	case opDecimalText, opBigDecimal, opUUID:
		return s.bytesAsText(value)
	case opJSON:
		text, _ := json.Marshal(value) // it was decoded from JSON
		return string(text)
	case opArray:
		return s.itemsAsRead(value)
	case opMap, opRecord:
		return s.entriesAsRead(value)
	default:
		return value
	}
}

func (s *step) itemsAsRead(value any) any {
	items, ok := value.([]any)
	if !ok {
		return nil
	}
	items = slices.Clone(items)
	for i, item := range items {
		items[i] = s.children[0].asRead(item)
	}
	return items
}

func (s *step) entriesAsRead(value any) any {
	entries, ok := value.(map[string]any)
	if !ok {
		return nil
	}
	entries = maps.Clone(entries)
	if s.op == opMap {
		for key, entry := range entries {
			entries[key] = s.children[1].asRead(entry)
		}
		return entries
	}
	for i, f := range s.avro.fields {
		if entry, given := entries[f.name]; given {
			entries[f.name] = s.children[i].asRead(entry)
		}
	}
	return entries
}

// bytesAsText decodes a default that has one character for each byte. It returns nil if that is no value of the type.
func (s *step) bytesAsText(value any) any {
	text, _ := value.(string)
	raw, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
	if err != nil {
		return nil
	}
	if s.avro.kind == "bytes" {
		raw = append(binary.AppendVarint(nil, int64(len(raw))), raw...)
	}
	d := &Decoder{rowLimit: math.MaxInt64}
	d.limits = new(limits.Limits{}.Filled())
	d.open(raw, nil)
	var spelt []byte
	if err := d.guard(func() { spelt = d.appendText(nil, s.op, s.avro) }); err != nil {
		return nil
	}
	return string(spelt)
}
