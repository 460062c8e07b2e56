package convert

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Transform is a user's function from rows to rows.
type Transform struct {
	Name  string
	Apply func(arrow.RecordBatch) (arrow.RecordBatch, error)
}

// step is a transform with the schemas that it has for one file.
type step struct {
	Transform
	in, out schema.Type
	gives   *arrow.Schema
}

func arrowSchema(row schema.Type) *arrow.Schema {
	return arrow.NewSchema(row.Arrow().(*arrow.StructType).Fields(), nil)
}

// export copies rows, since the decoder reuses its buffers and a user may keep a batch.
func export(row schema.Type, rows arrow.ArrayData) arrow.RecordBatch {
	columns := make([]arrow.Array, len(row.Fields))
	for i, child := range rows.Children() {
		columns[i] = array.MakeFromData(column.Clone(child))
	}
	return array.NewRecordBatch(arrowSchema(row), columns, int64(rows.Len()))
}

func (s step) failure(err error) error {
	if p, ok := errors.AsType[*parallel.Panic](err); ok {
		err = fmt.Errorf("%w\n%s", p, p.Stack)
	}
	return fault.Filef(fault.Hook, "the transform %q failed: %v", s.Name, err)
}

// newStep learns what a transform gives from a batch with no rows.
func newStep(t Transform, in schema.Type) (step, error) {
	s := step{Transform: t, in: in, out: schema.Of(schema.Struct)}
	err := parallel.Catch(func() error {
		result, err := t.Apply(export(in, column.Nulls(in.Arrow(), 0)))
		if err != nil {
			return err
		} else if result == nil {
			return errors.New("for a batch with no rows it must return one, to show its schema")
		}
		defer result.Release()
		s.gives = result.Schema()
		for _, f := range s.gives.Fields() {
			typ, err := schema.FromArrow(f)
			if i := in.Find(f.Name); i >= 0 && in.Fields[i].Name == f.Name && arrow.TypeEqual(in.Fields[i].Arrow(), f.Type) {
				typ, err = in.Fields[i], nil // which may know more, such as a union's branches
			}
			if err != nil {
				return err
			} else if s.out.Find(f.Name) >= 0 {
				return fmt.Errorf("it gives two columns named %q", f.Name)
			}
			s.out.Fields = append(s.out.Fields, typ)
		}
		return nil
	})
	if err != nil {
		return s, s.failure(err)
	}
	return s, nil
}

func (s step) apply(rows arrow.ArrayData) (out arrow.ArrayData, err error) {
	out = column.Nulls(s.out.Arrow(), 0)
	err = parallel.Catch(func() error {
		result, err := s.Apply(export(s.in, rows))
		if err != nil || result == nil {
			return err
		}
		defer result.Release()
		if int(result.NumCols()) != s.gives.NumFields() {
			return fmt.Errorf("it gave %d columns, and %d for a batch with no rows", result.NumCols(), s.gives.NumFields())
		}
		all, children := make([]int, result.NumRows()), make([]arrow.ArrayData, result.NumCols())
		for i := range all {
			all[i] = i
		}
		for i, c := range result.Columns() {
			if want := s.gives.Field(i); result.ColumnName(i) != want.Name || !arrow.TypeEqual(c.DataType(), want.Type) {
				return fmt.Errorf("it gave the column %q as %s, and %q as %s for a batch with no rows",
					result.ColumnName(i), c.DataType(), want.Name, want.Type)
			}
			if children[i], err = column.Gather(c, s.out.Fields[i].Arrow(), all); err != nil {
				return fmt.Errorf("column %q: %w", result.ColumnName(i), err)
			}
		}
		out = column.New(s.out.Arrow(), len(all), 0, children, nil)
		return nil
	})
	if err != nil {
		return nil, s.failure(err)
	}
	return out, nil
}
