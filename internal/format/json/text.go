package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/format/record"
)

// textFaults says what becomes of a string with a control character, an unknown escape or bytes that are not UTF-8.
type textFaults bool

const (
	refuseFaults textFaults = false
	repairFaults textFaults = true
)

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// text reads a string in double or single quotes. The result is good until the next.
func (s *scanner) text(wanted string, faults textFaults) []byte {
	if !s.skip('"') {
		s.expect('\'', wanted)
		return s.textWithCare('\'', faults)
	}
	buf := s.buf
	start := s.pos
	for i := skipPlain(buf, start, '"'); i < len(buf); i++ {
		if c := buf[i]; c == '"' {
			s.pos = i + 1
			return buf[start:i]
		} else if c < ' ' || c == '\\' || c >= utf8.RuneSelf {
			break
		}
	}
	return s.textWithCare('"', faults)
}

// skipPlain moves on eight bytes at a time, at most to the first that is a quote, a backslash, a control or not ASCII.
func skipPlain(text []byte, i int, quote byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		w := binary.LittleEndian.Uint64(text[i:])
		if found := (w | (w - ' '*ones) | ((w ^ uint64(quote)*ones) - ones) | ((w ^ '\\'*ones) - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// name reads a field's name and its colon. The field may be one that is left out, so no fault of the name is refused.
func (s *scanner) name() []byte {
	name := s.text("a field's name", repairFaults)
	s.expect(':', "a colon")
	return name
}

func (s *scanner) textWithCare(quote byte, faults textFaults) []byte {
	out := s.scratch[:0]
	for {
		start := s.pos
		for s.pos < len(s.buf) && s.buf[s.pos] >= ' ' && s.buf[s.pos] != quote && s.buf[s.pos] != '\\' {
			s.pos++
		}
		out = append(out, s.buf[start:s.pos]...)
		if s.pos < len(s.buf) && s.buf[s.pos] == quote {
			break
		}
		r, ok := s.escape()
		switch {
		case ok:
			out = utf8.AppendRune(out, r)
		case faults == repairFaults && s.pos < len(s.buf):
			out = append(out, s.buf[s.pos])
			s.pos++
		default:
			s.unexpected("the rest of a string")
		}
	}
	s.pos++
	s.scratch = out
	if utf8.Valid(out) {
		return out
	}
	if faults == refuseFaults {
		failf("the string %.40q is not UTF-8: if the file has another character set, name it with --encoding", out)
	}
	s.repaired = true
	return bytes.ToValidUTF8(out, []byte("\uFFFD"))
}

// escape reads an escape, if one comes next. Half of a surrogate pair, which a writer leaves when it cuts a string, gives U+FFFD.
func (s *scanner) escape() (rune, bool) {
	if s.pos+1 >= len(s.buf) || s.buf[s.pos] != '\\' {
		return 0, false
	}
	if i := strings.IndexByte(`"'\/bfnrt`, s.buf[s.pos+1]); i >= 0 {
		s.pos += 2
		return rune("\"'\\/\b\f\n\r\t"[i]), true
	}
	first, ok := s.codeUnit()
	if !ok || !utf16.IsSurrogate(first) {
		return first, ok
	}
	afterFirst := s.pos
	second, _ := s.codeUnit()
	r := utf16.DecodeRune(first, second)
	if r == utf8.RuneError {
		s.pos = afterFirst
		s.repaired = true
	}
	return r, true
}

// codeUnit reads \u and four hex digits, if they come next.
func (s *scanner) codeUnit() (rune, bool) {
	const length = len(`\u0000`)
	rest := s.buf[s.pos:]
	if len(rest) < length || string(rest[:2]) != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(rest[2:length]), 16, 16)
	if err != nil {
		return 0, false
	}
	s.pos += length
	return rune(unit), true
}

// passText passes a string, whatever is in it.
func (s *scanner) passText(wanted string) {
	quote := s.peek()
	if !isQuote(quote) {
		s.unexpected(wanted)
	}
	for {
		length := bytes.IndexByte(s.buf[s.pos+1:], quote)
		if length < 0 {
			s.pos = len(s.buf)
			s.unexpected("the rest of a string")
		}
		s.pos += 1 + length
		backslashes := 0
		for s.buf[s.pos-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.pos++
			return
		}
	}
}

// appendText reads a string, and appends it as standard JSON.
func (s *scanner) appendText(dst []byte, faults textFaults) []byte {
	start := s.pos
	text := s.text("", faults)
	if spelt := s.buf[start:s.pos]; spelt[0] == '"' && bytes.Equal(spelt[1:len(spelt)-1], text) && !slices.ContainsFunc(text, needsEscape) {
		return append(dst, spelt...)
	}
	return record.AppendQuoted(dst, text)
}

func needsEscape(c byte) bool { return c == '"' || c == '\\' || c < ' ' }
