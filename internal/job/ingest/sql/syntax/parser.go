package syntax

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parser reads by recursive descent. A mistake is a panic with an *Error, which parse turns into its result.
type parser struct {
	text    string
	tokens  []token
	at      int
	nesting int
}

// ParseList reads a select list: expressions with their names, and stars.
func ParseList(text string) ([]*Node, error) {
	return parse(text, "a comma or the end", func(p *parser) []*Node { return p.list(p.item) })
}

// ParseExpression reads one expression.
func ParseExpression(text string) (*Node, error) {
	return parse(text, "an operator or the end", (*parser).expression)
}

func parse[T any](text, follows string, read func(*parser) T) (result T, err error) {
	if len(text) > MaxSize {
		return result, errorAt(0, "the text has %d bytes; the limit is %d", len(text), MaxSize)
	}
	if !utf8.ValidString(text) {
		return result, errorAt(0, "the text is not UTF-8")
	}
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case *Error:
			err = thrown
		default:
			panic(thrown)
		}
	}()
	p := &parser{text: text, tokens: tokenize(text)}
	all := read(p)
	if p.peek(0).kind != endToken {
		panic(p.expected(follows))
	}
	return all, nil
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.at+ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	current := p.peek(0)
	p.at++
	return current
}

// keyword is a word or a symbol in lower case, and empty for any other token.
func (t token) keyword() string {
	if t.kind != wordToken && t.kind != symbolToken {
		return ""
	}
	return strings.ToLower(t.text)
}

func (p *parser) sees(keywords ...string) bool { return slices.Contains(keywords, p.peek(0).keyword()) }

// accept passes a keyword if it comes next.
func (p *parser) accept(keyword string) bool {
	if !p.sees(keyword) {
		return false
	}
	p.at++
	return true
}

func (p *parser) expect(keyword string) {
	if !p.accept(keyword) {
		panic(p.expected(strconv.Quote(strings.ToUpper(keyword))))
	}
}

func (p *parser) expected(what string) *Error {
	found := p.peek(0)
	if found.kind == endToken {
		return errorAt(found.start, "expected %s, but the text ends", what)
	}
	return errorAt(found.start, "expected %s, but found %.40q", what, p.text[found.start:found.end])
}

func (p *parser) enter() {
	p.nesting++
	p.checkDepth(p.nesting, p.peek(0).start)
}

func (p *parser) leave() { p.nesting-- }

func (p *parser) checkDepth(depth, offset int) {
	if depth > MaxDepth {
		panic(errorAt(offset, "the expression is nested more than %d deep", MaxDepth))
	}
}

// node makes the node of the text from start to the last token that was read.
func (p *parser) node(start int, kind Kind, text string, args ...*Node) *Node {
	n := &Node{Kind: kind, Text: text, Args: args, Offset: start, Source: p.text[start:p.peek(-1).end]}
	for _, arg := range args {
		if arg.Kind == Star {
			panic(errorAt(arg.Offset, "* can only be a whole item of the select list"))
		}
		n.depth = max(n.depth, arg.depth+1)
	}
	p.checkDepth(n.depth, start)
	return n
}

func (p *parser) list(read func() *Node) []*Node {
	nodes := []*Node{read()}
	for p.accept(",") {
		nodes = append(nodes, read())
	}
	return nodes
}

func (p *parser) bracketed(read func() *Node) []*Node {
	p.expect("(")
	nodes := p.list(read)
	p.expect(")")
	return nodes
}

// reserved words cannot be a column, or an alias with no AS, unless they are in backticks.
var reserved = []string{"and", "or", "not", "as", "case", "when", "then", "else", "select", "where", "distinct", "in", "is"}

func (p *parser) seesName() bool {
	return p.peek(0).kind == quotedToken || p.peek(0).kind == wordToken
}

func (p *parser) name() string {
	if !p.seesName() || p.peek(0).text == "" {
		panic(p.expected("a name"))
	}
	return p.next().text
}

// item reads an expression and the names that it is given.
func (p *parser) item() *Node {
	n := p.or()
	if n.Kind == Star {
		return n
	}
	hasAs := p.accept("as")
	switch {
	case hasAs && p.accept("("):
		n.Names = []string{p.name()}
		for p.accept(",") {
			n.Names = append(n.Names, p.name())
		}
		p.expect(")")
	case hasAs, p.seesName() && !p.sees(reserved...) && !p.sees("from"):
		n.Names = []string{p.name()}
	}
	return n
}

func (p *parser) star(start int, of ...*Node) *Node {
	n := p.node(start, Star, "*", of...)
	if p.accept("except") {
		n.Except = p.bracketed(p.path)
	}
	return n
}

func (p *parser) path() *Node {
	start := p.peek(0).start
	n := p.node(start, Column, p.name())
	for p.accept(".") {
		n = p.node(start, Field, p.name(), n)
	}
	return n
}
