package syntax

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

var (
	plainTypes = map[string]schema.Type{
		"boolean":       schema.Of(schema.Boolean),
		"tinyint":       {Kind: schema.Int, Storage: schema.Narrow, Size: 1},
		"smallint":      {Kind: schema.Int, Storage: schema.Narrow, Size: 2},
		"int":           schema.Of(schema.Int),
		"bigint":        schema.Of(schema.Long),
		"float":         schema.Of(schema.Float),
		"double":        schema.Of(schema.Double),
		"string":        schema.Of(schema.String),
		"binary":        schema.Of(schema.Bytes),
		"date":          schema.Of(schema.Date),
		"timestamp":     {Kind: schema.Timestamp, Unit: schema.Micros},
		"timestamp_ntz": {Kind: schema.Timestamp, Unit: schema.Micros, Local: true},
		"void":          schema.Of(schema.Null),
	}
	typeSynonyms = map[string]string{
		"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint", "real": "float", "varchar": "string",
		"char": "string", "dec": "decimal", "numeric": "decimal", "timestamp_ltz": "timestamp",
	}
)

// ParseType reads a type, such as "ARRAY<INT>", or the fields of a struct, such as "id INT, name STRING".
func ParseType(text string) (schema.Type, error) {
	return parse(text, "a comma or the end", func(p *parser) schema.Type {
		second := p.peek(1)
		if second.kind == wordToken || second.keyword() == ":" {
			return p.fields()
		}
		return p.dataType()
	})
}

// TypeName spells a type as Spark does.
func TypeName(t schema.Type) string {
	if t.Nested() {
		parts := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			parts[i] = TypeName(field)
			if t.Kind == schema.Struct {
				parts[i] = field.Name + ":" + parts[i]
			}
		}
		return strings.Replace(string(t.Kind), "list", "array", 1) + "<" + strings.Join(parts, ",") + ">"
	}
	for name, plain := range plainTypes {
		if plain.SameLeaf(t) {
			return name
		}
	}
	return t.String()
}

func (p *parser) dataType() schema.Type {
	p.enter()
	defer p.leave()
	name := p.peek(0).keyword()
	name = cmp.Or(typeSynonyms[name], name)
	t, isPlain := plainTypes[name]
	if !isPlain && !slices.Contains([]string{"decimal", "array", "map", "struct"}, name) {
		panic(p.expected("a type such as BIGINT, STRING, TIMESTAMP, DECIMAL(10,2) or ARRAY<INT>"))
	}
	p.next()
	switch {
	case name == "string" && p.accept("("):
		p.typeParameter(1, math.MaxInt32)
		p.expect(")")
	case name == "decimal":
		t = p.decimalType()
	case !isPlain:
		p.expect("<")
		t = p.nestedType(name)
		p.expect(">")
	}
	return t
}

func (p *parser) decimalType() schema.Type {
	t := schema.Type{Kind: schema.Decimal, Precision: 10}
	if !p.accept("(") {
		return t
	}
	t.Precision = p.typeParameter(1, number.MaxPrecision)
	if p.accept(",") {
		t.Scale = p.typeParameter(0, t.Precision)
	}
	p.expect(")")
	return t
}

func (p *parser) typeParameter(low, high int) int {
	value, err := strconv.Atoi(p.peek(0).text)
	if err != nil || value < low || value > high {
		panic(p.expected(fmt.Sprintf("a number from %d to %d", low, high)))
	}
	p.next()
	return value
}

func (p *parser) nestedType(name string) schema.Type {
	switch name {
	case "array":
		return schema.Of(schema.List, p.dataType())
	case "map":
		key := p.dataType()
		p.expect(",")
		return schema.Of(schema.Map, key, p.dataType())
	}
	return p.fields()
}

func (p *parser) fields() schema.Type {
	t := schema.Of(schema.Struct)
	for more := true; more; more = p.accept(",") {
		start := p.peek(0).start
		name := p.name()
		if t.Find(name) >= 0 {
			panic(errorAt(start, "two fields are named %q", name))
		}
		p.accept(":")
		t.Fields = append(t.Fields, p.dataType().Named(name))
		if p.accept("not") {
			p.expect("null")
		}
		if p.sees("comment") && p.peek(1).kind == stringToken {
			p.at += 2
		}
	}
	return t
}
