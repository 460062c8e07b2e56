package syntax

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// The functions of this file go from the operators that bind least to those that bind most.

func (p *parser) expression() *Node {
	n := p.or()
	if n.Kind == Star {
		panic(errorAt(n.Offset, "* can only be a whole item of the select list"))
	}
	return n
}

// chain reads operands with any of some operators between them, which group from the left.
func (p *parser) chain(operand func() *Node, operators ...string) *Node {
	start := p.peek(0).start
	left := operand()
	for p.sees(operators...) {
		operator := p.next().keyword()
		right := operand()
		left = p.node(start, Operator, cmp.Or(synonyms[operator], operator), left, right)
	}
	return left
}

var synonyms = map[string]string{"==": "=", "<>": "!=", "regexp": "rlike"}

func (p *parser) or() *Node { return p.chain(p.and, "or") }

func (p *parser) and() *Node { return p.chain(p.not, "and") }

func (p *parser) not() *Node {
	p.enter()
	defer p.leave()
	if !p.sees("not", "!") {
		return p.predicate()
	}
	start := p.next().start
	return p.node(start, Operator, "not", p.not())
}

func (p *parser) predicate() *Node {
	start := p.peek(0).start
	left := p.comparison()
	if p.accept("is") {
		return p.is(start, left)
	}
	negated := p.accept("not")
	var n *Node
	switch {
	case p.accept("between"):
		low := p.comparison()
		p.expect("and")
		n = p.node(start, Operator, "between", left, low, p.comparison())
	case p.accept("in"):
		n = p.node(start, Operator, "in", slices.Insert(p.bracketed(p.expression), 0, left)...)
	case p.sees("rlike", "regexp"):
		p.next()
		n = p.node(start, Operator, "rlike", left, p.comparison())
	case p.sees("like", "ilike"):
		return p.like(start, left, negated)
	case negated:
		panic(p.expected("BETWEEN, IN, LIKE or RLIKE"))
	default:
		return left
	}
	return p.negate(n, negated)
}

func (p *parser) negate(n *Node, negated bool) *Node {
	if !negated {
		return n
	}
	return p.node(n.Offset, Operator, "not", n)
}

func (p *parser) is(start int, left *Node) *Node {
	negated := p.accept("not")
	switch {
	case p.accept("null"):
		return p.negate(p.node(start, Call, "isnull", left), negated)
	case p.sees("true", "false", "unknown"):
		return p.negate(p.node(start, Operator, "is "+p.next().keyword(), left), negated)
	case p.accept("distinct"):
		p.expect("from")
		return p.negate(p.node(start, Operator, "<=>", left, p.comparison()), !negated)
	}
	panic(p.expected("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM"))
}

// like reads LIKE. With ANY or ALL it gives an operator over the value and a test for each pattern.
func (p *parser) like(start int, left *Node, negated bool) *Node {
	operator := p.next().keyword()
	if p.sees("any", "some", "all") && p.peek(1).keyword() == "(" {
		// NOT applies to each pattern, so "NOT LIKE ANY" is "not like all".
		quantifier := " any"
		if p.sees("all") != negated {
			quantifier = " all"
		}
		p.next()
		args := slices.Insert(p.bracketed(p.expression), 0, left)
		return p.negate(p.node(start, Operator, operator+quantifier, args...), negated)
	}
	args := []*Node{left, p.comparison()}
	if p.accept("escape") {
		if p.peek(0).kind != stringToken || utf8.RuneCountInString(p.peek(0).text) != 1 {
			panic(p.expected("one character in quotes"))
		}
		args = append(args, p.primary())
	}
	return p.negate(p.node(start, Operator, operator, args...), negated)
}

func (p *parser) comparison() *Node {
	return p.chain(p.bitOr, "=", "==", "!=", "<>", "<", "<=", ">", ">=", "<=>")
}

func (p *parser) bitOr() *Node { return p.chain(p.bitXor, "|") }

func (p *parser) bitXor() *Node { return p.chain(p.bitAnd, "^") }

func (p *parser) bitAnd() *Node { return p.chain(p.sum, "&") }

func (p *parser) sum() *Node { return p.chain(p.product, "+", "-", "||") }

func (p *parser) product() *Node { return p.chain(p.signed, "*", "/", "%", "div") }

func (p *parser) signed() *Node {
	isNegativeNumber := p.sees("-") && p.peek(1).kind == numberToken
	if !p.sees("-", "+", "~") || isNegativeNumber {
		return p.access()
	}
	p.enter()
	defer p.leave()
	sign := p.next()
	return p.node(sign.start, Operator, "unary "+sign.text, p.signed())
}

func (p *parser) access() *Node {
	start := p.peek(0).start
	n := p.primary()
	for {
		switch {
		case p.accept("["):
			index := p.expression()
			p.expect("]")
			n = p.node(start, Operator, "[]", n, index)
		case p.accept("::"):
			to := p.dataType()
			n = p.node(start, Cast, "cast", n)
			n.Type = to
		case !p.accept("."):
			return n
		case p.accept("*"):
			return p.star(start, n)
		default:
			n = p.node(start, Field, p.name(), n)
		}
	}
}
