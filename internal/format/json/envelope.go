package json

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// wholeValue is the --records that says that each top-level value is a row, though it may look like an envelope.
const wholeValue = "."

// splitterFor returns what finds the rows in a text.
func splitterFor(text io.Reader, config format.Config) record.Splitter {
	splitter := NewSplitter(text, config.Limits)
	if path := trimPath(config.RecordsPath); path != "" {
		return &unpacker{in: splitter, path: path}
	}
	splitter.advice = "; if it is an envelope of many rows, --records takes those one at a time"
	return splitter
}

// trimPath takes a path as jq and JSONPath spell it too. It is empty for the top-level value itself.
func trimPath(path string) string {
	path = strings.TrimSpace(path)
	if path == "$" || strings.HasPrefix(path, "$.") {
		path = path[1:]
	}
	return strings.NewReplacer("[]", "", "[*]", "").Replace(strings.TrimPrefix(path, "."))
}

// EachRecord calls a function with each row that a stream's message has at a path, as --records gives it. If the message is
// broken or lacks the path, it makes no call and returns a [fault.File]. The rows are parts of the message.
func EachRecord(message []byte, path string, each func(record []byte) error) error {
	whole := &Splitter{buf: message, err: io.EOF, limits: limits.Limits{RecordSize: int64(len(message))}}
	var records [][]byte
	for rows := (unpacker{in: whole, path: trimPath(path)}); ; {
		row, _, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if bad := fault.AsFile(err); bad != nil {
			bad.Line = 0
			return bad
		}
		records = append(records, row)
	}
	for _, row := range records {
		if err := each(row); err != nil {
			return err
		}
	}
	return nil
}

// unpacker finds the rows at a path of each top-level value. It holds one row at a time, however large the envelope is. A
// broken envelope fails its file, since nothing shows where its rows go on.
type unpacker struct {
	in    *Splitter // for its buffer
	path  string
	stack []container
}

// container is an array or an object on the way to the rows, or the array of the rows.
type container struct {
	closer  byte
	rest    string // of the path
	started bool
	found   bool     // the object has the path's next field
	names   []string // its first few others
}

// Next implements [record.Splitter].
func (u *unpacker) Next() (row []byte, line int64, err error) {
	for row == nil && err == nil {
		row, err = u.step()
	}
	return row, u.in.line - int64(bytes.Count(row, []byte{'\n'})), err
}

// step reads one item of the innermost container, or its end. It returns the item if that is a row.
func (u *unpacker) step() ([]byte, error) {
	c, err := u.peek()
	if err != nil {
		return nil, err
	}
	if len(u.stack) == 0 {
		if c == ',' {
			u.in.pos++
			return nil, nil
		}
		return u.enter(u.path)
	}
	top := &u.stack[len(u.stack)-1]
	if c == top.closer {
		return nil, u.leave()
	}
	if top.started {
		if err := u.expect(',', "a comma or a closing bracket"); err != nil {
			return nil, err
		}
	}
	top.started = true
	switch {
	case top.closer == '}':
		return u.field(top)
	case top.rest == "":
		return u.value(true)
	}
	return u.enter(top.rest)
}

// enter starts on a value that has the rows at some rest of the path. A null has none.
func (u *unpacker) enter(rest string) ([]byte, error) {
	c, err := u.peek()
	switch {
	case err != nil:
		return nil, err
	case len(u.stack) > maxDepth:
		return nil, u.faultf(fault.Limit, "the envelope is nested more than %d deep", maxDepth)
	case c == '{' && rest == "":
		return u.value(true)
	case c == '{' || c == '[':
		u.in.pos++
		u.stack = append(u.stack, container{closer: closerOf(c), rest: rest})
		return nil, nil
	}
	value, err := u.value(true)
	if err != nil || string(value) == "null" {
		return nil, err
	}
	if len(u.stack) == 0 {
		return nil, u.faultf(fault.Corrupt, "expected an object or an array at %.40q", value)
	}
	return nil, u.faultf(fault.Schema, "--records %s leads to %.40q, which is neither an object nor an array", u.path, value)
}

func (u *unpacker) leave() error {
	top := u.stack[len(u.stack)-1]
	u.stack = u.stack[:len(u.stack)-1]
	u.in.pos++
	if top.closer == ']' || top.found {
		return nil
	}
	return u.faultf(fault.Schema, "an object has no field %q for --records %s: its fields are %.100q", top.rest, u.path, top.names)
}

