package expr

import (
	"slices"

	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// connect is OR if true decides, and AND if false does. An operand is evaluated only in rows that are not decided yet.
func connect(decisive bool, operands ...*Expr) *Expr {
	return compute(booleanType, func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		out := vector.Nulls(f.Arena, booleanType, f.size())
		open := vector.Make[bool](f.Arena, out.N)
		for i := range open {
			open[i] = rows.Has(i)
			out.Valid[i] = open[i]
			out.Bools[i] = !decisive
		}
		for _, operand := range operands {
			v, err := operand.Eval(f, open)
			if err != nil {
				return nil, err
			}
			for i := range open {
				switch {
				case !open[i]:
				case !v.Valid.Has(i):
					out.Valid[i] = false
				case v.Bools[i] == decisive:
					out.Valid[i] = true
					out.Bools[i] = decisive
					open[i] = false
				}
			}
		}
		return out, nil
	}, operands...)
}

// logical is an operand of AND or OR. A string is read as a boolean only beside one.
func (c *call) logical(e, other *Expr) *Expr {
	if e.Type.Kind == schema.String && other.Type.Kind != schema.String {
		return c.cast(e, booleanType)
	}
	return c.condition(e)
}

func bindAndOr(c *call) *Expr {
	return connect(c.node.Text == "or", c.logical(c.args[0], c.args[1]), c.logical(c.args[1], c.args[0]))
}

func not(e *Expr) *Expr {
	return strict(booleanType, total1(func(value bool) bool { return !value }), e)
}

func bindNot(c *call) *Expr { return not(c.arg(0, booleanType)) }

func bindIsTruth(c *call) *Expr {
	return c.nullSafeEqual(c.args[0], Constant(booleanType, c.node.Text == "is true"))
}

func isNull(e *Expr) *Expr {
	return eager(booleanType, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		return vector.Of(vector.Except(f.Arena, args[0].N, rows, args[0].Valid)...).Within(f.Arena, rows), nil
	}, e.inMicros())
}

func bindIsNull(c *call) *Expr { return isNull(c.args[0]) }

func bindIsNotNull(c *call) *Expr { return not(isNull(c.args[0])) }

func bindIsUnknown(c *call) *Expr { return isNull(c.arg(0, booleanType)) }

// choose gives each row the result that follows its first true condition, or else the last result.
func (c *call) choose(conditions, results []*Expr) *Expr {
	t := c.common(results...)
	results = c.castAll(results, t)
	return compute(t, func(f *Frame, open vector.Mask) (*vector.Vector, error) {
		out := vector.Nulls(f.Arena, t, f.size())
		for i, result := range results {
			taken := open
			var err error
			if i < len(conditions) {
				taken, err = conditions[i].Test(f, open)
			}
			if err != nil {
				return nil, err
			}
			v, err := result.Eval(f, taken)
			if err != nil {
				return nil, err
			}
			out.Fill(v, taken)
			open = vector.Except(f.Arena, out.N, open, taken)
		}
		return out, nil
	}, slices.Concat(conditions, results)...)
}

// branches binds tests that alternate with their results, and end with that of ELSE.
func (c *call) branches(args []*Expr, conditionOf func(*Expr) *Expr) *Expr {
	var conditions, results []*Expr
	for ; len(args) > 1; args = args[2:] {
		conditions = append(conditions, conditionOf(args[0]))
		results = append(results, args[1])
	}
	return c.choose(conditions, append(results, args[0]))
}

func bindCase(c *call) *Expr { return c.branches(c.args, c.condition) }

func bindCaseOf(c *call) *Expr {
	return let(c.args[0], func(value *Expr) *Expr {
		return c.branches(c.args[1:], func(candidate *Expr) *Expr { return c.compare("=", value, candidate) })
	})
}

func bindNullIf(c *call) *Expr {
	return let(c.args[0], func(value *Expr) *Expr {
		return c.choose([]*Expr{c.compare("=", value, c.args[1])}, []*Expr{Null(value.Type), value})
	})
}

func bindCoalesce(c *call) *Expr {
	t := c.common(c.args...)
	args := c.castAll(c.args, t)
	return compute(t, func(f *Frame, open vector.Mask) (*vector.Vector, error) {
		out := vector.Nulls(f.Arena, t, f.size())
		for _, arg := range args {
			v, err := arg.Eval(f, open)
			if err != nil {
				return nil, err
			}
			out.Fill(v, open)
			open = vector.Except(f.Arena, out.N, open, v.Valid)
		}
		return out, nil
	}, args...)
}

// OrElse gives a plain value, or where that is null a text cast to its type. source is what a message calls the text.
func (b *Binder) OrElse(value, text *Expr, source string) *Expr {
	if value.Type.Kind == schema.Null {
		return text
	}
	c := &call{Binder: b, node: &syntax.Node{Source: source}}
	fallback := c.explicitCast(text, value.Type, false)
	fallback.node = c.node
	c.args = []*Expr{value, fallback}
	return bindCoalesce(c)
}
