package json

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
)

const (
	readSize = 256 << 10

	// maxDepth bounds the nesting that a splitter follows. A record that is deeper ends where a broken one would.
	maxDepth = 2000
)

// Splitter finds the records in a text: one a line, several on a line, over several lines, or in an array. It goes by
// brackets and quotes alone. A record that does not close ends where the next seems to start, so it spoils no other.
type Splitter struct {
	in     io.Reader
	buf    []byte
	pos    int
	err    error // that came after buf
	line   int64
	indent int // of pos in its line
	array  bool
	limits limits.Limits
	advice string // for a record that is too long
}

// NewSplitter reads UTF-8.
func NewSplitter(in io.Reader, l limits.Limits) *Splitter {
	return &Splitter{in: in, line: 1, limits: l.Filled()}
}

func (s *Splitter) tooLong(size int) error {
	f := s.limits.Past(limits.RecordSize, "a record has %d bytes or more", size)
	f.Cause += s.advice
	f.Line = s.line
	return f
}

// fill reads on, and at least doubles a long record, so that scanning it again each time stays linear.
func (s *Splitter) fill() error {
	held := len(s.buf) - s.pos
	most := int(s.limits.RecordSize) + readSize // where a broken record ends shows only after it
	if held >= most {
		return s.tooLong(held)
	}
	want := min(held+max(readSize, held), most)
	if want > most-2*readSize { // which saves a copy for the last few bytes
		want = most
	}
	s.buf = append(s.buf[:0], s.buf[s.pos:]...)
	s.buf = slices.Grow(s.buf, want-held)
	s.pos = 0
	for len(s.buf) < want && s.err == nil {
		var n int
		n, s.err = s.in.Read(s.buf[len(s.buf):want])
		s.buf = s.buf[:len(s.buf)+n]
	}
	return nil
}

// Next returns a record, which is good until the next call, and the line that it starts on. After the last it returns [io.EOF].
func (s *Splitter) Next() (record []byte, line int64, err error) {
	for {
		last := errors.Is(s.err, io.EOF)
		atRecord := s.passBetween(last)
		if atRecord {
			n, lines := s.measure(s.buf[s.pos:], last)
			if int64(n) > s.limits.RecordSize {
				return nil, 0, s.tooLong(n)
			}
			if n > 0 {
				record = s.buf[s.pos : s.pos+n]
				line = s.line
				s.pos += n
				s.line += lines
				s.indent += n
				return record, line, nil
			}
		}
		switch {
		case last && s.array:
			f := fault.Filef(fault.Corrupt, "the file is truncated, or its brackets do not match: its array is not closed")
			f.Line = s.line
			return nil, 0, f
		case s.err != nil:
			return nil, 0, s.err
		}
		if err := s.fill(); err != nil {
			return nil, 0, err
		}
	}
}

// passBetween moves on to a record's first byte, and reports whether it got there.
func (s *Splitter) passBetween(last bool) bool {
	for ; s.pos < len(s.buf); s.pos++ {
		switch c := s.buf[s.pos]; c {
		case '{':
			return true
		case '\n':
			s.line++
			s.indent = -1
		case ' ', '\t', '\r', ',':
		case 0xef: // files that were joined each have their mark
			if !bytes.HasPrefix(s.buf[s.pos:], []byte(byteOrderMark)) {
				return last || len(s.buf)-s.pos >= 3
			}
			s.pos += 2
		case '[':
			rest := bytes.TrimLeft(s.buf[s.pos+1:], " \t\r\n")
			if len(rest) == 0 && !last {
				return false
			}
			if s.array || len(rest) > 0 && rest[0] != '{' && rest[0] != ']' {
				return true
			}
			s.array = true
		default:
			if c != ']' || !s.array {
				return true
			}
			s.array = false
		}
		s.indent++
	}
	return false
}

// measure returns the length of the record that text starts with, and the line breaks in it; or 0 if it needs more text.
func (s *Splitter) measure(text []byte, last bool) (n int, lines int64) {
	if text[0] != '{' && !s.array {
		n = bytes.IndexAny(text, "\r\n")
		if n < 0 && last {
			n = len(text)
		}
		if n <= 0 || !bytes.HasSuffix(bytes.TrimSpace(text[:n]), []byte("{")) {
			return max(n, 0), 0
		}
		return s.broken(text, 0, last) // what follows is not records, but the inside of one
	}
	n = flatLine(text)
	if n > 0 {
		return n, 0
	}
	switch n, lines, end := closing(text); {
	case end == closed:
		return n, lines
	case end == overtaken:
		return s.broken(text, n, last)
	case n == len(text) && !last:
		return 0, 0
	}
	return s.broken(text, 0, last)
}

