// Package expr gives expressions their types, and evaluates them a column at a time.
//
// A [Binder] turns a syntax tree into an [Expr], with Spark's implicit casts made explicit and constants folded. An Expr is evaluated
// for the rows of a mask, and no other row can make it fail. That is how CASE, AND, OR, coalesce and a filter short-circuit.
//
// functions.go lists the functions and operators. Each is a few lines that coerce its arguments and name a kernel, which is a
// loop from kernel.go around a function of single values.
package expr

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// Expr is an expression with its type. It is safe for concurrent use.
type Expr struct {
	Type schema.Type

	eval     evaluator
	node     *syntax.Node   // to name in a failure
	constant *vector.Vector // of one row, if that is its value in all
	input    *input         // if it is a column of the input, or a field of one
	known    *schema.Type   // its type in the source as a whole, which may have fields that this file lacks
	unknown  bool           // see [Unknown]
}

type evaluator func(f *Frame, rows vector.Mask) (*vector.Vector, error)

// Frame is one batch under evaluation.
type Frame struct {
	Rows  arrow.ArrayData // a struct array
	Arena *vector.Arena

	held    map[*Expr]*vector.Vector
	lenient bool // a value that cannot be converted is null
}

func (f *Frame) size() int { return f.Rows.Len() }

// Failure is an expression's failure in one row.
type Failure struct {
	Row        int // -1 if no row fails by itself
	Expression string
	Err        error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("%s failed: %v", fault.Clip(f.Expression, 300), f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// Eval computes the marked rows. What the result holds in the others means nothing. Its errors are a [Failure].
func (e *Expr) Eval(f *Frame, rows vector.Mask) (*vector.Vector, error) {
	v, err := e.eval(f, rows)
	if err == nil {
		return v, nil
	}
	if _, named := errors.AsType[*Failure](err); named || e.node == nil {
		return nil, err
	}
	failure := &Failure{Row: -1, Expression: e.node.Source, Err: err}
	if inRow, ok := errors.AsType[*vector.RowError](err); ok {
		failure.Row = inRow.Row
	}
	return nil, failure
}

// Test marks those of some rows in which a boolean expression is true.
func (e *Expr) Test(f *Frame, rows vector.Mask) (vector.Mask, error) {
	v, err := e.Eval(f, rows)
	if err != nil {
		return nil, err
	}
	return vector.And(f.Arena, vector.And(f.Arena, v.Bools, v.Valid), rows), nil
}

// compute makes an expression of others. If those are constant then so is it, unless it fails: that is an error only once a row
// gets to it.
func compute(t schema.Type, eval evaluator, args ...*Expr) *Expr {
	e := &Expr{Type: anonymous(t), eval: eval}
	if t.Nested() {
		e.eval = bounded(eval)
	}
	if slices.ContainsFunc(args, func(arg *Expr) bool { return arg.constant == nil }) {
		return e
	}
	value, err := e.once()
	if err != nil {
		return e
	}
	return constant(t, value)
}

// bounded keeps nested values, which can double at each step, within the limit.
func bounded(eval evaluator) evaluator {
	return func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		v, err := eval(f, rows)
		if err == nil && v.Cells() > maxItems {
			return nil, vector.ErrTooLarge
		}
		return v, err
	}
}

// once evaluates an expression that reads no column.
func (e *Expr) once() (*vector.Vector, error) {
	return e.eval(&Frame{Rows: column.Nulls(arrow.Null, 1)}, nil)
}

func constant(t schema.Type, value *vector.Vector) *Expr {
	eval := func(f *Frame, _ vector.Mask) (*vector.Vector, error) {
		return value.Repeat(f.Arena, f.size()), nil
	}
	return &Expr{Type: anonymous(t), eval: eval, constant: value}
}

// Constant is one value in every row.
func Constant[T vector.Value](t schema.Type, value T) *Expr { return constant(t, vector.Of(value)) }

// Null is a null of a type in every row.
func Null(t schema.Type) *Expr {
	t = vector.TypeOf(t)
	return constant(t, vector.Nulls(nil, t, 1))
}

// constantOf returns an expression's value if it is constant and not null.
func constantOf[T vector.Value](e *Expr) (value T, ok bool) {
	if e.constant == nil || !e.constant.Valid.Has(0) {
		return value, false
	}
	return (*vector.Values[T](e.constant))[0], true
}

// Unknown stands for a column whose type is not known yet. What is computed from it is unknown too, and must not be evaluated.
func Unknown() *Expr { return &Expr{Type: nullType, unknown: true} }

// Share returns an expression to evaluate in the place of e, and one that repeats its value at no cost. The first must be
// evaluated first, and in all rows that the second will be.
func Share(e *Expr) (first, again *Expr) {
	if e.constant != nil || e.input != nil {
		return e, e
	}
	again = &Expr{Type: e.Type, known: e.known}
	again.eval = func(f *Frame, _ vector.Mask) (*vector.Vector, error) { return f.held[again], nil }
	first = &Expr{Type: e.Type, known: e.known}
	first.eval = func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		v, err := e.Eval(f, rows)
		if f.held == nil {
			f.held = map[*Expr]*vector.Vector{}
		}
		f.held[again] = v
		return v, err
	}
	return first, again
}

// let evaluates e once for a body that uses it several times. Without it, nesting would double the work at each level.
func let(e *Expr, body func(*Expr) *Expr) *Expr {
	first, again := Share(e)
	result := body(again)
	if first == again {
		return result
	}
	return &Expr{Type: result.Type, eval: func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		if _, err := first.Eval(f, rows); err != nil {
			return nil, err
		}
		return result.Eval(f, rows)
	}}
}
