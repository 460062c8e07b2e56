package csv

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/record"
)

// convention is how a column spells its numbers, or its dates.
type convention uint8

const (
	unsettled convention = iota
	decimalPoint
	decimalComma
	dayFirst
	monthFirst
	conventionCount
)

var conventionNames = [conventionCount]string{
	decimalPoint: "a decimal point", decimalComma: "a decimal comma", dayFirst: "the day first", monthFirst: "the month first",
}

// conventionsOf returns the two conventions that a column of a kind can have, if it has any.
func conventionsOf(kind schema.Kind) (a, b convention) {
	switch kind {
	case schema.Int, schema.Long, schema.Float, schema.Double, schema.Decimal:
		return decimalPoint, decimalComma
	case schema.Date, schema.Timestamp:
		return dayFirst, monthFirst
	}
	return unsettled, unsettled
}

// calendarOf returns the calendar of a date or a timestamp column.
func (s *settings) calendarOf(kind schema.Kind) *calendar {
	if kind == schema.Date {
		return &s.dates
	}
	return &s.timestamps
}

// givenConvention returns the convention that the user gave for columns of a kind, if any.
func (s *settings) givenConvention(kind schema.Kind) convention {
	first, _ := conventionsOf(kind)
	if first == dayFirst {
		return s.calendarOf(kind).order
	}
	return s.mark
}

// readable reports in which of its column's two conventions a text is a value. It is in neither if they make no difference.
func (s *settings) readable(text []byte, kind schema.Kind, n *numeral) (inFirst, inSecond bool) {
	if first, _ := conventionsOf(kind); first == decimalPoint {
		if bytes.IndexByte(text, '.') < 0 && bytes.IndexByte(text, ',') < 0 {
			return false, false
		}
		return n.parse(text, decimalPoint), n.parse(text, decimalComma)
	}
	dates := s.calendarOf(kind)
	if _, ok := dates.parse(text, unsettled); ok {
		return false, false
	}
	_, inFirst = dates.parse(text, dayFirst)
	_, inSecond = dates.parse(text, monthFirst)
	return inFirst, inSecond
}

// evidence is what has been seen of one column.
type evidence struct {
	column  *column
	settled convention
	shown   [conventionCount]int // how many values can be read in just that way

	// These are about its values that can be read in both ways.
	example     string
	exampleLine int64
	isContested bool // custom does not say which way is meant
}

// survey settles one convention for each column of a file. The column's own values decide, then those of the other columns,
// and then custom. It reads past the first rows only as far as a decoder's question takes. The answers do not depend on the
// order of the questions, since a column is settled for good by the first value that shows its convention.
type survey struct {
	settings *settings
	layout   *layout
	reopen   func() (*record.Text, error)

	mu       sync.Mutex
	columns  []evidence            // one for each cell of a row
	shown    [conventionCount]bool // by any column
	numeral  numeral
	text     *record.Text
	rest     *body // nil until the first rows have not sufficed
	seenLine int64
	seenAll  bool
	err      error
}

// newSurvey looks at the first rows, and fails if the file leaves one of their values in doubt.
func newSurvey(l *layout, b *binding, s *settings, reopen func() (*record.Text, error)) (*survey, error) {
	v := &survey{settings: s, layout: l, reopen: reopen, columns: make([]evidence, len(b.columns)), seenAll: l.isAll}
	for i := range b.columns {
		v.columns[i] = evidence{column: &b.columns[i], settled: s.givenConvention(b.columns[i].Kind)}
	}
	for _, r := range l.body {
		if len(r.cells) == l.width {
			v.add(r.cells, r.line)
		}
		v.seenLine = r.line
	}
	for i := range v.columns {
		if err := v.settleByFirstRows(&v.columns[i]); err != nil {
			return nil, err
		}
	}
	for i, e := range v.columns {
		if e.example != "" && e.column.use == decoded {
			v.conventionOf(i)
		}
	}
	return v, v.err
}

func (v *survey) add(cells []cell, line int64) {
	for i := range v.columns {
		e := &v.columns[i]
		first, second := conventionsOf(e.column.Kind)
		if e.settled != unsettled || first == unsettled {
			continue
		}
		text := v.settings.value(cells[i])
		if len(text) == 0 {
			continue
		}
		inFirst, inSecond := v.settings.readable(text, e.column.Kind, &v.numeral)
		switch {
		case inFirst && inSecond:
			e.addDoubt(text, line, v.isCustomary(text, first))
		case inFirst:
			e.shown[first]++
			v.shown[first] = true
		case inSecond:
			e.shown[second]++
			v.shown[second] = true
		}
		if v.rest != nil {
			e.settled = e.mostShown()
		}
	}
}

