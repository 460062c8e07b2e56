package json

import "slices"

// maxSpent bounds the bytes of a record that are read in vain, since unions within unions could take for ever.
const maxSpent = 512 << 20

// wrapper looks for Avro's JSON encoding of a union's value, such as {"string": "x"}. If the next value is an object with
// one field, whose name choose takes, it moves on to that field's value and returns the choice. Otherwise it returns -1.
func (s *scanner) wrapper(choose func(name []byte) int) int {
	start := s.pos
	if s.skip('{') && isQuote(s.peek()) {
		if choice := choose(s.name()); choice >= 0 {
			value := s.pos
			s.pass()
			if s.skip('}') {
				s.pos = value
				return choice
			}
		}
	}
	s.pos = start
	return -1
}

// enterBranch is [scanner.wrapper] for a union that is one column. A name that the column has as a field is no wrapper.
func (s *scanner) enterBranch(branches []string, fields *nameIndex) bool {
	return s.wrapper(func(name []byte) int {
		if _, isField := fields.find(name); isField {
			return -1
		}
		return slices.Index(branches, shortName(string(name)))
	}) >= 0
}

// readWrapped reads the next value if it is wrapped in the name of one of the column's branches, and reports whether it is.
func (d *Decoder) readWrapped(f *field) bool {
	start := d.pos
	if !d.enterBranch(f.branches, &f.names) {
		return false
	}
	if f.op == opMap && d.peek() != '{' { // a plain map whose one key is "map"
		d.pos = start
		return false
	}
	branches := f.branches
	outer := d.manner
	f.branches = nil // what is inside is not wrapped again
	defer func() { f.branches = branches }()
	d.avroForm = true
	d.read(f)
	d.manner = outer
	d.expect('}', "a closing bracket")
	return true
}

// readUnion gives a value to the member that it names, or else to the one that takes it with the least change.
func (d *Decoder) readUnion(f *field) bool {
	member := d.tryNamedMember(f)
	if member == nil {
		member = d.tryMembers(f)
	}
	if member == nil {
		return false
	}
	for _, other := range f.kids {
		if other != member {
			other.AppendNull()
		}
	}
	return true
}

func (d *Decoder) tryNamedMember(f *field) *field {
	start := d.pos
	i := d.wrapper(func(name []byte) int {
		if i := slices.IndexFunc(f.kids, func(m *field) bool { return m.typ.Origin == string(name) }); i >= 0 {
			return i
		}
		return slices.IndexFunc(f.kids, func(m *field) bool { return shortName(m.typ.Origin) == string(name) })
	})
	if i >= 0 && d.try(f.kids[i], manner{avroForm: true}, false) {
		d.expect('}', "a closing bracket")
		return f.kids[i]
	}
	d.pos = start
	return nil
}

// tryMembers prefers a member that takes all of the value exactly, then one of the value's own JSON type, then any.
func (d *Decoder) tryMembers(f *field) *field {
	for _, round := range [...]struct{ exact, native bool }{{true, true}, {false, true}, {false, d.native}} {
		how := d.manner
		how.native = round.native
		for _, member := range f.kids {
			if round.exact && (member.op == opFloat || member.op == opDouble) {
				continue
			}
			if d.try(member, how, round.exact) {
				return member
			}
		}
	}
	return nil
}

// try reads the next value into a column, or else leaves no trace. With whole, no field of the value may be left out.
func (d *Decoder) try(f *field, how manner, whole bool) bool {
	var (
		outer   = d.manner
		start   = d.pos
		count   = f.N
		leftOut = d.leftOut
		unknown = len(d.notes.Unknown)
		near    = len(d.near)
		rescued = d.rescue.Len()
	)
	d.manner = how
	d.trying = true
	cause := attempt(func() { d.read(f) })
	d.manner = outer
	if d.past {
		panic(cause)
	}
	if cause == "" && (!whole || d.leftOut == leftOut) {
		return true
	}
	d.spent += int64(d.pos-start) + 1
	if d.spent > maxSpent {
		failf("the record is too large for its unions")
	}
	f.Truncate(count)
	d.pos = start
	d.leftOut = leftOut
	d.notes.Unknown = d.notes.Unknown[:unknown]
	d.near = d.near[:near]
	d.rescue.Truncate(rescued)
	return false
}
