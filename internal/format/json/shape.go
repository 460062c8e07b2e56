package json

import (
	"github.com/millrace-io/millrace/internal/data/isotime"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

// kinds is a set of the kinds of value that inference tells apart.
type kinds uint8

const (
	booleans kinds = 1 << iota
	numbers
	texts // also whatever has to be kept as JSON text
	dates
	localTimes
	instants
	arrays
	objects
)

// shape is what a sample has seen at one place in its records.
type shape struct {
	name  string
	rank  int64 // orders fields: 0 if the column was settled, and otherwise by when it was first seen
	depth int

	// known is the column's type, if it has one. Only its epoch may change, and its fields if it grows.
	known    *schema.Type
	grows    bool
	epoch    record.Epoch
	branches []string

	// isAssumed says that it is a struct only because --types names a field in it. It may turn out to be an array of such.
	isAssumed bool

	kinds   kinds
	numbers record.NumberSample
	epochs  record.EpochSample
	item    *shape // of an array, or of a map

	fields  []*shape
	names   nameIndex
	isMap   bool
	objects int64 // how many it has seen
	members int64 // how many fields those had

	lastObject int64 // the last of its parent's objects that had it
	wasNear    bool  // it has been given the value of a name in another letter case
}

// unseen is the rank of a column that only --types has named.
const unseen = 1 << 62

func knownShape(t schema.Type, at place, depth int, r *Rules) *shape {
	s := &shape{
		name:     keyOf(t),
		depth:    depth,
		known:    &t,
		grows:    r.mayGrow(at),
		epoch:    r.epochOf(t, at),
		branches: r.branches[at.path],
		isMap:    t.Kind == schema.Map,
	}
	if r.added[at.path] && r.infers {
		s.rank = unseen
		s.isAssumed = !at.overridden
	}
	if isUnion(t) {
		return s
	}
	for i, inner := range t.Fields {
		kid := knownShape(inner, r.placeOf(at, t, i), depth+1, r)
		if t.Kind == schema.Struct {
			s.fields = append(s.fields, kid)
		} else {
			s.item = kid // a map's values come after its keys
		}
	}
	if t.Kind == schema.Struct {
		s.names = indexNames(t.Fields)
	}
	return s
}

// isOpen reports whether the values decide the shape's type.
func (s *shape) isOpen() bool { return s.known == nil || s.known.Kind == schema.Null && s.grows }

// isText reports whether an open shape can only become a string.
func (s *shape) isText() bool { return s.kinds&texts != 0 || s.kinds&(s.kinds-1) != 0 }

// canLearn reports whether any record could change the shape's type.
func (s *shape) canLearn() bool {
	if s.grows || s.known.Kind == schema.Timestamp && s.epoch.Kept() == "" {
		return true
	}
	for _, f := range s.fields {
		if f.canLearn() {
			return true
		}
	}
	return s.item != nil && s.item.canLearn()
}

// mapValues returns the shape of the values of all fields together. Values that hold others are kept as JSON text.
func (s *shape) mapValues() *shape {
	values := &shape{depth: maxInferredDepth}
	for _, f := range s.fields {
		values.kinds |= f.kinds
		values.numbers.Merge(f.numbers)
	}
	if values.kinds&(arrays|objects) != 0 {
		values.kinds = texts
	}
	return values
}

// hasEverNewKeys reports whether the keys of an open shape's objects are data, and not the names of fields.
func (s *shape) hasEverNewKeys() bool {
	const (
		fewKeys    = 16
		manyKeys   = 100
		fewObjects = 8
	)
	var weight, dataKeys int64
	for _, f := range s.fields {
		weight += int64(weightOf(f.name, false))
		if looksLikeData(f.name) {
			dataKeys++
		}
	}
	keys := int64(len(s.fields))
	rarelyRepeat := keys >= fewKeys && s.objects >= fewObjects && 2*s.members < 3*keys
	areSparse := keys > manyKeys && 10*s.members < keys*s.objects
	return weight >= maxStructWeight || 2*dataKeys > keys || rarelyRepeat || areSparse
}

// kindOfText tells a string that a date or a timestamp would keep whole from any other.
func kindOfText(text []byte) kinds {
	t, ok := isotime.ParsePlain(text)
	switch {
	case !ok || t.Nanos%1000 != 0:
		return texts
	case len(text) == len("2024-05-20"):
		return dates
	case t.Zoned:
		return instants
	}
	return localTimes
}
