package csv

import (
	"cmp"
	"io"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// NewSample implements [format.Inferrer].
func (Format) NewSample(config format.Config) (format.Sample, error) {
	s, err := newSettings(config)
	if err != nil {
		return nil, err
	}
	m := &sample{settings: s, byName: map[string]*sampledColumn{}}
	for _, t := range s.columns {
		m.add(&sampledColumn{Type: t})
	}
	return m, nil
}

// sample is a [format.Sample].
type sample struct {
	settings *settings
	columns  []*sampledColumn
	byName   map[string]*sampledColumn // folded
	numeral  numeral
}

// sampledColumn is what a sample knows of one column. It has no kind while its values are to decide that.
type sampledColumn struct {
	schema.Type
	values profile
	epochs record.EpochSample
}

// sampledCell is what a sample has seen of one column in one file.
type sampledCell struct {
	column *sampledColumn // nil while there is none

	// readings are its values with a decimal point and the day first, and with a decimal comma and the month first.
	readings [2]profile
}

func (m *sample) add(c *sampledColumn) {
	m.columns = append(m.columns, c)
	m.byName[fold(c.Name)] = c
}

// column returns the column of a name, which it adds if there is none and the user gave no schema.
func (m *sample) column(name string) *sampledColumn {
	c := m.byName[fold(name)]
	if c == nil && m.settings.infers() {
		c = &sampledColumn{Type: m.settings.overrides[fold(name)].Named(name)}
		m.add(c)
	}
	return c
}

// AddFile implements [format.Sample].
func (m *sample) AddFile(file io.ReaderAt, size, maxBytes int64) error {
	start, err := readHead(file, size, m.settings)
	if err != nil {
		return err
	}
	l, err := findLayout(start, m.settings)
	if err != nil {
		return err
	}
	if len(m.columns) > maxColumns {
		return fault.Filef(fault.Limit, "the files have more than %d columns between them", maxColumns)
	}
	seen := make([]sampledCell, min(len(l.names), l.width))
	for i, name := range l.names[:l.named] {
		seen[i].column = m.column(name)
	}
	defer settleReadings(seen)
	rows := newBody(start.whole(), l, m.settings.limits, ignoreNotice)
	for rows.size < maxBytes {
		cells, _, err := rows.nextCells()
		if err != nil {
			return start.text.Blame(err)
		}
		if cells == nil {
			return nil
		}
		for i := range seen {
			m.addCell(&seen[i], l.names[i], m.settings.value(cells[i]))
		}
	}
	return nil
}

func (m *sample) addCell(seen *sampledCell, name string, text []byte) {
	if len(text) == 0 {
		return
	}
	if seen.column == nil {
		seen.column = m.column(name)
	}
	s := m.settings
	switch c := seen.column; {
	case c == nil:
	case c.Kind == "":
		seen.readings[0].add(text, s, &m.numeral, cmp.Or(s.mark, decimalPoint), dayFirst)
		seen.readings[1].add(text, s, &m.numeral, cmp.Or(s.mark, decimalComma), monthFirst)
	case c.Kind == schema.Timestamp && m.numeral.parsePlain(text) && !s.timestamps.isTime(text):
		_, isCompact := parseCompact(text)
		if !isCompact || !s.timestamps.takesCompact(s.epochOf(c.Type)) {
			c.epochs.Add(&m.numeral.Number)
		}
	}
}

// settleReadings gives each column the values of one file, in the reading that they or those of the other columns show.
// If none do, the column's type must hold both.
func settleReadings(seen []sampledCell) {
	var shown [2]bool
	for _, cell := range seen {
		for i, reading := range cell.readings {
			shown[i] = shown[i] || reading.allows(numbers) && !cell.readings[1-i].allows(numbers)
		}
	}
	for _, cell := range seen {
		if cell.column == nil {
			continue
		}
		for i, reading := range cell.readings {
			other := cell.readings[1-i]
			isOutvoted := shown[1-i] && !shown[i] && other.allows(numbers)
			if !isOutvoted && (reading.excluded != allTypes || other.excluded == allTypes) {
				cell.column.values.merge(reading)
			}
		}
	}
}

// Columns implements [format.Sample].
func (m *sample) Columns() *schema.Type {
	row := schema.Of(schema.Struct)
	for _, c := range m.columns {
		t := c.Type
		if t.Kind == "" {
			t = c.values.bestType().Named(c.Name)
		}
		if t.Kind == schema.Timestamp && !m.settings.epochOf(t).Stated {
			t.Epoch = c.epochs.Unit(t.Epoch)
		}
		row.Fields = append(row.Fields, t)
	}
	return &row
}
