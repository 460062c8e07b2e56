// Package syntax reads the text of Spark SQL expressions into trees. It knows nothing of columns or functions.
package syntax

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// Bounds on a text, which keep the work and the stack of every later stage small.
const (
	MaxSize  = 64 << 10
	MaxDepth = 500
)

// Kind says what a node is, and so which of its fields are set.
type Kind int

// The kinds of node.
const (
	Literal  Kind = iota // Text, to be read as Type
	Column               // Text is the name
	Field                // Args[0].Text
	Call                 // the function Text, in lower case, of Args
	Operator             // the operator Text, in lower case, on Args
	Cast                 // Args[0] as Type; Text is "cast" or "try_cast"
	Star                 // all fields of Args[0], or all columns if there is no argument
)

// Node is an expression.
type Node struct {
	Kind   Kind
	Text   string
	Args   []*Node
	Type   schema.Type
	Except []*Node  // of a star: columns, or fields of them
	Names  []string // given with AS

	Offset int    // the byte at which it starts
	Source string // as it was written
	depth  int
}

// Walk visits a node and then all under it, and stops at the first error.
func (n *Node) Walk(visit func(*Node) error) error {
	if err := visit(n); err != nil {
		return err
	}
	for _, arg := range n.Args {
		if err := arg.Walk(visit); err != nil {
			return err
		}
	}
	return nil
}

// Path returns the names in a.b.c, or nil if the node has another form.
func (n *Node) Path() []string {
	if n.Kind == Column {
		return []string{n.Text}
	}
	if n.Kind != Field {
		return nil
	}
	parent := n.Args[0].Path()
	if parent == nil {
		return nil
	}
	return append(parent, n.Text)
}

// IsString reports whether the node is a string literal.
func (n *Node) IsString() bool { return n.Kind == Literal && n.Type.Kind == schema.String }

// Error is a mistake at a place in the text.
type Error struct {
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf makes the error of a mistake in the node.
func (n *Node) Errorf(format string, args ...any) error { return errorAt(n.Offset, format, args...) }

func errorAt(offset int, format string, args ...any) *Error {
	return &Error{Offset: offset, Message: fmt.Sprintf(format, args...)}
}
