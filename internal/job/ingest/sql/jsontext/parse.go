// Package jsontext reads and writes JSON held in strings, as Spark's from_json, to_json and get_json_object do.
//
// It is apart from the reader of JSON files because Spark's rules are others: single quotes are allowed, text after the first
// value is ignored, and a value of the wrong type is a null.
package jsontext

import (
	"iter"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type kind uint8

const (
	nullNode kind = iota
	boolNode
	integerNode
	floatNode
	stringNode
	arrayNode
	objectNode
)

// node is a JSON value. Those in it follow it in the document, up to end.
type node struct {
	kind kind
	end  int
	key  string // if it is in an object
	text string // of a plain value, with escapes resolved
}

// Document is one parsed text. It can be reused for the next.
type Document struct {
	nodes   []node
	rest    string
	dialect dialect
}

type dialect struct{ controlCharacters, nonNumbers bool }

// Jackson's own limits, past which it calls a text malformed.
const (
	maxDepth      = 1000
	maxNumberSize = 1000
)

// parse reads the first value of a text, and reports whether it is well formed.
func (d *Document) parse(text string, allowed dialect) bool {
	d.nodes = d.nodes[:0]
	d.rest = text
	d.dialect = allowed
	return d.value("", 0)
}

// children visits the values in an array or an object.
func (d *Document) children(parent int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for child := parent + 1; child < d.nodes[parent].end; child = d.nodes[child].end {
			if !yield(child) {
				return
			}
		}
	}
}

// peek returns the next byte that is not white space, or 0 at the end.
func (d *Document) peek() byte {
	for d.rest != "" {
		c := d.rest[0]
		if c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
		d.rest = d.rest[1:]
	}
	return 0
}

func (d *Document) accept(c byte) bool {
	found := d.peek() == c
	if found {
		d.rest = d.rest[1:]
	}
	return found
}

func (d *Document) value(key string, depth int) (ok bool) {
	at := len(d.nodes)
	d.nodes = append(d.nodes, node{})
	n := node{key: key}
	switch d.peek() {
	case '{':
		n.kind = objectNode
		ok = d.members('}', depth)
	case '[':
		n.kind = arrayNode
		ok = d.members(']', depth)
	case '"', '\'':
		n.kind = stringNode
		n.text, ok = d.quoted()
	default:
		ok = d.bare(&n)
	}
	n.end = len(d.nodes)
	d.nodes[at] = n
	return ok
}

func (d *Document) members(closing byte, depth int) bool {
	d.rest = d.rest[1:]
	if d.accept(closing) {
		return true
	}
	for more := depth < maxDepth; more; more = d.accept(',') {
		key := ""
		if closing == '}' {
			var ok bool
			key, ok = d.quoted()
			if !ok || !d.accept(':') {
				return false
			}
		}
		if !d.value(key, depth+1) {
			return false
		}
	}
	return d.accept(closing)
}

var nonNumbers = map[string]float64{
	"NaN": math.NaN(), "Infinity": math.Inf(1), "+Infinity": math.Inf(1), "+INF": math.Inf(1), "-Infinity": math.Inf(-1), "-INF": math.Inf(-1),
}

// bare reads a value that has no quotes or brackets.
func (d *Document) bare(n *node) bool {
	length := strings.IndexAny(d.rest, ",]} \t\r\n")
	if length < 0 {
		length = len(d.rest)
	}
	n.text = d.rest[:length]
	d.rest = d.rest[length:]
	switch n.text {
	case "null":
		return true
	case "true", "false":
		n.kind = boolNode
		return true
	}
	n.kind = numberKind(n.text)
	if n.kind != nullNode {
		return length <= maxNumberSize
	}
	n.kind = floatNode
	_, found := nonNumbers[n.text]
	return found && d.dialect.nonNumbers
}

// numberKind is nullNode for what is not a number.
func numberKind(text string) kind {
	rest := strings.TrimPrefix(text, "-")
	skipDigits := func() int {
		count := 0
		for count < len(rest) && rest[count]-'0' < 10 {
			count++
		}
		rest = rest[count:]
		return count
	}
	hasLeadingZero := strings.HasPrefix(rest, "0")
	whole := skipDigits()
	if whole == 0 || whole > 1 && hasLeadingZero {
		return nullNode
	}
	if rest == "" {
		return integerNode
	}
	if rest[0] == '.' {
		rest = rest[1:]
		if skipDigits() == 0 {
			return nullNode
		}
	}
	if rest == "" || exponentPattern.MatchString(rest) {
		return floatNode
	}
	return nullNode
}

var exponentPattern = regexp.MustCompile(`^[eE][+-]?\d+$`)

func (d *Document) quoted() (string, bool) {
	quote := d.peek()
	if quote != '"' && quote != '\'' {
		return "", false
	}
	hasEscapes := false
	for at := 1; at < len(d.rest); at++ {
		switch c := d.rest[at]; {
		case c == '\\':
			hasEscapes = true
			at++
		case c < ' ' && !d.dialect.controlCharacters:
			return "", false
		case c == quote:
			text := d.rest[1:at]
			d.rest = d.rest[at+1:]
			if hasEscapes {
				return unescape(text)
			}
			return text, true
		}
	}
	return "", false
}

func unescape(text string) (string, bool) {
	out := make([]byte, 0, len(text))
	for {
		before, after, found := strings.Cut(text, `\`)
		out = append(out, before...)
		if !found {
			return string(out), true
		}
		if simple := strings.IndexByte(`"'\/bfnrt`, after[0]); simple >= 0 {
			out = append(out, "\"'\\/\b\f\n\r\t"[simple])
			text = after[1:]
			continue
		}
		c, ok := codeUnit(text[len(before):])
		if !ok {
			return "", false
		}
		text = after[5:]
		if utf16.IsSurrogate(c) {
			second, _ := codeUnit(text)
			c = utf16.DecodeRune(c, second)
			if c == utf8.RuneError {
				c = '?' // what Java makes of half a pair
			} else {
				text = text[6:]
			}
		}
		out = utf8.AppendRune(out, c)
	}
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}
