package syntax

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// literal reads a literal, or returns nil if none comes next.
func (p *parser) literal() *Node {
	first := p.peek(0)
	switch {
	case first.kind == stringToken:
		var joined strings.Builder
		for p.peek(0).kind == stringToken {
			joined.WriteString(p.next().text)
		}
		return p.typed(first.start, joined.String(), schema.Of(schema.String))
	case first.kind == numberToken:
		return p.number(first.start, p.next().text)
	case p.accept("-"):
		return p.number(first.start, "-"+p.next().text)
	case p.accept("null"):
		return p.typed(first.start, "null", schema.Of(schema.Null))
	case p.sees("true", "false"):
		return p.typed(first.start, p.next().keyword(), schema.Of(schema.Boolean))
	case p.peek(1).kind != stringToken:
		return nil
	case p.accept("x"):
		return p.binary(first.start, p.next().text)
	case p.sees("date", "timestamp", "timestamp_ntz", "timestamp_ltz"):
		t := p.dataType()
		return p.typed(first.start, p.next().text, t)
	}
	return nil
}

func (p *parser) typed(start int, text string, t schema.Type) *Node {
	n := p.node(start, Literal, text)
	n.Type = t
	return n
}

func (p *parser) binary(start int, digits string) *Node {
	value, err := hex.DecodeString(strings.Repeat("0", len(digits)%2) + digits)
	if err != nil {
		panic(errorAt(start, "%.40q is not hexadecimal", digits))
	}
	return p.typed(start, string(value), schema.Of(schema.Bytes))
}

var suffixTypes = map[string]string{"y": "tinyint", "s": "smallint", "l": "bigint", "f": "float", "d": "double"}

// number gives a number the type of its suffix, or else the narrowest of INT, BIGINT and DECIMAL. An exponent makes it a DOUBLE.
func (p *parser) number(start int, spelled string) *Node {
	spelled = strings.ToLower(spelled)
	digits := strings.TrimRight(spelled, "bdlsyf")
	suffix := spelled[len(digits):]
	if suffix == "" && strings.Contains(digits, "e") {
		suffix = "d"
	}
	if suffix == "f" || suffix == "d" {
		t := plainTypes[suffixTypes[suffix]]
		if _, err := strconv.ParseFloat(digits, 8*t.Width()); err != nil {
			panic(errorAt(start, "the number %.40s is out of range", spelled))
		}
		return p.typed(start, digits, t)
	}
	if name, found := suffixTypes[suffix]; found {
		return p.typed(start, digits, plainTypes[name])
	}
	whole, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err != nil || suffix == "bd":
		return p.decimal(start, digits)
	case whole == int64(int32(whole)):
		return p.typed(start, digits, schema.Of(schema.Int))
	}
	return p.typed(start, digits, schema.Of(schema.Long))
}

func (p *parser) decimal(start int, digits string) *Node {
	precision, scale := number.Shape(digits)
	if precision > number.MaxPrecision {
		panic(errorAt(start, "the number %.50s has more than %d digits", digits, number.MaxPrecision))
	}
	return p.typed(start, digits, schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale})
}
