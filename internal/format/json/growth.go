package json

import (
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// How far an inferred schema grows. A decoder asks for a new column exactly where a sample would add one, and rescues the
// value elsewhere. If the two disagreed, a file would be sampled again without end.
const (
	maxInferredSize  = schema.MaxEncodedSize / 2
	maxInferredDepth = 20
	maxColumns       = 1000
	maxStructWeight  = 400
	maxNameSize      = 255

	// dataKeyWeight is what a field whose name looks like data counts toward maxStructWeight. Any other counts 1.
	dataKeyWeight = 4
)

// mayNameColumn reports whether a key can be the name of an inferred field.
func mayNameColumn(name string, isTop bool) bool {
	return name != "" && len(name) <= maxNameSize && (!isTop || !isAddedColumn(name))
}

func isAddedColumn(name string) bool {
	return strings.EqualFold(name, format.RescuedColumn) || strings.EqualFold(name, format.CorruptColumn)
}

// looksLikeData reports whether a key is more likely an ID, a date or an address than the name of a field.
func looksLikeData(name string) bool {
	digits := 0
	for _, c := range []byte(name) {
		if c-'0' <= 9 {
			digits++
		}
	}
	return digits >= 4 || digits > 0 && name[0]-'0' <= 9 || strings.LastIndexByte(name, '@') > 0 || strings.Contains(name, "/")
}

func weightOf(name string, isTop bool) int {
	if !isTop && looksLikeData(name) {
		return dataKeyWeight
	}
	return 1
}

// roomIn returns the weight of the fields that a struct may still gain. It is full if that is not above 0.
func roomIn(fields []schema.Type, isTop bool) int {
	room := maxStructWeight
	if isTop {
		room = maxColumns
	}
	for _, f := range fields {
		room -= weightOf(keyOf(f), isTop)
	}
	return room
}

// sizeOf is about [schema.Type.EncodedSize]. Unlike that it is the sum of its parts, and the same once an epoch is decided.
func sizeOf(t schema.Type) int {
	size := len(`{"name":"","type":"boolean"},`) + sizeOfName(t.Name) + sizeOfName(t.Origin)
	switch {
	case t.Nested() || t.Origin != "":
		size += len(`,"fields":[]`)
	case t.Kind == schema.Timestamp || t.Kind == schema.Decimal:
		size += len(`,"precision":38,"scale":18`)
	}
	for _, f := range t.Fields {
		size += sizeOf(f)
	}
	return size
}

func sizeOfName(name string) int {
	size := len(name)
	for _, r := range name {
		if r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029", r) {
			size += len(`u0000`)
		}
	}
	return size
}
