package csv

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/format/record"
)

// A file's layout is found in its first rows, up to so many or so many bytes.
const (
	headRows = 200
	headSize = 256 << 10
)

// maxColumns bounds the cells of a row.
const maxColumns = 50_000

// head is a text whose start is kept, so that it can be read once for each delimiter.
type head struct {
	text *record.Text
	kept []byte
	err  error // that came after it
}

func readHead(file io.ReaderAt, size int64, s *settings) (*head, error) {
	text, err := record.OpenText(file, size, s.Config)
	if err != nil {
		return nil, err
	}
	h := &head{text: text}
	for len(h.kept) < headSize && h.err == nil {
		h.readMore()
	}
	if h.err != nil && !errors.Is(h.err, io.EOF) {
		return nil, text.Blame(h.err)
	}
	if s.delimiter == 0 {
		if err := checkFormat(h.start()); err != nil {
			return nil, err
		}
	}
	return h, checkEncoding(h.kept)
}

func (h *head) readMore() {
	h.kept = slices.Grow(h.kept, firstReadSize)
	var n int
	n, h.err = h.text.Read(h.kept[len(h.kept):cap(h.kept)])
	h.kept = h.kept[:len(h.kept)+n]
}

// start is the text's first bytes, without a byte order mark.
func (h *head) start() []byte {
	return bytes.TrimPrefix(h.kept[:min(len(h.kept), 1000)], []byte(byteOrderMark))
}

// whole reads the text from its start and keeps no more of it. It must be the head's last use.
func (h *head) whole() io.Reader {
	if h.err != nil {
		return &rereader{head: h}
	}
	return io.MultiReader(bytes.NewReader(h.kept), h.text)
}

// rereader reads a text from its start, and has the head keep all that it reads.
type rereader struct {
	*head
	offset int
}

func (r *rereader) Read(p []byte) (int, error) {
	if r.offset == len(r.kept) {
		if r.err != nil {
			return 0, r.err
		}
		r.readMore()
	}
	n := copy(p, r.kept[r.offset:])
	r.offset += n
	return n, nil
}

// row is one of a file's first records.
type row struct {
	text       []byte
	cells      []cell
	err        error // why it has no cells
	line       int64
	hasLineEnd bool
}

// rows reads the first records after a line. It reports whether they are all that the text has.
func (h *head) rows(d dialect, after int64, s *settings) (rows []row, isAll bool, err error) {
	records := newSplitter(&rereader{head: h}, d, s.limits)
	for size := 0; len(rows) < headRows && (size < headSize || len(rows) < 2); {
		text, line, err := records.next()
		if errors.Is(err, io.EOF) {
			return rows, true, nil
		}
		if err != nil {
			return nil, false, h.text.Blame(err)
		}
		if line > after {
			rows = append(rows, newRow(bytes.Clone(text), line, records))
			size += len(text)
		}
	}
	return rows, false, nil
}

func newRow(text []byte, line int64, from *splitter) row {
	r := row{text: text, line: line, hasLineEnd: from.hasLineEnd}
	c := cutter{dialect: from.dialect}
	_, r.err = c.cut(text, maxColumns+1)
	if r.err == nil {
		r.cells = c.cells
	}
	return r
}

var (
	jsonStart   = regexp.MustCompile(`^\s*(?:\[\s*)?\{\s*(?:"(?:[^"\\]|\\.)*"\s*:|\})|^\s*\[\s*(?:\[|\]\s*$|"[^"]*"\s*[,\]])`)
	markupStart = regexp.MustCompile(`(?i)^\s*<(?:\?xml|!doctype|!--|html|[a-z][\w:.-]*(?:\s+[\w:.-]+\s*=[^<>]*)?>(?:\s*<|[^<>]*</))`)
)

// checkFormat refuses text of another kind.
func checkFormat(start []byte) error {
	switch {
	case jsonStart.Match(start):
		return fault.Filef(fault.Schema, "the file is JSON, and not CSV: use --format jsonl")
	case markupStart.Match(start):
		return fault.Filef(fault.Schema, "the file is XML or HTML, and not CSV; it starts with %.40q", bytes.TrimSpace(start))
	}
	return nil
}

var errNotUTF8 = errors.New("the text is not UTF-8: name its character set with --encoding, such as windows-1252")

// checkEncoding refuses a text in which most of what is not ASCII is not UTF-8. A few such bytes only make their rows bad.
func checkEncoding(text []byte) error {
	text = text[:bytes.LastIndexAny(text, "\r\n")+1] // since the rest may end within a character
	if utf8.Valid(text) {
		return nil
	}
	var valid, invalid, first int
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		switch {
		case size > 1:
			valid++
		case r == utf8.RuneError && invalid == 0:
			first = at
			invalid++
		case r == utf8.RuneError:
			invalid++
		}
		at += size
	}
	if invalid <= valid {
		return nil
	}
	return faultAt(int64(bytes.Count(text[:first], []byte("\n")))+1, fault.Schema, "%v", errNotUTF8)
}

func faultAt(line int64, kind fault.Kind, format string, args ...any) *fault.File {
	f := fault.Filef(kind, format, args...)
	f.Line = line
	return f
}
