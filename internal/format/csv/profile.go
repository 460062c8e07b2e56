package csv

import (
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

// typeSet is some of the types that a column can be inferred to have. A string is what is left without them.
type typeSet uint8

const (
	booleans typeSet = 1 << iota
	numbers
	dates
	timestamps

	allTypes = booleans | numbers | dates | timestamps
)

// profile finds a type that holds each of some values exactly.
type profile struct {
	excluded  typeSet
	hasValues bool // other than NaN and the infinities, which are words too
	numbers   record.NumberSample
}

func (p *profile) allows(types typeSet) bool { return p.excluded&types == 0 }

// add takes a text that is not empty into account.
func (p *profile) add(text []byte, s *settings, n *numeral, mark, order convention) {
	if p.excluded == allTypes {
		return
	}
	var fits typeSet
	if _, ok := parseNotFinite(text); ok {
		p.numbers.AddNotFinite()
		p.excluded |= allTypes &^ numbers
		return
	}
	if _, ok := parseBoolean(text); ok {
		fits |= booleans
	}
	if p.allows(numbers) && n.parse(text, mark) && !n.isCode() {
		fits |= numbers
		p.numbers.Add(&n.Number)
	}
	if p.allows(dates) {
		if m, ok := s.dates.parse(text, order); ok && !m.hasClock {
			fits |= dates
		}
	}
	if p.allows(timestamps) {
		if m, ok := s.timestamps.parse(text, order); ok && m.Nanos%1000 == 0 {
			fits |= timestamps
		}
	}
	p.hasValues = true
	p.excluded |= allTypes &^ fits
}

func (p *profile) merge(other profile) {
	p.excluded |= other.excluded
	p.hasValues = p.hasValues || other.hasValues
	p.numbers.Merge(other.numbers)
}

// bestType prefers a date to a number, since digits are dates only by the user's pattern.
func (p *profile) bestType() schema.Type {
	switch {
	case !p.hasValues:
	case p.allows(booleans):
		return schema.Of(schema.Boolean)
	case p.allows(dates):
		return schema.Of(schema.Date)
	case p.allows(timestamps):
		return schema.Type{Kind: schema.Timestamp, Unit: schema.Micros}
	case p.allows(numbers):
		return p.numbers.Type()
	}
	return schema.Of(schema.String)
}