func (e *evidence) addDoubt(text []byte, line int64, isCustomary bool) {
	if e.example == "" || !isCustomary && !e.isContested {
		e.example = fault.Clip(string(text), 60)
		e.exampleLine = line
	}
	e.isContested = e.isContested || !isCustomary
}

// isCustomary reports whether a text that can be read in both ways is all but always meant in the first. That holds for
// 01.02.2024, and for 1.234 unless the file has the semicolons that go with decimal commas.
func (v *survey) isCustomary(text []byte, first convention) bool {
	if first == dayFirst {
		return bytes.IndexByte(text[:3], '.') >= 0
	}
	return bytes.IndexByte(text, ',') < 0 && v.layout.delimiter != ';'
}

func (e *evidence) mostShown() convention {
	first, second := conventionsOf(e.column.Kind)
	switch {
	case e.shown[second] > e.shown[first]:
		return second
	case e.shown[first] > 0:
		return first
	}
	return unsettled
}

func (v *survey) settleByFirstRows(e *evidence) error {
	if e.settled != unsettled {
		return nil
	}
	first, second := conventionsOf(e.column.Kind)
	if e.shown[first] > 0 && e.shown[second] > 0 && e.example != "" && e.column.use == decoded {
		return e.doubt(fmt.Sprintf("the column has values with %s and with %s", conventionNames[first], conventionNames[second]))
	}
	e.settled = e.mostShown()
	if e.settled == unsettled && first == decimalPoint && !e.isContested && v.shown[decimalPoint] && !v.shown[decimalComma] {
		e.settled = decimalPoint // which spares the usual file a second reading
	}
	return nil
}

// settledSoFar returns each cell's convention, where it has one.
func (v *survey) settledSoFar() []convention {
	v.mu.Lock()
	defer v.mu.Unlock()
	conventions := make([]convention, len(v.columns))
	for i, e := range v.columns {
		conventions[i] = e.settled
	}
	return conventions
}

// conventionOf settles the convention of a cell's column. If it cannot, the survey has failed.
func (v *survey) conventionOf(i int) convention {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := &v.columns[i]
	for e.settled == unsettled && !v.seenAll && v.err == nil {
		v.err = v.addNextRow()
	}
	if e.settled == unsettled && v.err == nil {
		v.err = v.settleByOthers(e)
	}
	return e.settled
}

func (v *survey) addNextRow() error {
	if v.rest == nil {
		text, err := v.reopen()
		if err != nil {
			return err
		}
		v.text = text
		v.rest = newBody(text, v.layout, v.settings.limits, ignoreNotice)
	}
	cells, line, err := v.rest.nextCells()
	switch {
	case err != nil:
		return v.text.Blame(err)
	case cells == nil:
		v.seenAll = true
	case line > v.seenLine:
		v.add(cells, line)
	}
	return nil
}

func (v *survey) settleByOthers(e *evidence) error {
	first, second := conventionsOf(e.column.Kind)
	switch {
	case v.shown[first] && v.shown[second]:
		return e.doubt("the file's other columns have both")
	case v.shown[second] && (second != monthFirst || e.isContested):
		e.settled = second
	case v.shown[first], !e.isContested:
		e.settled = first
	default:
		return e.doubt("nothing in the file shows which")
	}
	return nil
}

// doubt is the fault of a column whose values can be read in two ways.
func (e *evidence) doubt(why string) error {
	first, second := conventionsOf(e.column.Kind)
	remedy := "--decimal-comma or --decimal-comma=false"
	switch e.column.Kind {
	case schema.Date:
		remedy = "--date-format, such as dd/MM/yyyy or MM/dd/yyyy"
	case schema.Timestamp:
		remedy = "--timestamp-format, such as 'dd/MM/yyyy HH:mm' or 'MM/dd/yyyy HH:mm'"
	}
	return faultAt(e.exampleLine, fault.Schema, "%q in the column %q is ambiguous: it may have %s or %s, and %s; say which with %s",
		e.example, e.column.Name, conventionNames[first], conventionNames[second], why, remedy).In(e.column.Name, 0)
}

// failure returns what has kept the survey from settling a column, if anything.
func (v *survey) failure() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.err
}
