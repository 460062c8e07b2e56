package csv

import "slices"

// class is roughly what a cell holds.
type class uint8

const (
	emptyClass class = iota
	wordClass
	numberClass
	timeClass
	booleanClass
	classCount
)

// isTyped reports whether a cell is more likely a value than a name.
func (c class) isTyped() bool { return c > wordClass }

func (s *settings) classOf(c cell) class {
	text := s.value(c)
	if len(text) == 0 {
		return emptyClass
	}
	_, isBoolean := parseBoolean(text)
	switch {
	case isBoolean:
		return booleanClass
	case isNumber(text):
		return numberClass
	case s.timestamps.isTime(text):
		return timeClass
	}
	return wordClass
}

// filled counts the cells that are not empty.
func (r row) filled() int {
	count := 0
	for _, c := range r.cells {
		if !isBlank(c) {
			count++
		}
	}
	return count
}

// reach counts the cells up to the last one that is not empty.
func (r row) reach() int {
	count := len(r.cells)
	for count > 0 && isBlank(r.cells[count-1]) {
		count--
	}
	return count
}

func isBlank(c cell) bool { return len(trim(c.text)) == 0 }

// usualWidth returns the number of cells that the most rows have, and how many have it. Of two, it is the one that got there first.
func usualWidth(rows []row) (width, count int) {
	counts := map[int]int{}
	for _, r := range rows {
		counts[len(r.cells)]++
		if r.err == nil && counts[len(r.cells)] > count {
			width = len(r.cells)
			count = counts[width]
		}
	}
	return width, count
}

// ofWidth returns the rows that have a number of cells.
func ofWidth(rows []row, width int) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return len(r.cells) != width })
}

// shape is the class that most cells of each column have.
type shape []class

// shapeOf looks at the first few rows that have the usual width.
func (s *settings) shapeOf(rows []row) shape {
	const few = 20
	width, count := usualWidth(rows)
	rows = ofWidth(rows, width)[:min(count, few)]
	classes := make(shape, width)
	for i := range classes {
		var counts [classCount]int
		for _, r := range rows {
			counts[s.classOf(r.cells[i])]++
		}
		classes[i] = wordClass
		for c := numberClass; c < classCount; c++ {
			if 2*counts[c] > len(rows)-counts[emptyClass] {
				classes[i] = c
			}
		}
	}
	return classes
}

func (sh shape) typedColumns() int {
	count := 0
	for _, c := range sh {
		if c.isTyped() {
			count++
		}
	}
	return count
}

// compare counts the cells of a row that have the class of their typed column, and those that have another.
func (s *settings) compare(r row, sh shape) (alike, unlike int) {
	for i, c := range r.cells[:min(len(r.cells), len(sh))] {
		if !sh[i].isTyped() {
			continue
		}
		switch s.classOf(c) {
		case sh[i]:
			alike++
		case emptyClass:
		default:
			unlike++
		}
	}
	return alike, unlike
}

// looksLikeData reports whether a row has values where the rows of a shape have them.
func (s *settings) looksLikeData(r row, sh shape) bool {
	alike, unlike := s.compare(r, sh)
	return alike > 0 && alike >= unlike
}

// looksLikeHeader reports whether a row has names where the rows of a shape have values.
func (s *settings) looksLikeHeader(r row, sh shape) bool {
	alike, unlike := s.compare(r, sh)
	return unlike > alike
}

func (s *settings) hasTypedCell(r row) bool {
	return slices.ContainsFunc(r.cells, func(c cell) bool { return s.classOf(c).isTyped() })
}
