package avro

import (
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// maxRecursion bounds the nesting of one recursive value, and with it the stack.
const maxRecursion = 100_000

// appendJSON reads a value as JSON text: the form of a recursive type where it recurs.
func (d *Decoder) appendJSON(dst []byte, n *node, depth int) []byte {
	if depth > maxRecursion {
		fail(fault.Limit, "a recursive value is nested more than %d deep", maxRecursion)
	}
	d.charge(1, cellSize)
	switch n.kind {
	case "record":
		dst = append(dst, '{')
		for _, f := range n.fields {
			d.charge(int64(len(f.name)), 1)
			dst = append(appendQuoted(d, dst, f.name, false), ':')
			dst = append(d.appendJSON(dst, f.typ, depth+1), ',')
		}
		return closeWith(dst, '}')
	case "array":
		return closeWith(d.appendItems(append(dst, '['), n, depth), ']')
	case "map":
		return closeWith(d.appendItems(append(dst, '{'), n, depth), '}')
	case "union":
		return d.appendBranch(dst, n, depth)
	default:
		return d.appendLeaf(dst, n)
	}
}

func closeWith(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

func (d *Decoder) appendItems(dst []byte, n *node, depth int) []byte {
	for count, total := d.count(0), int64(0); count > 0; count = d.count(total) {
		total += count
		d.charge(count, 1)
		for range count {
			if n.kind == "map" {
				dst = append(appendQuoted(d, dst, d.text(), false), ':')
			}
			dst = append(d.appendJSON(dst, n.item, depth+1), ',')
		}
	}
	return dst
}

// appendBranch writes a union's value bare where only null is the alternative, and else under its branch's name.
func (d *Decoder) appendBranch(dst []byte, n *node, depth int) []byte {
	branch := n.branches[d.index(len(n.branches), "union branch")]
	members := 0
	for _, b := range n.branches {
		if b.kind != "null" {
			members++
		}
	}
	if members < 2 || branch.kind == "null" {
		return d.appendJSON(dst, branch, depth)
	}
	name := branch.branchName()
	d.charge(int64(len(name)), 1)
	dst = append(appendQuoted(d, append(dst, '{'), name, false), ':')
	return append(d.appendJSON(dst, branch, depth+1), '}')
}

func (d *Decoder) appendLeaf(dst []byte, n *node) []byte {
	switch kind, _ := leaf(n); kind {
	case opNull:
		return append(dst, "null"...)
	case opBoolean:
		return strconv.AppendBool(dst, d.boolean())
	case opInt, opLong:
		return strconv.AppendInt(dst, d.long(), 10)
	case opFloat:
		return appendFloat(dst, float64(d.float()))
	case opDouble:
		return appendFloat(dst, d.double())
	case opString:
		return appendQuoted(d, dst, d.text(), false)
	case opBytes, opFixed:
		return appendQuoted(d, dst, d.raw(n), true)
	case opEnum:
		symbol := n.symbols[d.index(len(n.symbols), "enum symbol")]
		d.charge(int64(len(symbol)), 1)
		return appendQuoted(d, dst, symbol, false)
	case opDuration:
		for _, key := range [...]string{`{"months":`, `,"days":`, `,"milliseconds":`} {
			dst = strconv.AppendUint(append(dst, key...), uint64(binary.LittleEndian.Uint32(d.take(4))), 10)
		}
		return append(dst, '}')
	default: // quoted, since most JSON readers would round a decimal
		return append(d.appendText(append(dst, '"'), kind, n), '"')
	}
}

func appendFloat(dst []byte, v float64) []byte {
	switch {
	case math.IsNaN(v):
		return append(dst, `"NaN"`...)
	case math.IsInf(v, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(v, -1):
		return append(dst, `"-Infinity"`...)
	default:
		return strconv.AppendFloat(dst, v, 'g', -1, 64)
	}
}

// appendQuoted writes a JSON string. With latin1, each byte is one character, as in Avro's own JSON.
func appendQuoted[T string | []byte](d *Decoder, dst []byte, text T, latin1 bool) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			d.charge(1, 1)
			dst = append(dst, '\\', b)
		case b < ' ':
			d.charge(5, 1)
			dst = append(dst, '\\', 'u', '0', '0', digits[b>>4], digits[b&15])
		case latin1 && b >= utf8.RuneSelf:
			d.charge(1, 1)
			dst = utf8.AppendRune(dst, rune(b))
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
