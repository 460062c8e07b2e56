package json

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

type op uint8

const (
	opNull op = iota
	opBoolean
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opDecimal
	opDate
	opTime
	opTimestamp
	opStruct
	opList
	opMap
	opUnion
)

var ops = map[schema.Kind]struct {
	op     op
	wanted string
}{
	schema.Null:      {opNull, "null"},
	schema.Boolean:   {opBoolean, "true or false"},
	schema.Int:       {opInt, "a whole number of 32 bits"},
	schema.Long:      {opLong, "a whole number of 64 bits"},
	schema.Float:     {opFloat, "a float"},
	schema.Double:    {opDouble, "a double"},
	schema.String:    {opString, "a string"},
	schema.Bytes:     {opBytes, "a string in base 64"},
	schema.Decimal:   {opDecimal, "a decimal number"},
	schema.Date:      {opDate, "an ISO date"},
	schema.Time:      {opTime, "a time of day"},
	schema.Timestamp: {opTimestamp, "an ISO time or an epoch number"},
	schema.Struct:    {opStruct, "an object"},
	schema.List:      {opList, "an array"},
	schema.Map:       {opMap, "an object"},
}

// field is a column with the buffers that it appends to.
type field struct {
	rows.Builder
	op        op
	inferred  bool   // so it takes no value that it would change
	grows     bool   // a sample would add a field to it, or give it its first type
	quoted    string // its name as a record most likely spells it, with the colon
	low, high int64  // of an int or a long
	cells     int64
	kids      []*field
	branches  []string // see [branchFinder]

	place
	typ     schema.Type
	wanted  string
	epoch   record.Epoch
	parent  *field
	names   nameIndex
	noticed bool // a notice about it has been given
}

func newField(t schema.Type, at place, r *Rules) *field {
	f := &field{
		op:       ops[t.Kind].op,
		inferred: r.isInferred(at),
		grows:    r.mayGrow(at) && roomIn(t.Fields, at.path == "") > 0,
		quoted:   `"` + keyOf(t) + `":`,
		cells:    1,
		branches: r.branches[at.path],
		place:    at,
		typ:      t,
		wanted:   ops[t.Kind].wanted,
		epoch:    r.epochOf(t, at),
	}
	f.low, f.high = rangeOf(t)
	if slices.ContainsFunc([]byte(keyOf(t)), needsEscape) {
		f.quoted = "\x00\x00 which no record has"
	}
	switch {
	case isUnion(t):
		f.op = opUnion
		f.wanted = "a value of one of the union's types"
	case t.Kind == schema.Struct:
		f.names = indexNames(t.Fields)
	case t.Kind == schema.Decimal:
		f.wanted = "a number that fits " + t.String()
	case t.Storage == schema.Narrow || t.Storage == schema.Unsigned:
		f.wanted = "a whole number that fits " + t.String()
	}
	var columns []*rows.Builder
	for i, inner := range t.Fields {
		kid := newField(inner, r.placeOf(at, t, i), r)
		kid.parent = f
		f.kids = append(f.kids, kid)
		f.cells += kid.cells
		columns = append(columns, &kid.Builder)
	}
	f.Builder = rows.NewBuilder(t, t.Arrow(), columns...)
	return f
}

// rangeOf returns the least and the greatest whole number that a column takes.
func rangeOf(t schema.Type) (low, high int64) {
	high = math.MaxInt64
	if t.Kind == schema.Int {
		high = math.MaxInt32
	}
	switch {
	case t.Storage == schema.Narrow:
		high = 1<<(8*t.Size-1) - 1
	case t.Storage == schema.Unsigned && t.Size < t.Width():
		return 0, 1<<(8*t.Size) - 1
	case t.Storage == schema.Unsigned:
		return 0, high
	}
	return -high - 1, high
}

// appendPath spells where in its record the value lies that the field is reading, such as items[2].price.
func (f *field) appendPath(dst []byte) []byte {
	parent := f.parent
	if parent == nil {
		return dst
	}
	dst = parent.appendPath(dst)
	switch parent.op {
	case opList:
		dst = append(dst, '[')
		dst = strconv.AppendInt(dst, int64(f.N)-int64(parent.Offsets[parent.N]), 10)
		return append(dst, ']')
	case opMap:
		return appendStep(dst, string(parent.kids[0].keyAt(f.N)))
	case opStruct:
		return appendStep(dst, keyOf(f.typ))
	}
	return dst
}

// appendStep extends a path by a name. One that would be taken for more or less than one step is spelt ["a.b"].
func appendStep(path []byte, name string) []byte {
	if name == "" || strings.ContainsAny(name, ".[]") {
		path = append(path, '[')
		path = record.AppendQuoted(path, []byte(name))
		return append(path, ']')
	}
	if len(path) > 0 {
		path = append(path, '.')
	}
	return append(path, name...)
}

// keyAt spells one of a map's keys.
func (f *field) keyAt(i int) []byte {
	switch f.op {
	case opInt:
		return strconv.AppendInt(nil, int64(f.I32[i]), 10)
	case opLong:
		return strconv.AppendInt(nil, f.I64[i], 10)
	}
	return f.Data[f.Offsets[i]:f.Offsets[i+1]]
}

// repeatedKey returns a key, of those from first on, that equals an earlier one of them, or -1.
func (f *field) repeatedKey(first int) int {
	const few = 8 // are compared sooner than hashed
	if f.N-first <= few {
		for i := first + 1; i < f.N; i++ {
			for j := first; j < i; j++ {
				if bytes.Equal(f.keyAt(i), f.keyAt(j)) {
					return i
				}
			}
		}
		return -1
	}
	seen := make(map[string]bool, f.N-first)
	for i := first; i < f.N; i++ {
		key := string(f.keyAt(i))
		if seen[key] {
			return i
		}
		seen[key] = true
	}
	return -1
}
