package sql

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// projection is a select list that is bound to the columns of a file.
type projection struct {
	columns   []projected
	generator *generator // nil if there is none
}

// projected is one column of the result, or a value that later columns use.
type projected struct {
	field  schema.Type
	arrow  arrow.DataType
	value  *expr.Expr // nil if the generator gives it
	hidden bool
}

func newProjection(s *scope, items []*syntax.Node) (*projection, error) {
	p := &projection{}
	if items == nil {
		for _, c := range s.wholeRow() {
			p.add(c.name, c.value, true)
		}
		return p, nil
	}
	for _, item := range items {
		add := p.addExpression
		if item.Kind == syntax.Star {
			add = p.addStar
		} else if isGenerator(item) {
			add = p.addGenerator
		}
		if err := add(s, item); err != nil {
			return nil, err
		}
	}
	if len(p.schema().Fields) == 0 {
		return nil, items[0].Errorf("no column is left")
	}
	return p, nil
}

// add appends a column. One that the file has under that name keeps what identifies it in source files.
func (p *projection) add(name string, value *expr.Expr, fromFile bool) {
	field := value.Stored()
	if !fromFile {
		field.Origin = ""
	}
	p.columns = append(p.columns, projected{field: field.Named(name), arrow: field.Arrow(), value: value})
}

// checkName refuses a name that one of the first count columns has.
func (p *projection) checkName(item *syntax.Node, name string, count int) error {
	for _, c := range p.columns[:count] {
		if !c.hidden && strings.EqualFold(c.field.Name, name) {
			return item.Errorf("two columns are named %q; leave one out with * EXCEPT (%s), or give it another name with AS", name, name)
		}
	}
	return nil
}

func (p *projection) addExpression(s *scope, item *syntax.Node) error {
	value, err := s.binder.Bind(item)
	if err != nil {
		return err
	}
	name := nameOf(item)
	if err := p.checkName(item, name, len(p.columns)); err != nil {
		return err
	}
	first, again := expr.Share(value)
	s.aliases = append(s.aliases, namedExpr{name: name, value: again})
	p.add(name, first, false)
	return nil
}

func (p *projection) schema() schema.Type {
	row := schema.Of(schema.Struct)
	for _, c := range p.columns {
		if !c.hidden {
			row.Fields = append(row.Fields, c.field)
		}
	}
	return row
}

// evaluate computes the marked rows, which are also listed. The generator's columns are nil.
func (p *projection) evaluate(f *expr.Frame, rows vector.Mask, listed []int32) ([]arrow.ArrayData, error) {
	var arrays []arrow.ArrayData
	for _, c := range p.columns {
		var array arrow.ArrayData
		var err error
		switch {
		case c.hidden:
			_, err = c.value.Eval(f, rows)
		case c.value != nil:
			array, err = c.value.Array(f, c.arrow, rows, listed)
		}
		if err != nil {
			return nil, err
		}
		if !c.hidden {
			arrays = append(arrays, array)
		}
	}
	return arrays, nil
}
