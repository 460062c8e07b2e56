package sql

import (
	"iter"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// Bounds on a batch that a generator gives. One row may be larger.
const (
	maxGeneratedSize = 2 << 20
	maxGeneratedRows = 64 << 10
)

// generator is explode or inline, which gives a row for each item of an array or a map.
type generator struct {
	container *expr.Expr
	arrow     arrow.DataType
	outer     bool         // a row with no items gives one row of nulls
	inline    bool         // each field of the items is a column
	needs     []*expr.Expr // earlier items, if the container is computed from their aliases
}

func isGenerator(n *syntax.Node) bool {
	name := strings.TrimSuffix(n.Text, "_outer")
	return n.Kind == syntax.Call && (name == "explode" || name == "inline")
}

func (p *projection) addGenerator(s *scope, item *syntax.Node) error {
	readsBefore := s.aliasReads
	container, err := s.binder.Bind(item.Args[0])
	if err != nil {
		return err
	}
	g := &generator{container: container, outer: strings.HasSuffix(item.Text, "_outer"), inline: strings.HasPrefix(item.Text, "inline")}
	if container.Type.Kind == schema.Null {
		g.container = expr.Null(untypedContainer(item))
	}
	g.arrow = g.container.Stored().Arrow()
	if s.aliasReads > readsBefore {
		for _, c := range p.columns {
			g.needs = append(g.needs, c.value)
		}
	}
	fields, err := g.fields(item)
	if err != nil {
		return err
	}
	for _, field := range fields {
		if err := p.checkName(item, field.Name, len(p.columns)); err != nil {
			return err
		}
		p.columns = append(p.columns, projected{field: field})
		s.generated = append(s.generated, field.Name)
	}
	p.generator = g
	return nil
}

// untypedContainer is the type to assume for a column that has only ever been null.
func untypedContainer(item *syntax.Node) schema.Type {
	null := schema.Of(schema.Null)
	if len(item.Names) == 2 {
		return schema.Of(schema.Map, schema.Of(schema.String), null)
	}
	return schema.Of(schema.List, null)
}

// fields are the columns that the generator gives, under Spark's names unless the item has others.
func (g *generator) fields(item *syntax.Node) ([]schema.Type, error) {
	t := g.container.Stored()
	var fields []schema.Type
	switch {
	case g.inline && t.Kind == schema.List && t.Fields[0].Kind == schema.Null:
		return nil, nil
	case g.inline && t.Kind == schema.List && t.Fields[0].Kind == schema.Struct:
		fields = slices.Clone(t.Fields[0].Fields)
	case g.inline:
		return nil, item.Errorf("%s needs an array of structs, not %s", item.Text, syntax.TypeName(t))
	case t.Kind == schema.List:
		fields = []schema.Type{t.Fields[0].Named("col")}
	case t.Kind == schema.Map:
		fields = []schema.Type{t.Fields[0].Named("key"), t.Fields[1].Named("value")}
	default:
		return nil, item.Errorf("%s needs an array or a map, not %s", item.Text, syntax.TypeName(t))
	}
	if item.Names != nil && len(item.Names) != len(fields) {
		return nil, item.Errorf("this gives %d columns, but has %d names; write AS name, or AS (one, two)", len(fields), len(item.Names))
	}
	for i := range fields {
		fields[i].Origin = ""
		if item.Names != nil {
			fields[i].Name = item.Names[i]
		}
	}
	return fields, nil
}

// expansion is the items of one batch.
type expansion struct {
	columns []arrow.ArrayData
	spans   []vector.Span // of each row that is left
}

// expand finds the items of some rows, and narrows those to the rows that give any result.
func (g *generator) expand(f *expr.Frame, kept *selection) (*expansion, error) {
	for _, needed := range g.needs {
		if _, err := needed.Array(f, needed.Stored().Arrow(), kept.mask, kept.listed); err != nil {
			return nil, err
		}
	}
	containers, err := g.container.Array(f, g.arrow, kept.mask, kept.listed)
	if err != nil {
		return nil, err
	}
	e := &expansion{columns: column.Children(containers)}
	if g.inline {
		e.columns = e.columns[0].Children()
	}
	offsets := column.Offsets(containers)
	mask := vector.Make[bool](f.Arena, f.Rows.Len())
	for i, row := range kept.listed {
		span := vector.Span{From: offsets[i], To: offsets[i+1]}
		if span.Len() > 0 || g.outer {
			mask[row] = true
			e.spans = append(e.spans, span)
		}
	}
	*kept = selectionOf(f, mask)
	return e, nil
}

// batches cuts the result into bounded batches. For each, it gives the place of every row among the kept rows, and its item or -1.
func (e *expansion) batches(repeated []arrow.ArrayData) iter.Seq2[[]int32, []int32] {
	return func(yield func(parents, items []int32) bool) {
		var parents, items []int32
		size := 0
		for parent, span := range e.spans {
			parentSize := sizeOfRow(repeated, int32(parent))
			if span.Len() == 0 {
				span = vector.Span{From: -1, To: 0}
			}
			for item := span.From; item < span.To; item++ {
				parents = append(parents, int32(parent))
				items = append(items, item)
				size += parentSize + sizeOfRow(e.columns, item)
				if size < maxGeneratedSize && len(items) < maxGeneratedRows {
					continue
				}
				if !yield(parents, items) {
					return
				}
				parents = parents[:0]
				items = items[:0]
				size = 0
			}
		}
		if len(items) > 0 {
			yield(parents, items)
		}
	}
}

func sizeOfRow(arrays []arrow.ArrayData, row int32) int {
	size := 0
	for _, array := range arrays {
		if array != nil && row >= 0 {
			size += vector.SizeOf(array, row, row+1)
		}
	}
	return size
}

// take makes the columns of one batch. The generator's own go where repeated has none.
func (e *expansion) take(arena *vector.Arena, repeated []arrow.ArrayData, parents, items []int32) ([]arrow.ArrayData, error) {
	generated := e.columns
	taken := make([]arrow.ArrayData, len(repeated))
	for i, array := range repeated {
		rows := parents
		if array == nil {
			array = generated[0]
			generated = generated[1:]
			rows = items
		}
		var err error
		taken[i], err = vector.TakeArrow(arena, array, rows)
		if err != nil {
			return nil, err
		}
	}
	return taken, nil
}
