package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// FieldAt is a field of a struct, by its position.
func (e *Expr) FieldAt(i int) *Expr {
	t := e.Type.Fields[i]
	known := knownField(e.known, t.Name)
	if t.Kind == schema.Null && known != nil {
		return missing(known)
	}
	if e.input != nil && e.input.absent != nil {
		return missing(&e.input.stored.Fields[i])
	}
	var field *Expr
	if e.input != nil {
		field = input{route: append(slices.Clip(e.input.route), i), stored: e.input.stored.Fields[i]}.read(false)
	} else {
		field = strict(t, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
			return args[0].Kids[i].Within(f.Arena, rows), nil
		}, e)
	}
	field.known = known
	return field
}

// missing is a column that the source has, and this file lacks.
func missing(known *schema.Type) *Expr {
	stored := *known
	stored.InFolder = false
	stored.Hint = nil
	return input{absent: stored.Arrow(), stored: stored}.read(false)
}

// KnownItem is what the source as a whole has for the items of an array or the values of a map, or nil.
func (e *Expr) KnownItem() *schema.Type {
	if e.known == nil || e.known.Kind != e.Type.Kind || e.Type.Kind == schema.Struct || !e.Type.Nested() {
		return nil
	}
	return &e.known.Fields[len(e.known.Fields)-1]
}

// Field finds a struct's field in any letter case. One that only other files of the source have is null. It returns nil if there is
// none at all.
func (e *Expr) Field(name string) (*Expr, error) {
	i, err := findField(e.Type, name)
	if err != nil {
		return nil, err
	}
	if i < 0 {
		i = e.findRenamed(name)
	}
	if i >= 0 {
		return e.FieldAt(i), nil
	}
	if known := knownField(e.known, name); known != nil {
		return missing(known), nil
	}
	return nil, nil
}

func findField(t schema.Type, name string) (int, error) {
	i := t.Find(name)
	isAlike := func(field schema.Type) bool { return strings.EqualFold(field.Name, name) }
	if i >= 0 && t.Fields[i].Name != name && slices.ContainsFunc(t.Fields[i+1:], isAlike) {
		return -1, fmt.Errorf("several columns are named %q but for letter case; spell it as one of them is", name)
	}
	return i, nil
}

// FieldNames lists the fields of a struct, in this file and then in the source as a whole.
func (e *Expr) FieldNames() []string {
	fields := e.Type.Fields
	if e.known != nil {
		fields = slices.Concat(fields, e.known.Fields)
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// member binds a.b, where a is a struct, an array of structs or a map.
func (c *call) member(e *Expr, name string) *Expr {
	switch {
	case e.Type.Kind == schema.Null:
		return e
	case e.Type.Kind == schema.Map:
		return c.lookUpKey(e, Constant(stringType, name))
	case e.Type.Kind == schema.List && (e.Type.Fields[0].Kind == schema.Struct || e.Type.Fields[0].Kind == schema.Null):
		return c.memberOfItems(e, name)
	case e.Type.Kind != schema.Struct:
		return c.mismatch(e, "a struct, a map or an array of structs")
	}
	field, err := e.Field(name)
	if err != nil {
		return c.fail(nil, "%v", err)
	}
	if field == nil {
		return c.fail(nil, "there is no field %q%s", name, syntax.Suggest(name, e.FieldNames()))
	}
	return field
}

// memberOfItems gives an array of one field of each item.
func (c *call) memberOfItems(e *Expr, name string) *Expr {
	item := &Expr{Type: e.Type.Fields[0], known: e.KnownItem()}
	item.eval = func(f *Frame, _ vector.Mask) (*vector.Vector, error) { return f.held[item], nil }
	field := c.member(item, name)
	return strict(schema.Of(schema.List, field.Type), func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		out := args[0].Within(f.Arena, rows)
		items := out.Kids[0]
		inner := &Frame{Rows: column.Nulls(arrow.Null, items.N), Arena: f.Arena, held: map[*Expr]*vector.Vector{item: items}}
		fields, err := field.Eval(inner, nil)
		out.Kids = []*vector.Vector{fields}
		return out, err
	}, e)
}

// picking gives one item of each array, or one value of each map. find returns its place among all items, or -1 for a null.
func picking(e, key *Expr, finder func(container, keys *vector.Vector) func(row int) (int32, error)) *Expr {
	last := len(e.Type.Fields) - 1
	picked := strict(e.Type.Fields[last], func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		find := finder(args[0], args[1])
		places := vector.Make[int32](f.Arena, args[0].N)
		for row := range places {
			places[row] = -1
			if !rows.Has(row) {
				continue
			}
			place, err := find(row)
			if err != nil {
				return nil, &vector.RowError{Row: row, Err: err}
			}
			places[row] = place
		}
		return args[0].Kids[last].Take(f.Arena, places), nil
	}, e, key)
	picked.known = e.KnownItem()
	return picked
}

func (c *call) lookUpKey(e, key *Expr) *Expr {
	return picking(e, c.coerce(key, e.Type.Fields[0]), func(maps, keys *vector.Vector) func(int) (int32, error) {
		compare := ordering(maps.Kids[0], keys)
		return func(row int) (int32, error) {
			for item := maps.Spans[row].From; item < maps.Spans[row].To; item++ {
				if compare(int(item), row) == 0 {
					return item, nil
				}
			}
			return -1, nil
		}
	})
}

// indexing says how a function counts the items of an array.
type indexing struct {
	fromOne  bool // and from the end if negative
	nullPast bool // an index past either end gives null
}

var errIndexZero = errors.New("the first element has the index 1, not 0")

func (c *call) index(e, index *Expr, how indexing) *Expr {
	return picking(e, index, func(arrays, indexes *vector.Vector) func(int) (int32, error) {
		return func(row int) (int32, error) {
			span := arrays.Spans[row]
			given := indexes.Ints[row]
			at := given
			switch {
			case how.fromOne && given == 0:
				return 0, errIndexZero
			case how.fromOne && given > 0:
				at--
			case how.fromOne:
				at += int64(span.Len())
			}
			switch {
			case at >= 0 && at < int64(span.Len()):
				return span.From + int32(at), nil
			case how.nullPast:
				return -1, nil
			}
			return 0, fmt.Errorf("the index %d is outside an array of %d; get and try_element_at give a null", given, span.Len())
		}
	})
}

func (c *call) element(how indexing) *Expr {
	e := c.args[0]
	switch e.Type.Kind {
	case schema.Null:
		return e
	case schema.Map:
		return c.lookUpKey(e, c.args[1])
	case schema.List:
		if t := c.args[1].Type; isNumeric(t) && !isIntegral(t) {
			return c.mismatch(c.args[1], "an integer")
		}
		return c.index(e, c.arg(1, intType), how)
	}
	return c.mismatch(e, "an array or a map")
}

func bindSubscript(c *call) *Expr {
	t := c.args[0].Type
	hasFields := t.Kind == schema.Struct || t.Kind == schema.List && t.Fields[0].Kind == schema.Struct
	if hasFields && c.node.Args[1].IsString() {
		return c.member(c.args[0], c.node.Args[1].Text)
	}
	return c.element(indexing{})
}

func bindElementAt(c *call) *Expr {
	return c.element(indexing{fromOne: true, nullPast: c.node.Text == "try_element_at"})
}

func bindGet(c *call) *Expr { return c.element(indexing{nullPast: true}) }