// broken measures a record that does not close. next is where another starts, if that is known.
func (s *Splitter) broken(text []byte, next int, last bool) (n int, lines int64) {
	n = s.resume(text[:cmp.Or(next, len(text))])
	if n < 0 && next == 0 && !last {
		return 0, 0
	}
	if n < 0 {
		n = cmp.Or(next, len(text))
	}
	n = max(len(bytes.TrimRight(text[:n], " \t\r\n")), 1)
	return n, int64(bytes.Count(text[:n], []byte{'\n'}))
}

// flatLine is the quick way for an object that holds no other and has its line to itself. It returns 0 for any other.
func flatLine(text []byte) int {
	if text[0] != '{' {
		return 0
	}
	n := bytes.IndexByte(text[1:], '{')
	if n < 1 || text[n] != '\n' {
		return 0
	}
	if text[n-1] == '\r' {
		n--
	}
	if text[n-1] != '}' || bytes.IndexByte(text[:n], '\n') >= 0 {
		return 0
	}
	return n
}

// resume finds the line on which the records go on after a broken one: the next that starts one no further in.
func (s *Splitter) resume(text []byte) int {
	for at := 0; ; {
		end := bytes.IndexAny(text[at:], "\r\n")
		if end < 0 {
			return -1
		}
		at += end + 1
		rest := bytes.TrimLeft(text[at:], " \t")
		indent := len(text) - at - len(rest)
		rest = bytes.TrimPrefix(rest, []byte(","))
		if len(rest) > 0 && (rest[0] == '{' && indent <= s.indent || rest[0] == ']' && s.array && indent < s.indent) {
			return at
		}
	}
}

var matters = [256]bool{'"': true, '\'': true, '{': true, '}': true, '[': true, ']': true, '\n': true, ',': true}

// ending is how a value ends.
type ending uint8

const (
	closed    ending = iota
	unsound          // it breaks, or the text ends
	overtaken        // by an object on a new line that is none of its own values
)

// closing returns where a value ends, and how.
func closing(text []byte) (n int, lines int64, _ ending) {
	var room [32]byte
	open := room[:0]
	for i := 0; i < len(text); i++ {
		c := text[i]
		if !matters[c] {
			continue
		}
		switch {
		case isQuote(c):
			i = endOfString(text, i+1, c)
			if i == len(text) || text[i] != c {
				return i, 0, unsound
			}
		case c == '{' && len(open) > 0 && !mayOpen(text[:i], open[len(open)-1]):
			if before := bytes.TrimRight(text[:i], " \t,"); len(open) == 1 && isSpace(before[len(before)-1]) {
				return i, 0, overtaken
			}
			return i, 0, unsound
		case len(open) > maxDepth: // or each of many such lines would be scanned to the end of them all
			return i, 0, unsound
		case c == '{' || c == '[':
			open = append(open, c)
		case len(open) == 0: // after a plain value in an array
			return max(i, 1), lines, closed
		case c == '\n':
			lines++
		case c == ',':
		case c != closerOf(open[len(open)-1]):
			return i, 0, unsound
		default:
			open = open[:len(open)-1]
			if len(open) == 0 {
				return i + 1, lines, closed
			}
		}
	}
	return len(text), 0, unsound
}

// endOfString stops at a line break too, which no string holds.
func endOfString(text []byte, i int, quote byte) int {
	i = skipPlain(text, i, quote)
	for ; i < len(text) && text[i] != quote && text[i] != '\n' && text[i] != '\r'; i++ {
		if text[i] == '\\' && i+1 < len(text) && text[i+1] != '\n' {
			i++
		}
	}
	return i
}

// mayOpen reports whether an object can follow some text, within a bracket.
func mayOpen(before []byte, within byte) bool {
	before = bytes.TrimRight(before, " \t\r\n")
	last := before[len(before)-1]
	return last == ':' || within == '[' && (last == '[' || last == ',')
}
