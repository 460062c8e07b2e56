package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const maxDDLDepth = 100

var sqlTypes = map[string]Type{
	"BOOLEAN": Of(Boolean), "TINYINT": {Kind: Int, Storage: Narrow, Size: 1}, "SMALLINT": {Kind: Int, Storage: Narrow, Size: 2},
	"INT": Of(Int), "BIGINT": Of(Long), "FLOAT": Of(Float), "DOUBLE": Of(Double), "STRING": Of(String), "BINARY": Of(Bytes),
	"DATE": Of(Date), "TIMESTAMP": {Kind: Timestamp, Unit: Micros}, "TIMESTAMP_NTZ": {Kind: Timestamp, Unit: Micros, Local: true},
	"DECIMAL": {Kind: Decimal, Precision: 10}, "ARRAY": Of(List), "MAP": Of(Map), "STRUCT": Of(Struct),
}

var sqlAliases = map[string]string{
	"BYTE": "TINYINT", "SHORT": "SMALLINT", "INTEGER": "INT", "LONG": "BIGINT", "REAL": "FLOAT", "VARCHAR": "STRING", "CHAR": "STRING",
	"DEC": "DECIMAL", "NUMERIC": "DECIMAL", "TIMESTAMP_LTZ": "TIMESTAMP",
}

var (
	ddlSpace = regexp.MustCompile(`^(?:\s+|--.*)*`)
	ddlToken = regexp.MustCompile("^(?:`(?:[^`]|``)*`|'(?:[^'\\\\]|\\\\.)*'|\"(?:[^\"\\\\]|\\\\.)*\"|[\\pL\\pN_]+|.)")
	ddlWord  = regexp.MustCompile(`^[\pL\pN_]`)
)

// ddlParser keeps its first error, after which it is at the end.
type ddlParser struct {
	rest, token string
	err         error
}

// ParseDDL reads columns as Spark spells them, such as "id BIGINT, tags ARRAY<STRING>".
func ParseDDL(text string) (Type, error) {
	p := &ddlParser{rest: text}
	p.next()
	var t Type
	if strings.EqualFold(p.token, "STRUCT") && strings.HasPrefix(strings.TrimSpace(p.rest), "<") {
		t = p.typ(0)
	} else {
		t = p.fields(0)
	}
	if p.token != "" {
		p.fail("a comma")
	}
	return t, p.err
}

func (p *ddlParser) next() (was string) {
	p.rest = p.rest[len(ddlSpace.FindString(p.rest)):]
	was = p.token
	p.token = ddlToken.FindString(p.rest)
	p.rest = p.rest[len(p.token):]
	return was
}

func (p *ddlParser) fail(wanted string) {
	found := "the end"
	if p.token != "" {
		found = fmt.Sprintf("%.40q", p.token+p.rest)
	}
	p.err = cmp.Or(p.err, fmt.Errorf("expected %s at %s", wanted, found))
	p.rest = ""
	p.token = ""
}

func (p *ddlParser) skip(token string) bool {
	found := strings.EqualFold(p.token, token)
	if found {
		p.next()
	}
	return found
}

func (p *ddlParser) expect(token string) {
	if !p.skip(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *ddlParser) number(low, high int) int {
	n, err := strconv.Atoi(p.token)
	if err != nil || n < low || n > high {
		p.fail(fmt.Sprintf("a number from %d to %d", low, high))
	}
	p.next()
	return n
}

func (p *ddlParser) fields(depth int) Type {
	t := Of(Struct)
	used := map[string]bool{}
	for more := true; more; more = p.skip(",") && p.token != "" {
		name := p.token
		if len(name) > 2 && name[0] == '`' {
			name = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
		} else if !ddlWord.MatchString(name) {
			p.fail("a column's name")
		}
		if used[strings.ToLower(name)] {
			p.fail("a name that no column before it has")
		}
		used[strings.ToLower(name)] = true
		p.next()
		p.skip(":")
		t.Fields = append(t.Fields, p.typ(depth+1).Named(name))
		if p.skip("NOT") {
			p.expect("NULL")
		}
		if p.skip("COMMENT") {
			p.next()
		}
	}
	return t
}

func (p *ddlParser) typ(depth int) Type {
	word := strings.ToUpper(p.token)
	t, known := sqlTypes[cmp.Or(sqlAliases[word], word)]
	if !known || depth > maxDDLDepth {
		p.fail("a type such as BIGINT, STRING, TIMESTAMP, DECIMAL(10,2) or ARRAY<INT>, nested at most 100 deep")
		return t
	}
	p.next()
	switch {
	case t.Kind == Decimal && p.skip("("):
		t.Precision = p.number(1, 38)
		if p.skip(",") {
			t.Scale = p.number(0, t.Precision)
		}
		p.expect(")")
	case t.Kind == String && p.skip("("):
		p.number(1, 1<<31)
		p.expect(")")
	case t.Nested():
		p.expect("<")
		switch t.Kind {
		case Struct:
			t = p.fields(depth)
		case Map:
			p.expect("STRING") // the keys of a JSON object
			p.expect(",")
			t.Fields = []Type{Of(String), p.typ(depth + 1)}
		default:
			t.Fields = []Type{p.typ(depth + 1)}
		}
		p.expect(">")
	}
	return t
}

var fileName = regexp.MustCompile(`^[^\s{:<]+$|^[^\n{][^\n]*\.\w+$|^\w+://`)

// NamesFile reports whether the setting of a schema names a file, and is not the schema itself.
func NamesFile(given string) bool { return fileName.MatchString(given) }
