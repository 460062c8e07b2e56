package expr

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
)

// Binder turns syntax trees into expressions. Its errors are a [syntax.Error].
type Binder struct {
	Zone *time.Location
	Now  time.Time

	// Column finds the column that a node names. It returns nil if there is none, and Missing then words the error.
	Column  func(*syntax.Node) (*Expr, error)
	Missing func(*syntax.Node) error

	// AnyFunction lets a function pass that this program lacks. The result must then not be evaluated.
	AnyFunction bool
}

// maxLeaves bounds a computed type, which can double with each alias that is used twice.
const maxLeaves = 100_000

// Bind gives an expression its type.
func (b *Binder) Bind(n *syntax.Node) (*Expr, error) {
	c := &call{Binder: b, node: n}
	for _, arg := range n.Args {
		bound, err := b.Bind(arg)
		if err != nil {
			return nil, err
		}
		c.args = append(c.args, bound)
	}
	if slices.ContainsFunc(c.args, func(arg *Expr) bool { return arg.unknown }) {
		return Unknown(), c.check()
	}
	e := c.bind()
	if c.err != nil {
		return nil, c.err
	}
	if e.input == nil && e.Type.Leaves() > maxLeaves {
		return nil, n.Errorf("the value has more than %d fields", maxLeaves)
	}
	named := *e
	named.node = n
	return &named, nil
}

// BindCondition binds an expression that must be a boolean.
func (b *Binder) BindCondition(n *syntax.Node) (*Expr, error) {
	e, err := b.Bind(n)
	if err != nil {
		return nil, err
	}
	c := &call{Binder: b, node: n}
	e = c.condition(e)
	return e, c.err
}

// call is a node that is being bound, with its arguments. It keeps its first error, and its methods go on with nulls.
type call struct {
	*Binder
	node *syntax.Node
	args []*Expr
	err  error
}

func (c *call) fail(at *Expr, format string, args ...any) *Expr {
	node := c.node
	if at != nil && at.node != nil {
		node = at.node
	}
	c.err = cmp.Or(c.err, node.Errorf(format, args...))
	return Null(nullType)
}

// mismatch refuses an argument for its type.
func (c *call) mismatch(arg *Expr, wanted string) *Expr {
	return c.fail(arg, "%s needs %s here, not %s", fault.Clip(c.node.Source, 100), wanted, syntax.TypeName(arg.Type))
}

// check finds the mistakes of a node that has unknown arguments, by binding it as if those were null. Most operators are left
// out, since the type that they want of one operand depends on the other.
func (c *call) check() error {
	if c.node.Kind == syntax.Call || c.node.Kind == syntax.Operator && strings.Contains(c.node.Text, "like") {
		c.bind()
	}
	return c.err
}

func (c *call) bind() *Expr {
	switch c.node.Kind {
	case syntax.Literal:
		return c.literal()
	case syntax.Column:
		return c.column()
	case syntax.Field:
		return c.member(c.args[0], c.node.Text)
	case syntax.Cast:
		return c.explicitCast(c.args[0], c.node.Type, c.node.Text == "try_cast")
	case syntax.Operator:
		return operators[c.node.Text](c)
	}
	return c.function()
}

func (c *call) literal() *Expr {
	t := c.node.Type
	if t.Kind == schema.Null {
		return Null(t)
	}
	value, err := c.cast(Constant(stringType, c.node.Text), t).once()
	if err != nil {
		return c.fail(nil, "%v", err)
	}
	return constant(t, value)
}

func (c *call) column() *Expr {
	e, err := c.Column(c.node)
	name := strings.ToLower(c.node.Text)
	switch {
	case e != nil || err != nil:
		c.err = err
	case name == "current_timestamp" || name == "current_date":
		e = functions[name].bind(c)
	default:
		c.err = c.Missing(c.node)
	}
	return e
}

// cast converts an expression to a type.
func (c *call) cast(e *Expr, to schema.Type) *Expr { return c.convert(e, to, false) }

func (c *call) convert(e *Expr, to schema.Type, try bool) *Expr {
	if e.input == nil && anonymous(to).Equal(e.Type) {
		return e
	}
	k := conversion(e.Type, to, c.Zone)
	if k == nil {
		c.fail(e, "%s cannot be cast to %s", syntax.TypeName(e.Type), syntax.TypeName(to))
		return Null(to)
	}
	if try {
		k = lenient(k)
	}
	return strict(to, k, e)
}

func (c *call) explicitCast(e *Expr, to schema.Type, try bool) *Expr {
	if holds(to, schema.Timestamp) || to.Kind == schema.Date {
		e = e.inMicros()
	}
	return c.convert(e, to, try)
}

// coerce casts an argument to the type that a function wants, if Spark would.
func (c *call) coerce(e *Expr, to schema.Type) *Expr {
	if !isImplicit(e.Type, to) {
		c.mismatch(e, syntax.TypeName(to))
		return Null(to)
	}
	return c.cast(e, to)
}

func (c *call) arg(i int, t schema.Type) *Expr { return c.coerce(c.args[i], t) }

// optional is [call.arg] with a default.
func (c *call) optional(i int, otherwise *Expr) *Expr {
	if i >= len(c.args) {
		return otherwise
	}
	return c.arg(i, otherwise.Type)
}

// text is an argument that may be a string or binary.
func (c *call) text(i int) *Expr {
	if isText(c.args[i].Type) {
		return c.args[i]
	}
	return c.arg(i, stringType)
}

// numeric is an argument of any numeric type. A string is read as a double.
func (c *call) numeric(i int) *Expr {
	if isNumeric(c.args[i].Type) {
		return c.args[i]
	}
	return c.arg(i, doubleType)
}

func (c *call) condition(e *Expr) *Expr {
	if e.Type.Kind != schema.Boolean && e.Type.Kind != schema.Null {
		e = c.mismatch(e, "boolean")
	}
	return c.cast(e, booleanType)
}

// common finds the type that some expressions have in common.
func (c *call) common(all ...*Expr) schema.Type {
	t := nullType
	for _, e := range all {
		wider, ok := commonType(t, e.Type)
		if !ok {
			c.mismatch(e, "a type that goes with "+syntax.TypeName(t))
			return nullType
		}
		t = wider
	}
	return t
}

func (c *call) castAll(all []*Expr, t schema.Type) []*Expr {
	cast := make([]*Expr, len(all))
	for i, e := range all {
		cast[i] = c.cast(e, t)
	}
	return cast
}

// compiled prepares a pattern, a path or a zone. A constant one is compiled now, so that a mistake in it is found before any row
// is read. Any other is compiled when it differs from the last.
func compiled[T any](c *call, source *Expr, compile func(string) (T, error)) func(string) (T, error) {
	if text, ok := constantOf[string](source); ok {
		value, err := compile(text)
		if err != nil {
			c.fail(source, "%v", err)
		}
		return func(string) (T, error) { return value, err }
	}
	type entry struct {
		text  string
		value T
		err   error
	}
	var last atomic.Pointer[entry]
	return func(text string) (T, error) {
		e := last.Load()
		if e == nil || e.text != text {
			e = &entry{text: strings.Clone(text)} // the batch's buffers are reused
			e.value, e.err = compile(e.text)
			last.Store(e)
		}
		return e.value, e.err
	}
}
