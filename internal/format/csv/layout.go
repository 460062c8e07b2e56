package csv

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
)

var usualDelimiters = []byte{',', ';', '\t', '|'}

// excelHint is the first line by which a file tells Excel its delimiter.
var excelHint = regexp.MustCompile(`(?i)^"?sep=([[:punct:]\t ])"?[,;\t]*(?:[\r\n]|$)`)

// layout is what a file's first rows say about all of it.
type layout struct {
	dialect
	preamble []row
	header   row   // it has no cells if there is none
	body     []row // the first rows of data
	isAll    bool  // the file has no others
	bodyLine int64 // no row of data starts before this line

	names []string // of the cells of a row; any further cells must be empty
	named int      // how many of those are columns even while they are empty; the others may come of a trailing delimiter
	width int      // how many cells a row has

	headerPlace
	fitting int // how many of the first rows have that width, the header included
	shape   shape
}

func findLayout(h *head, s *settings) (*layout, error) {
	delimiters := usualDelimiters
	var hintLine int64
	if hint := excelHint.FindSubmatch(h.start()); hint != nil {
		delimiters = []byte{hint[1][0]}
		hintLine = 1
	}
	if s.delimiter != 0 {
		delimiters = []byte{s.delimiter}
	}
	var candidates []*layout
	for i, delimiter := range delimiters {
		if i > 0 && bytes.IndexByte(h.kept, delimiter) < 0 {
			continue
		}
		rows, isAll, err := h.rows(dialect{delimiter: delimiter, quote: s.quote}, hintLine, s)
		if err != nil {
			return nil, err
		}
		candidate := s.newLayout(delimiter, rows)
		candidate.isAll = isAll
		candidate.bodyLine = max(hintLine, candidate.header.line) + 1
		candidate.unsure = candidate.unsure && len(delimiters) > 1
		candidates = append(candidates, candidate)
	}
	best, err := choose(candidates)
	if err != nil {
		return nil, err
	}
	return best, s.checkLayout(best)
}

// newLayout returns the layout that a file has if its delimiter is a certain one.
func (s *settings) newLayout(delimiter byte, rows []row) *layout {
	l := &layout{dialect: dialect{delimiter: delimiter, quote: s.quote}, body: rows}
	switch {
	case len(rows) == 0:
		return l
	case s.hasHeader():
		l.headerPlace = s.findHeader(rows)
		l.preamble = rows[:l.index]
		l.header = rows[l.index]
		l.body = rows[l.index+1:]
		l.names = s.namesOf(l.header)
		l.named = l.header.reach()
		l.fitting = 1
	case s.infers():
		width, _ := usualWidth(rows)
		for i := range width {
			l.names = append(l.names, positionalName(i))
		}
		l.named = max(width-1, 0)
	default:
		for _, column := range s.columns {
			l.names = append(l.names, column.Name)
		}
		l.named = len(l.names)
	}
	l.width = l.findWidth()
	l.fitting += len(ofWidth(l.body, l.width))
	l.padded = l.isPadded()
	l.shape = s.shapeOf(l.body)
	return l
}

// findWidth allows for a trailing delimiter that only the header has, or only the rows.
func (l *layout) findWidth() int {
	whole := slices.DeleteFunc(slices.Clone(l.body), func(r row) bool { return !r.hasLineEnd }) // the last may be cut short
	width, count := usualWidth(whole)
	hasNoName := func(r row) bool { return r.reach() > len(l.names) }
	if 2*count <= len(whole) || width < l.named || slices.ContainsFunc(ofWidth(whole, width), hasNoName) {
		return len(l.names)
	}
	return width
}

// isPadded reports whether a space follows every delimiter.
func (l *layout) isPadded() bool {
	spaces := 0
	for _, r := range append(ofWidth(l.body, l.width), l.header) {
		for i, c := range r.cells {
			switch {
			case i == 0 || c.quoted || len(c.text) == 0:
			case c.text[0] == ' ':
				spaces++
			default:
				return false
			}
		}
	}
	return spaces > 0
}

// standing says how well a layout explains a file, before its rows are counted.
func (l *layout) standing() int {
	switch {
	case l.fitting == 0 && len(l.body) > 0, l.width == 1:
		return 0
	case l.unsure:
		return 1
	}
	return 2
}

// choose returns the layout that explains a file best, unless another does so about as well.
func choose(candidates []*layout) (*layout, error) {
	slices.SortStableFunc(candidates, func(a, b *layout) int {
		order := cmp.Or(b.matches-a.matches, b.standing()-a.standing())
		if order == 0 && a.standing() > 0 {
			return b.fitting - a.fitting
		}
		return order
	})
	best := candidates[0]
	for _, other := range candidates[1:] {
		if best.isRivalledBy(other) {
			return nil, fault.Filef(fault.Schema, "the cells may be separated by %q or by %q: say which with --delimiter",
				best.delimiter, other.delimiter)
		}
	}
	return best, nil
}

func (l *layout) isRivalledBy(other *layout) bool {
	if l.standing() == 0 || l.width == 0 || other.standing() != l.standing() || other.matches != l.matches {
		return false
	}
	isClose := 10*other.fitting >= 9*l.fitting && other.header.line == l.header.line
	isBetterTyped := other.fitting > 1 && other.fitting+other.index >= l.fitting && other.shape.typedColumns() > l.shape.typedColumns()
	return other.fitting == l.fitting || isClose || isBetterTyped
}

// checkLayout refuses a header that is damaged, or that may be none.
func (s *settings) checkLayout(l *layout) error {
	header := l.header
	switch {
	case max(l.width, len(l.names)) > maxColumns:
		return fault.Filef(fault.Limit, "a row has more than %d cells", maxColumns)
	case header.line == 0 && l.width == 0 && len(l.body) > 0:
		return faultAt(l.body[0].line, fault.Corrupt, "%v", l.body[0].err)
	case header.line == 0:
		return nil
	case header.err != nil:
		return faultAt(header.line, fault.Corrupt, "the header cannot be read: %v", header.err)
	case !utf8.Valid(header.text):
		return faultAt(header.line, fault.Schema, "%v", errNotUTF8)
	case !s.infers() && !header.hasLineEnd && l.matches < len(s.columns):
		return faultAt(header.line, fault.Corrupt, "the file seems truncated: it ends within its header, %.80q", header.text)
	}
	if data := s.findData(l.preamble, header, l.shape); data != nil {
		return faultAt(data.line, fault.Schema, "%.80q may be data, but stands above the header on line %d: remove it, or move it below",
			data.text, header.line)
	}
	if l.matches > 0 {
		return nil
	}
	return s.checkNewHeader(l)
}

// checkNewHeader refuses a header that has no settled column, unless it is clearly the header of new ones.
func (s *settings) checkNewHeader(l *layout) error {
	header := l.header
	looksLikeData := s.looksLikeData(header, l.shape) || len(l.body) == 0 && s.hasTypedCell(header)
	switch {
	case !s.infers():
		return faultAt(header.line, fault.Schema, "the header has none of the schema's columns, but %.60q: check --schema and --delimiter, "+
			"or use --header=false if the file has no header", l.names[:min(len(l.names), 10)])
	case s.Header == nil && looksLikeData:
		return faultAt(header.line, fault.Schema, "the first row, %.80q, looks like data: use --header=false if it is, "+
			"or --header=true if it names the columns", header.text)
	case l.unsure:
		return faultAt(l.preamble[0].line, fault.Schema, "%.80q may be a title above cells that %q separates, or the header of a single "+
			"column: give that --delimiter for the first, or one that the file lacks for the second", l.preamble[0].text, l.delimiter)
	}
	return nil
}
