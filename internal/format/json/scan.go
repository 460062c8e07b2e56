package json

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds the nesting of a value that is passed over, and with it the stack.
const maxDepth = 1000

// scanner reads JSON's tokens from one record. It panics with a [misfit], which keeps error values out of the innermost loop.
type scanner struct {
	buf     []byte
	pos     int
	scratch []byte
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

// text reads a string. The result is good until the next.
func (s *scanner) text(wanted string) []byte {
	s.expect('"', wanted)
	buf, start := s.buf, s.pos
	i := start
	for ; i+8 <= len(buf); i += 8 { // eight at a time, up to the first that is a quote, a backslash, a control or not ASCII
		const ones, highs = 0x0101010101010101, 0x8080808080808080
		w := binary.LittleEndian.Uint64(buf[i:])
		if found := (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs; found != 0 {
			i += bits.TrailingZeros64(found) >> 3
			break
		}
	}
	for ; i < len(buf); i++ {
		if c := buf[i]; c == '"' {
			s.pos = i + 1
			return buf[start:i]
		} else if c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			break
		}
	}
	return s.textWithCare()
}

func (s *scanner) textWithCare() []byte {
	out := s.scratch[:0]
	for {
		start := s.pos
		for s.pos < len(s.buf) && s.buf[s.pos] >= ' ' && s.buf[s.pos] != '"' && s.buf[s.pos] != '\\' {
			s.pos++
		}
		switch out = append(out, s.buf[start:s.pos]...); {
		case s.word(`"`):
			if s.scratch = out; !utf8.Valid(out) {
				failf("the string %.40q is not UTF-8", out)
			}
			return out
		case s.word(`\u`):
			out = utf8.AppendRune(out, s.escapedRune())
		case s.pos+1 < len(s.buf) && s.buf[s.pos] == '\\' && bytes.IndexByte([]byte(`"\/bfnrt`), s.buf[s.pos+1]) >= 0:
			out = append(out, "\"\\/\b\f\n\r\t"[bytes.IndexByte([]byte(`"\/bfnrt`), s.buf[s.pos+1])])
			s.pos += 2
		default:
			s.unexpected("the rest of a string")
		}
	}
}

func (s *scanner) escapedRune() rune {
	r := s.hex()
	if !utf16.IsSurrogate(r) {
		return r
	}
	if s.word(`\u`) {
		if r = utf16.DecodeRune(r, s.hex()); r != utf8.RuneError {
			return r
		}
	}
	failf("a string has half of a UTF-16 surrogate pair")
	return 0
}

func (s *scanner) hex() rune {
	n, err := strconv.ParseUint(string(s.buf[s.pos:min(s.pos+4, len(s.buf))]), 16, 16)
	if err != nil || s.pos+4 > len(s.buf) {
		s.unexpected("four hex digits")
	}
	s.pos += 4
	return rune(n)
}

// number is a JSON number.
type number struct {
	text     []byte
	digits   uint64 // all of them as a whole number, if short
	exponent int    // of ten, that those are to be multiplied by
	negative bool
	short    bool // it has at most 19 digits
}

// run reads digits into a number, and returns how many.
func (s *scanner) run(into *uint64) int {
	buf, i, n := s.buf, s.pos, *into
	for ; i < len(buf) && buf[i]-'0' <= 9; i++ {
		n = n*10 + uint64(buf[i]-'0')
	}
	count := i - s.pos
	s.pos, *into = i, n
	return count
}

// natural is the quick way for a number of up to 18 digits with no sign, point or exponent.
func (s *scanner) natural() (n int64, ok bool) {
	rest := s.buf[s.pos:]
	for i, c := range rest {
		if c-'0' <= 9 {
			n = n*10 + int64(c-'0')
			continue
		}
		if ok = c != '.' && c|0x20 != 'e' && i <= 18 && (i == 1 || i > 1 && rest[0] != '0'); ok {
			s.pos += i
		}
		break
	}
	return n, ok
}

func (s *scanner) number(wanted string) (n number) {
	start := s.pos
	n.negative = s.word("-")
	count := s.run(&n.digits)
	bad := count == 0 || count > 1 && s.buf[s.pos-count] == '0'
	if s.word(".") {
		n.exponent = -s.run(&n.digits)
		count, bad = count-n.exponent, bad || n.exponent == 0
	}
	if s.pos < len(s.buf) && s.buf[s.pos]|0x20 == 'e' {
		s.pos++
		sign, power := 1, uint64(0)
		if !s.word("+") && s.word("-") {
			sign = -1
		}
		length := s.run(&power)
		n.exponent, bad = n.exponent+sign*int(power), bad || length == 0 || length > 6
	}
	if bad {
		s.pos = start
		s.unexpected(wanted)
	}
	n.text, n.short = s.buf[start:s.pos], count <= 19
	return n
}

// pass reads any value, and keeps nothing of it.
func (s *scanner) pass(depth int) {
	if depth > maxDepth {
		failf("the record is nested more than %d deep", maxDepth)
	}
	switch {
	case s.peek() == '"':
		s.text("")
	case s.skip('{'):
		for more := !s.skip('}'); more; more = s.more('}') {
			s.text("a field's name")
			s.expect(':', "a colon")
			s.pass(depth + 1)
		}
	case s.skip('['):
		for more := !s.skip(']'); more; more = s.more(']') {
			s.pass(depth + 1)
		}
	case s.word("null"), s.word("true"), s.word("false"), s.word("NaN"), s.word("Infinity"), s.word("-Infinity"):
	default:
		s.number("a value")
	}
}
