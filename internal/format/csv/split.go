package csv

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/base/limits"
)

const (
	firstReadSize = 16 << 10
	readSize      = 256 << 10

	byteOrderMark = "\xef\xbb\xbf"
	endOfFileMark = 0x1a // which programs from DOS still write
)

// finder remembers where a byte next occurs, so that a byte which is rare is looked for once a buffer, and not once a line.
type finder struct {
	wanted   byte
	from, at int // there is none from the one up to the other
}

// next returns the byte's first place in a buffer from some place on, or else the buffer's length.
func (f *finder) next(buf []byte, from int) int {
	if from < f.from || from > f.at {
		f.search(buf, from)
	}
	return f.at
}

func (f *finder) search(buf []byte, from int) {
	f.from = from
	f.at = len(buf)
	if distance := bytes.IndexByte(buf[from:], f.wanted); distance >= 0 {
		f.at = from + distance
	}
}

// splitter finds the records in a text, and passes over empty ones. A record ends with LF, CRLF or CR outside quotes. A quote
// counts only at the start of a cell. If it is not closed at the end of one, the record ends with that quote's line, so it
// spoils no other.
type splitter struct {
	dialect
	in     io.Reader
	limits limits.Limits // filled
	buf    []byte
	pos    int
	err    error // that came after buf
	isLast bool  // buf has the end of the text
	line   int64 // of pos

	lineFeeds, returns, quotes finder

	// These are about the record that was returned last.
	spansLines bool
	hasLineEnd bool
}

func newSplitter(in io.Reader, d dialect, l limits.Limits) *splitter {
	s := &splitter{dialect: d, in: in, limits: l, line: 1}
	s.resetFinders()
	return s
}

func (s *splitter) resetFinders() {
	s.lineFeeds = finder{wanted: '\n', at: -1}
	s.returns = finder{wanted: '\r', at: -1}
	s.quotes = finder{wanted: s.quote, at: -1}
}

// next returns a record, which is good until the next call, and the line that it starts on. After the last it returns [io.EOF].
func (s *splitter) next() (record []byte, line int64, err error) {
	for {
		end, found := s.measure()
		if !found {
			if err := s.fill(); err != nil {
				return nil, 0, err
			}
			continue
		}
		record = s.buf[s.pos:end]
		if int64(len(record)) > s.limits.RecordSize {
			return nil, 0, s.tooLong(len(record))
		}
		line = s.line
		s.pass(end)
		if !s.isEmpty(record) {
			return record, line, nil
		}
	}
}

// pass moves over a record and its line end.
func (s *splitter) pass(end int) {
	s.line++
	if s.spansLines {
		record := s.buf[s.pos:end]
		s.line += int64(bytes.Count(record, []byte("\n")) + bytes.Count(record, []byte("\r")) - bytes.Count(record, []byte("\r\n")))
	}
	s.hasLineEnd = end < len(s.buf)
	s.pos = min(end+1, len(s.buf))
	if s.pos < len(s.buf) && s.buf[end] == '\r' && s.buf[s.pos] == '\n' {
		s.pos++
	}
}

func (s *splitter) isEmpty(record []byte) bool {
	for _, c := range record {
		if c != s.delimiter && c != ' ' && c != '\t' && c != endOfFileMark {
			return false
		}
	}
	return true
}

// measure returns where the record at pos ends, unless that takes more text.
func (s *splitter) measure() (end int, found bool) {
	if s.pos == len(s.buf) {
		return 0, false
	}
	if s.buf[s.pos] == byteOrderMark[0] && bytes.HasPrefix(s.buf[s.pos:], []byte(byteOrderMark)) {
		s.pos += len(byteOrderMark) // files that were joined each have their own
	}
	s.spansLines = false
	end = s.lineEnd(s.pos)
	if s.quotes.next(s.buf, s.pos) < end {
		end = s.measureQuoted(end)
	}
	return end, end+1 < len(s.buf) || s.isLast // the byte after a CR may be part of the line end
}

func (s *splitter) lineEnd(from int) int {
	return min(s.lineFeeds.next(s.buf, from), s.returns.next(s.buf, from))
}

// measureQuoted returns where a record ends that has a quote before the end of its first line. If the buffer does not show
// that, it returns the buffer's length.
func (s *splitter) measureQuoted(end int) int {
	for at := s.pos; ; {
		open := s.quotes.next(s.buf, at)
		if open >= end {
			return end
		}
		at = open + 1
		if !s.startsCell(open) {
			continue
		}
		closing, _ := s.closingQuote(s.buf, open)
		if closing < 0 && s.isLast {
			return end
		}
		at = s.skipSpaces(s.buf, closing+1)
		if closing < 0 || at == len(s.buf) && !s.isLast {
			return len(s.buf)
		}
		if !s.endsCell(at) {
			return end
		}
		if at > end {
			end = s.lineEnd(at)
			s.spansLines = true
		}
	}
}

func (s *splitter) startsCell(at int) bool {
	for at > s.pos && s.buf[at-1] == ' ' && s.delimiter != ' ' {
		at--
	}
	return at == s.pos || s.buf[at-1] == s.delimiter
}

func (s *splitter) endsCell(at int) bool {
	return at == len(s.buf) || s.buf[at] == s.delimiter || s.buf[at] == '\n' || s.buf[at] == '\r'
}

// fill reads on, and at least doubles a long record, so that measuring it again each time stays linear.
func (s *splitter) fill() error {
	if s.err != nil {
		return s.err
	}
	held := len(s.buf) - s.pos
	most := int(s.limits.RecordSize) + firstReadSize
	if held >= most {
		return s.tooLong(held)
	}
	step := min(max(2*len(s.buf), firstReadSize), readSize)
	want := min(held+max(step, held), most)
	s.buf = append(s.buf[:0], s.buf[s.pos:]...)
	s.buf = slices.Grow(s.buf, want-held)
	s.pos = 0
	for len(s.buf) < want && s.err == nil {
		var n int
		n, s.err = s.in.Read(s.buf[len(s.buf):want])
		s.buf = s.buf[:len(s.buf)+n]
	}
	s.isLast = errors.Is(s.err, io.EOF)
	s.resetFinders()
	return nil
}

func (s *splitter) tooLong(size int) error {
	what := "a row has %d bytes or more"
	if s.lineEnd(s.pos) < s.pos+size-2 {
		what = "a quote is not closed, or " + what
	}
	past := s.limits.Past(limits.RecordSize, what, size)
	past.Line = s.line
	return past
}

// isNearEnd reports whether the record that was returned last is the text's last, but for a few empty lines.
func (s *splitter) isNearEnd() bool {
	const few = 100 // bytes
	return s.isLast && len(s.buf)-s.pos < few && s.isEmpty(bytes.Trim(s.buf[s.pos:], "\r\n"))
}
