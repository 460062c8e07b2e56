package json

import (
	"fmt"
	"math"
	"strings"

	"github.com/millrace-io/millrace/internal/format/record"
)

const byteOrderMark = "\xef\xbb\xbf"

// scanner reads JSON's tokens from one record. It panics with a [misfit], which keeps error values out of the innermost loop.
type scanner struct {
	buf     []byte
	pos     int
	scratch []byte
	open    []byte // the brackets that would close what is being passed over

	number   record.Number // the last that was read
	repaired bool          // U+FFFD was put for what was no character
}

// misfit is why a record is bad.
type misfit string

func failf(format string, args ...any) { panic(misfit(fmt.Sprintf(format, args...))) }

func (s *scanner) unexpected(wanted string) {
	if s.pos >= len(s.buf) {
		failf("the record ends where %s should be", wanted)
	}
	failf("expected %s at %.40q", wanted, s.buf[s.pos:min(s.pos+160, len(s.buf))])
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// peek returns the first byte of the next token, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.buf); s.pos++ {
		if c := s.buf[s.pos]; c > ' ' || !isSpace(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) skip(c byte) bool {
	if (s.pos >= len(s.buf) || s.buf[s.pos] != c) && s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func (s *scanner) expect(c byte, wanted string) {
	if !s.skip(c) {
		s.unexpected(wanted)
	}
}

// more reports whether another item follows one of an object or an array.
func (s *scanner) more(end byte) bool {
	if s.skip(',') {
		return true
	}
	s.expect(end, "a comma or a closing bracket")
	return false
}

// word passes some bytes if they come next.
func (s *scanner) word(text string) bool {
	if len(s.buf)-s.pos < len(text) || string(s.buf[s.pos:s.pos+len(text)]) != text {
		return false
	}
	s.pos += len(text)
	return true
}

// natural is the quick way for a number of up to 18 digits with no sign, point or exponent.
func (s *scanner) natural() (n int64, ok bool) {
	rest := s.buf[s.pos:]
	for i, c := range rest {
		if c-'0' <= 9 {
			n = n*10 + int64(c-'0')
			continue
		}
		ok = c != '.' && c|0x20 != 'e' && i <= 18 && (i == 1 || i > 1 && rest[0] != '0')
		if ok {
			s.pos += i
		}
		break
	}
	return n, ok
}

// scanNumber reads a number with no quotes into s.number, if one comes next.
func (s *scanner) scanNumber() bool {
	ok := s.number.Scan(s.buf[s.pos:])
	if ok {
		s.pos += len(s.number.Text)
	}
	return ok
}

// notFinite reads what Python and Spark write, with no quotes, for the floats that JSON lacks.
func (s *scanner) notFinite() (float64, bool) {
	switch {
	case s.word("NaN"):
		return math.NaN(), true
	case s.word("Infinity"), s.word("+Infinity"), s.word("INF"), s.word("+INF"):
		return math.Inf(1), true
	case s.word("-Infinity"), s.word("-INF"):
		return math.Inf(-1), true
	}
	return 0, false
}

// begin points the scanner at the start of a record.
func (s *scanner) begin(record []byte) {
	s.buf = record
	s.pos = 0
	s.repaired = false
	s.word(byteOrderMark)
}

// end fails unless only space is left.
func (s *scanner) end() {
	s.peek()
	if s.pos < len(s.buf) {
		s.unexpected("the end of the record")
	}
}

// pass reads any value, and keeps nothing of it. So that a field which is left out spoils no record, it takes any depth,
// any bytes in a string, and numbers such as 007.
func (s *scanner) pass() {
	s.open = s.open[:0]
	for {
		if !s.passInto() {
			for len(s.open) > 0 && !s.more(s.open[len(s.open)-1]) {
				s.open = s.open[:len(s.open)-1]
			}
		}
		if len(s.open) == 0 {
			return
		}
		if s.open[len(s.open)-1] == '}' {
			s.passText("a field's name")
			s.expect(':', "a colon")
		}
	}
}

// passInto passes a value that holds no other, or else its opening bracket, and reports whether it was the bracket.
func (s *scanner) passInto() bool {
	c := s.peek()
	switch {
	case isQuote(c):
		s.passText("")
	case c == '{' || c == '[':
		s.pos++
		if !s.skip(closerOf(c)) {
			s.open = append(s.open, closerOf(c))
			return true
		}
	case s.scanNumber(), s.word("null"), s.word("true"), s.word("false"):
	default:
		if _, ok := s.notFinite(); !ok {
			s.unexpected("a value")
		}
	}
	return false
}

func closerOf(bracket byte) byte { return bracket + 2 }

// appendValue reads any value, and appends it as standard JSON with no spaces. Numbers keep their spelling, and those that
// JSON lacks get quotes.
func (s *scanner) appendValue(dst []byte, faults textFaults) []byte {
	start := s.pos
	s.pass()
	end := s.pos
	for s.pos = start; s.pos < end; {
		c := s.peek()
		from := s.pos
		switch {
		case isQuote(c):
			dst = s.appendText(dst, faults)
		case strings.IndexByte("{}[],:", c) >= 0:
			dst = append(dst, c)
			s.pos++
		case s.word("null"), s.word("true"), s.word("false"), s.scanNumber() && s.number.Strict:
			dst = append(dst, s.buf[from:s.pos]...)
		default:
			s.pos = from
			s.passInto()
			dst = record.AppendQuoted(dst, s.buf[from:s.pos])
		}
	}
	return dst
}

// attempt runs a reading, and returns why it failed, if it did.
func attempt(read func()) (cause misfit) {
	defer func() {
		if p := recover(); p != nil {
			var ok bool
			cause, ok = p.(misfit)
			if !ok {
				panic(p)
			}
		}
	}()
	read()
	return ""
}
