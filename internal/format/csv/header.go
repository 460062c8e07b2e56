package csv

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxPreamble is how many rows may stand above the header.
const maxPreamble = 50

// headerPlace says which of a file's first rows is its header.
type headerPlace struct {
	index   int
	matches int  // how many of its names are columns that are settled
	unsure  bool // the rows may also be one column, whose values hold the delimiter
}

// findHeader goes by the names of the settled columns, and otherwise by how the rows look.
func (s *settings) findHeader(rows []row) headerPlace {
	place := s.headerByLook(rows)
	matches := make([]int, min(len(rows), maxPreamble+1))
	for i := range matches {
		matches[i] = s.countMatches(rows[i])
	}
	most := slices.Max(matches)
	named := slices.IndexFunc(matches, func(count int) bool { return 2*count > most })
	// One name below the first row may as well be a value.
	if named == 0 || named > 0 && (matches[named] > 1 || len(s.columns) == 1 && areTitles(rows[:named])) {
		return headerPlace{index: named, matches: matches[named]}
	}
	place.matches = matches[place.index]
	place.unsure = place.unsure && place.matches == 0
	return place
}

func (s *settings) countMatches(r row) int {
	matched := map[int]bool{}
	for _, c := range r.cells {
		if i, ok := s.indexes[fold(nameOf(c))]; ok {
			matched[i] = true
		}
	}
	return len(matched)
}

// headerByLook takes the first row, unless a wider table clearly starts below it.
func (s *settings) headerByLook(rows []row) headerPlace {
	width, _ := usualWidth(rows)
	widest := 1
	for i, r := range rows[:min(len(rows), maxPreamble+1)] {
		if r.filled() <= widest || r.isComment() && len(r.cells) != width {
			continue
		}
		widest = r.filled()
		if i == 0 {
			continue
		}
		starts, sure := s.startsTable(rows, i)
		if starts {
			return headerPlace{index: i, unsure: !sure}
		}
	}
	return headerPlace{}
}

// isComment reports whether a row starts as comments do. So may a header or a row of data.
func (r row) isComment() bool { return r.text[0] == '#' }

// startsTable reports whether a row, which is fuller than all above it, is a header below a preamble.
func (s *settings) startsTable(rows []row, i int) (starts, sure bool) {
	above := rows[:i]
	header := rows[i]
	below := rows[i+1:]
	afterGap := header.line > above[i-1].line+1
	width, _ := usualWidth(below)
	if len(below) > 0 && (width < header.reach() || width > len(header.cells)+1) {
		return false, false
	}
	body := s.shapeOf(below)
	if s.findData(above, header, body) != nil || isIndexHeader(above[i-1], header) {
		return false, false
	}
	if !areTitles(above) {
		isApart := afterGap && len(below) > 0 || areSparse(above, header) && s.looksLikeHeader(header, body)
		return isApart && !s.hasTypedCell(header), true
	}
	switch {
	case s.classOf(header.cells[0]).isTyped():
		return false, false
	case afterGap, s.looksLikeHeader(header, body), header.filled() > 2 && len(above[0].cells) > 1:
		return true, true
	}
	return len(above[0].cells) <= 1, false
}

// areTitles reports whether no row has more than one text, but for comments.
func areTitles(rows []row) bool {
	return !slices.ContainsFunc(rows, func(r row) bool { return r.filled() > 1 && !r.isComment() })
}

func areSparse(rows []row, header row) bool {
	most := header.filled() / 2
	return !slices.ContainsFunc(rows, func(r row) bool { return r.filled() > most })
}

// isIndexHeader reports whether a row names all columns of the next but the first, as pandas and R write a header.
func isIndexHeader(r, next row) bool {
	return len(r.cells) == len(next.cells) && isBlank(r.cells[0]) && r.filled() == len(r.cells)-1
}

// findData returns a row above a header that may be data, if there is one.
func (s *settings) findData(above []row, header row, body shape) *row {
	for i, r := range above {
		isFull := len(r.cells) == len(header.cells) && 2*r.filled() > len(header.cells) && !r.isComment()
		switch {
		case r.filled() > 1 && s.classOf(r.cells[0]).isTyped(),
			len(r.cells) >= header.reach() && s.looksLikeData(r, body),
			isFull && !s.looksLikeHeader(r, body):
			return &above[i]
		}
	}
	if len(above) > 2 && s.isTable(above) {
		return &above[1]
	}
	return nil
}

// isTable reports whether some rows are a header and values of their own.
func (s *settings) isTable(rows []row) bool {
	body := s.shapeOf(rows[1:])
	return s.looksLikeHeader(rows[0], body) && !slices.ContainsFunc(rows[1:], func(r row) bool { return !s.looksLikeData(r, body) })
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ", "\x00", "")

// nameOf returns a cell as a name: on one line, and with nothing invisible around it.
func nameOf(c cell) string {
	name := strings.TrimFunc(string(c.text), func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' })
	return lineBreaks.Replace(name)
}

// positionalName is Spark's name for a column that has none.
func positionalName(i int) string { return "_c" + strconv.Itoa(i) }

// namesOf gives each cell of a header a name that no other has in any letter case.
func (s *settings) namesOf(header row) []string {
	names := make([]string, len(header.cells))
	spelt := map[string]bool{}
	for i, c := range header.cells {
		names[i] = nameOf(c)
		spelt[fold(names[i])] = true
	}
	uses := map[string]int{}
	for i, name := range names {
		if name == "" {
			name = positionalName(i)
		}
		key := fold(name)
		isTaken := uses[key] > 0 || s.isAdded(name) || names[i] == "" && spelt[key]
		uses[key] = max(uses[key], 1)
		names[i] = name
		for isTaken {
			uses[key]++
			names[i] = fmt.Sprintf("%s_%d", name, uses[key])
			isTaken = spelt[fold(names[i])]
		}
	}
	return names
}
