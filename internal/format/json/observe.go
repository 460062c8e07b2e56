package json

import (
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

// maxShapes bounds a sample's memory. Past it, a new object that needs one more field is kept as JSON text.
const maxShapes = 50_000

// observer notes the values of well-formed records in shapes.
type observer struct {
	scanner
	maxDepth int
	shapes   int64 // how many have been ranked
}

func (o *observer) observe(s *shape) {
	c := o.peek()
	switch {
	case c == 'n':
		o.pass()
	case s.isOpen():
		o.observeOpen(s, c)
	case s.branches != nil && o.enterBranch(s.branches, &s.names):
		o.observeKnown(s, o.peek())
		o.skip('}')
	default:
		o.observeKnown(s, c)
	}
}

func (o *observer) observeKnown(s *shape, c byte) {
	switch kind := s.known.Kind; {
	case kind == schema.Timestamp && isQuote(c):
		text := o.text("", repairFaults)
		if spellsEpoch(text, s.epoch) {
			n, _ := record.ParseNumber(text)
			s.epochs.Add(&n)
		}
	case kind == schema.Timestamp && o.scanNumber():
		s.epochs.Add(&o.number)
	case kind == schema.List && c == '[':
		o.observeArray(s)
	case s.isAssumed && c == '[':
		o.observeAssumed(s)
	case c == '{' && (kind == schema.Map || kind == schema.Struct && !isUnion(*s.known)):
		o.observeObject(s)
	default:
		o.pass()
	}
}

func (o *observer) observeOpen(s *shape, c byte) {
	switch {
	case s.isText(), (c == '{' || c == '[') && s.depth >= o.maxDepth:
		s.kinds |= texts
		o.pass()
	case c == '{':
		s.kinds |= objects
		o.observeObject(s)
	case c == '[':
		s.kinds |= arrays
		o.observeArray(s)
	case isQuote(c):
		s.kinds |= kindOfText(o.text("", repairFaults))
	case o.word("true"), o.word("false"):
		s.kinds |= booleans
	case !o.scanNumber():
		s.kinds |= numbers
		s.numbers.AddNotFinite()
		o.pass()
	case o.number.Strict:
		s.kinds |= numbers
		s.numbers.Add(&o.number)
	default:
		s.kinds |= texts
	}
}

func (o *observer) observeArray(s *shape) {
	if s.item == nil {
		s.item = &shape{depth: s.depth + 1}
	}
	o.skip('[')
	for more := !o.skip(']'); more; more = o.more(']') {
		o.observe(s.item)
	}
}

// observeAssumed notes the objects of an array in the shape that was taken to be one of them.
func (o *observer) observeAssumed(s *shape) {
	s.kinds |= arrays
	o.skip('[')
	for more := !o.skip(']'); more; more = o.more(']') {
		if o.peek() == '{' {
			o.observeObject(s)
		} else {
			o.pass()
		}
	}
}

// observeObject matches names to fields just as [Decoder.readFields] does.
func (o *observer) observeObject(s *shape) {
	s.objects++
	var near []nearMatch
	o.skip('{')
	for more := !o.skip('}'); more; more = o.more('}') {
		s.members++
		start := o.pos
		name := o.name()
		i, exact := s.names.find(name)
		switch {
		case s.isMap:
			o.observe(s.item)
		case exact:
			o.observeField(s, s.fields[i])
		case i >= 0:
			near = append(near, nearMatch{index: i, pos: start})
			o.pass()
		default:
			o.observeNew(s, string(name), 0)
		}
	}
	end := o.pos
	for _, match := range near {
		o.pos = match.pos
		o.observeNear(s, match.index)
	}
	o.pos = end
}

func (o *observer) observeField(parent, f *shape) {
	f.lastObject = parent.objects
	if f.rank == unseen {
		o.shapes++
		f.rank = o.shapes
	}
	o.observe(f)
}

// observeNear makes a name in another letter case a field of its own only if an object has both.
func (o *observer) observeNear(s *shape, index int) {
	name := o.name()
	_, isField := s.names.find(name)
	switch {
	case s.isMap:
		o.observe(s.item)
	case isField: // it was in the object twice
	case s.fields[index].lastObject != s.objects:
		s.fields[index].wasNear = true
		o.observeField(s, s.fields[index])
	case s.fields[index].wasNear: // so some of its values were noted in the other field, and only text surely holds them
		o.observeNew(s, string(name), texts)
	default:
		o.observeNew(s, string(name), 0)
	}
}

// observeNew adds a field to a shape if it may have one more, and passes the value in any case.
func (o *observer) observeNew(s *shape, name string, seen kinds) {
	isTop := s.depth == 0
	most := roomIn(nil, isTop)
	switch {
	case s.isOpen() && len(s.fields) >= most:
		s.item = s.mapValues()
		s.isMap = true
		s.fields = nil
		s.names = nameIndex{}
		o.observe(s.item)
		return
	case s.isOpen() && o.shapes >= maxShapes:
		s.kinds |= texts
	case !mayNameColumn(name, isTop):
	case s.isOpen(), s.grows && len(s.fields) < most, s.grows && len(s.fields) < 2*most && o.peek() != 'n':
		// Fields that stay null become no columns, so they may take only half of the places.
		f := &shape{name: name, rank: unseen, depth: s.depth + 1, kinds: seen}
		s.names.add(name, len(s.fields))
		s.fields = append(s.fields, f)
		o.observeField(s, f)
		return
	}
	o.pass()
}
