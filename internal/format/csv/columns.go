package csv

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// use is what becomes of a cell.
type use uint8

const (
	decoded  use = iota
	unwanted     // nothing needs its column
	unknown      // the user's schema lacks its column
	awaited      // it has no name, and becomes a column with its first value
)

// column says how one cell of each row is read.
type column struct {
	schema.Type
	use      use
	index    int  // in the decoder's row
	inferred bool // a value that its type would change in any way does not fit
	epoch    record.Epoch
}

// binding pairs the cells of a file's rows with the columns of a schema.
type binding struct {
	row     schema.Type // of the decoder
	columns []column    // one for each cell that has a name
	missing []column    // the columns of the row that no cell has
}

// bind gives [format.ErrMustInfer] if the file has a column whose type is not settled.
func bind(l *layout, s *settings) (*binding, error) {
	b := &binding{row: schema.Of(schema.Struct)}
	places := b.addFields(s)
	present := make([]bool, len(s.columns))
	for i, name := range l.names[:min(len(l.names), l.width)] {
		c := column{Type: schema.Of(schema.String).Named(name)}
		at, isSettled := s.indexes[fold(name)]
		switch {
		case isSettled && !present[at]:
			present[at] = true
			c = s.newColumn(s.columns[at], places[at])
		case isSettled, !s.infers():
			c.use = unknown
		case !s.wants(name):
			c.use = unwanted
		case i >= l.named:
			c.use = awaited
		default:
			return nil, format.ErrMustInfer
		}
		b.columns = append(b.columns, c)
	}
	for at, isPresent := range present {
		if !isPresent && places[at] >= 0 {
			b.missing = append(b.missing, s.newColumn(s.columns[at], places[at]))
		}
	}
	if s.Rescues() {
		b.row.Fields = append(b.row.Fields, record.RescuedType())
	}
	return b, nil
}

// newColumn takes the column's place in the decoder's row, or -1.
func (s *settings) newColumn(t schema.Type, index int) column {
	c := column{Type: t, index: index, inferred: s.isInferred(t.Name), epoch: s.epochOf(t)}
	if index < 0 {
		c.use = unwanted
	}
	return c
}

// fallback returns the cell that stands in for a column which a file lacks: its Avro default, if that is a text, a number or a
// boolean, and otherwise a null.
func (c column) fallback() cell {
	switch c.Kind {
	case schema.String:
		var text string
		err := json.Unmarshal([]byte(c.Default), &text)
		return cell{text: []byte(text), quoted: err == nil}
	case schema.Boolean, schema.Int, schema.Long, schema.Float, schema.Double:
		return cell{text: []byte(c.Default)}
	}
	return cell{}
}

func (s *settings) wants(name string) bool { return s.Wanted == nil || s.Wanted(name) }

// addFields puts the wanted columns in the row. It returns the place there of each of the settings' columns, or -1.
func (b *binding) addFields(s *settings) []int {
	wantsNone := !slices.ContainsFunc(s.columns, func(t schema.Type) bool { return s.wants(t.Name) })
	places := make([]int, len(s.columns))
	for i, field := range s.columns {
		if !s.wants(field.Name) && (!wantsNone || i > 0) { // a row needs one column
			places[i] = -1
			continue
		}
		if field.Kind == schema.Timestamp {
			field.Epoch = s.epochOf(field).Kept()
		}
		places[i] = len(b.row.Fields)
		b.row.Fields = append(b.row.Fields, field)
	}
	return places
}

// addNotices tells what a file's first rows show that the user may not expect.
func addNotices(reading *record.Reading, l *layout, b *binding, s *settings) {
	if len(l.preamble) > 0 {
		reading.AddNotice(fmt.Sprintf("the header is on line %d; what stands above it was passed over, starting with %.80q",
			l.header.line, l.preamble[0].text))
	}
	if len(b.missing) > 0 && !s.infers() && len(l.body) > 0 {
		var names []string
		for _, c := range b.missing {
			names = append(names, c.Name)
		}
		reading.AddNotice(fmt.Sprintf("a header lacks columns of the schema, so its file has no values for them: %q", names))
	}
	rows := ofWidth(l.body, l.width)
	for i, c := range b.columns {
		if c.use != decoded || !c.inferred || c.Kind != schema.String {
			continue
		}
		if word := s.strayWord(rows, i); word != nil {
			reading.AddNotice(fmt.Sprintf("the column %q is a STRING, since it has texts such as %.40q among its values: for a new "+
				"table, --null makes such a text null, and --types gives the column another type", c.Name, word))
		}
	}
}

// strayWord returns the first word in a column, if most of its cells are of one other class.
func (s *settings) strayWord(rows []row, i int) []byte {
	var word []byte
	var counts [classCount]int
	for _, r := range rows {
		c := s.classOf(r.cells[i])
		counts[c]++
		if c == wordClass && word == nil {
			word = r.cells[i].text
		}
	}
	if slices.Max(counts[numberClass:]) <= counts[wordClass] {
		return nil
	}
	return word
}
