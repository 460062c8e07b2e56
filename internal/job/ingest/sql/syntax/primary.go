package syntax

import (
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// primary reads what no operator divides: a literal, a name, a call, a CASE or an expression in brackets.
func (p *parser) primary() *Node {
	first := p.peek(0)
	if n := p.literal(); n != nil {
		return n
	}
	switch {
	case p.accept("*"):
		return p.star(first.start)
	case p.accept("("):
		n := p.expression()
		p.expect(")")
		return n
	case p.accept("case"):
		return p.caseWhen(first.start)
	case p.sees("interval") && (p.peek(1).kind == stringToken || p.peek(1).kind == numberToken):
		panic(errorAt(first.start, "intervals are not supported; use date_add, or unix_seconds and timestamp_seconds"))
	case !p.seesName() || p.sees(reserved...):
		panic(p.expected("an expression"))
	case p.peek(1).keyword() == "(":
		return p.call()
	}
	return p.node(first.start, Column, p.name())
}

// caseWhen gives the operator "case" over conditions, each followed by its result, and last the result of ELSE.
// "case of" has the value to compare before those.
func (p *parser) caseWhen(start int) *Node {
	operator := "case"
	var args []*Node
	if !p.sees("when") {
		operator = "case of"
		args = append(args, p.expression())
	}
	for more := true; more; more = p.sees("when") {
		p.expect("when")
		args = append(args, p.expression())
		p.expect("then")
		args = append(args, p.expression())
	}
	otherwise := p.typed(start, "null", schema.Of(schema.Null))
	if p.accept("else") {
		otherwise = p.expression()
	}
	p.expect("end")
	return p.node(start, Operator, operator, append(args, otherwise)...)
}

func (p *parser) call() *Node {
	start := p.peek(0).start
	name := strings.ToLower(p.name())
	p.expect("(")
	var args []*Node
	switch {
	case name == "cast" || name == "try_cast":
		return p.cast(start, name)
	case p.sees(")"):
	case name == "trim":
		name, args = p.trimArguments()
	case name == "substring" || name == "substr":
		args = p.substringArguments()
	case name == "struct":
		args = p.list(p.item)
	default:
		args = p.list(p.expression)
	}
	p.expect(")")
	return p.node(start, Call, name, args...)
}

func (p *parser) cast(start int, name string) *Node {
	value := p.expression()
	p.expect("as")
	to := p.dataType()
	p.expect(")")
	n := p.node(start, Cast, name, value)
	n.Type = to
	return n
}

var trimSides = map[string]string{"both": "trim", "leading": "ltrim", "trailing": "rtrim"}

// trimArguments reads "[side] [characters] FROM text" too. As in Spark, the characters are then the first argument.
func (p *parser) trimArguments() (name string, args []*Node) {
	name = "trim"
	side, hasSide := trimSides[p.peek(0).keyword()]
	if hasSide && p.peek(1).keyword() != ")" {
		name = side
		p.next()
	}
	if !p.sees("from") {
		args = p.list(p.expression)
	}
	if p.accept("from") {
		args = append(args, p.expression())
	}
	return name, args
}

// substringArguments reads "text FROM position [FOR length]" too.
func (p *parser) substringArguments() []*Node {
	args := p.list(p.expression)
	if len(args) > 1 || !p.accept("from") {
		return args
	}
	args = append(args, p.expression())
	if p.accept("for") {
		args = append(args, p.expression())
	}
	return args
}