func (u *unpacker) field(object *container) ([]byte, error) {
	quoted, err := u.value(true)
	if err != nil {
		return nil, err
	}
	var name string
	if cause := attempt(func() { name = string((&scanner{buf: quoted}).text("a field's name", repairFaults)) }); cause != "" {
		return nil, u.faultf(fault.Corrupt, "the envelope is broken: %s", cause)
	}
	if err := u.expect(':', "a colon"); err != nil {
		return nil, err
	}
	rest, isOnPath := cutName(object.rest, name)
	switch {
	case isOnPath && object.found:
		return nil, u.faultf(fault.Corrupt, "an object has the field %.100q of --records twice", name)
	case isOnPath:
		object.found = true
		return u.enter(rest)
	case len(object.names) < format.MaxUnknown:
		object.names = append(object.names, fault.Clip(name, 100))
	}
	return u.value(false)
}

// cutName returns what follows a name, in any letter case, at the start of a path. The name may have dots of its own.
func cutName(path, name string) (rest string, found bool) {
	if len(path) < len(name) || !strings.EqualFold(path[:len(name)], name) {
		return "", false
	}
	rest, hasMore := strings.CutPrefix(path[len(name):], ".")
	return rest, hasMore || rest == ""
}

// peek returns the first byte of the next token.
func (u *unpacker) peek() (byte, error) {
	in := u.in
	for {
		rest := in.buf[in.pos:]
		switch {
		case len(rest) < len(byteOrderMark) && in.err == nil:
			if err := in.fill(); err != nil {
				return 0, err
			}
		case len(rest) == 0 && len(u.stack) == 0:
			return 0, in.err
		case len(rest) == 0:
			return 0, u.cutShort()
		case rest[0] == '\n':
			in.line++
			in.pos++
		case isSpace(rest[0]):
			in.pos++
		case bytes.HasPrefix(rest, []byte(byteOrderMark)):
			in.pos += len(byteOrderMark)
		default:
			return rest[0], nil
		}
	}
}

func (u *unpacker) expect(c byte, wanted string) error {
	next, err := u.peek()
	if err != nil {
		return err
	}
	if next != c {
		return u.unexpected(wanted)
	}
	u.in.pos++
	return nil
}

// value passes the next value by its brackets and quotes alone. With keep it returns it, and otherwise it may be of any size.
func (u *unpacker) value(keep bool) ([]byte, error) {
	c, err := u.peek()
	if err != nil {
		return nil, err
	}
	if endsScalar(c) {
		return nil, u.unexpected("a value")
	}
	in := u.in
	var extent valueExtent
	length := 0
	for {
		n, ended := extent.advance(in.buf[in.pos+length:])
		length += n
		if !keep {
			u.consume(length)
			length = 0
		}
		switch {
		case int64(length) > in.limits.RecordSize:
			return nil, in.tooLong(length)
		case ended && !keep:
			return nil, nil
		case ended, errors.Is(in.err, io.EOF) && len(u.stack) == 0 && extent == valueExtent{}:
			return u.consume(length), nil
		case in.err != nil:
			return nil, u.cutShort()
		}
		if err := in.fill(); err != nil {
			return nil, err
		}
	}
}

func (u *unpacker) consume(length int) []byte {
	text := u.in.buf[u.in.pos : u.in.pos+length]
	u.in.pos += length
	u.in.line += int64(bytes.Count(text, []byte{'\n'}))
	return text
}

// cutShort is the error for a text that ends inside an envelope.
func (u *unpacker) cutShort() error {
	if !errors.Is(u.in.err, io.EOF) {
		return u.in.err
	}
	return u.faultf(fault.Corrupt, "the text is truncated, or its brackets do not match: an envelope is not closed")
}

func (u *unpacker) unexpected(wanted string) error {
	rest := u.in.buf[u.in.pos:]
	return u.faultf(fault.Corrupt, "the envelope is broken: expected %s at %.40q", wanted, rest[:min(len(rest), 160)])
}

func (u *unpacker) faultf(kind fault.Kind, format string, args ...any) error {
	f := fault.Filef(kind, format, args...)
	f.Line = u.in.line
	return f
}

// valueExtent follows one value through the pieces of a text.
type valueExtent struct {
	depth   int
	quote   byte // of the string that it is in
	escaped bool
}

func endsScalar(c byte) bool { return c == ',' || c == '}' || c == ']' || c == ':' || isSpace(c) }

// advance returns how much of a piece belongs to the value, and whether the value ends there.
func (e *valueExtent) advance(piece []byte) (n int, ended bool) {
	for i, c := range piece {
		switch {
		case e.escaped:
			e.escaped = false
			continue
		case e.quote != 0 && c != e.quote:
			e.escaped = c == '\\'
			continue
		case e.quote != 0:
			e.quote = 0
		case isQuote(c):
			e.quote = c
			continue
		case c == '{' || c == '[':
			e.depth++
		case e.depth == 0 && endsScalar(c):
			return i, true
		case c == '}' || c == ']':
			e.depth--
		default:
			continue
		}
		if e.depth == 0 {
			return i + 1, true
		}
	}
	return len(piece), false
}
