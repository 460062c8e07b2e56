package step

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Transform is the step that runs a user's function from rows to rows. Whatever that function does wrong, a panic too, is
// a fault of the file.
//
// A batch is copied once, on its way in, since the user may keep it. What comes back is checked where it lies, and only
// a column in another form than Millrace's own, such as a slice, is copied.
type Transform struct {
	Name string
	Func func(arrow.RecordBatch) (arrow.RecordBatch, error)
}

type boundTransform struct {
	Transform
	takes, gives *arrow.Schema // as the function sees them
	out          schema.Type
	outArrow     *arrow.StructType
}

// Bind implements [Step]. It learns what the function gives from a batch with no rows.
func (t Transform) Bind(in schema.Type) (Bound, error) {
	b := &boundTransform{Transform: t, takes: rows.ArrowSchema(in)}
	err := t.guard(func() error {
		result, err := t.Func(rows.Export(b.takes, column.Nulls(in.Arrow(), 0)))
		if err != nil {
			return err
		}
		if result == nil {
			return errors.New("for a batch with no rows it must return one, to show its schema")
		}
		defer result.Release()
		b.gives = result.Schema()
		b.out, err = rowTypeOf(b.gives, in)
		return err
	})
	if err != nil {
		return nil, err
	}
	b.outArrow = b.out.Arrow().(*arrow.StructType)
	return b, nil
}

// guard runs work that involves the user's code, and words its error or its panic as the transform's failure.
func (t Transform) guard(work func() error) error {
	err := parallel.Catch(work)
	if err == nil {
		return nil
	}
	if p, ok := errors.AsType[*parallel.Panic](err); ok {
		err = fmt.Errorf("%w\n%s", p, p.Stack)
	}
	return fault.Filef(fault.Hook, "the transform %q failed: %v", t.Name, err)
}

func rowTypeOf(gives *arrow.Schema, in schema.Type) (schema.Type, error) {
	out := schema.Of(schema.Struct)
	for _, field := range gives.Fields() {
		columnType, err := columnTypeOf(field, in)
		if err != nil {
			return out, err
		}
		if out.Find(field.Name) >= 0 {
			return out, fmt.Errorf("it gives two columns named %q", field.Name)
		}
		out.Fields = append(out.Fields, columnType)
	}
	return out, nil
}

// columnTypeOf keeps the type of a column that has come through, which may say more than Arrow's: a union's branches, for one.
func columnTypeOf(field arrow.Field, in schema.Type) (schema.Type, error) {
	i := in.Find(field.Name)
	if i >= 0 && in.Fields[i].Name == field.Name && arrow.TypeEqual(in.Fields[i].Arrow(), field.Type) {
		return in.Fields[i], nil
	}
	return schema.FromArrow(field)
}

func (b *boundTransform) Schema() schema.Type { return b.out }

func (*boundTransform) KeepsPositions() bool { return false }

func (b *boundTransform) Apply(in rows.Batch, emit func(rows.Batch) error) (err error) {
	atFirstRow := func(err error) error {
		if bad := fault.AsFile(err); bad != nil {
			bad.Row = 0
		}
		return in.Locate(err)
	}
	result, err := b.call(in.Rows)
	if err != nil {
		return atFirstRow(err)
	}
	if result == nil {
		return nil
	}
	// The rows that are emitted lie in the result's buffers. Released before emit returns, those could be freed or reused.
	defer func() {
		if failure := b.release(result); failure != nil && err == nil {
			err = atFirstRow(failure)
		}
	}()
	var out arrow.ArrayData
	err = b.guard(func() (err error) {
		out, err = b.borrow(result)
		return err
	})
	if err != nil {
		return atFirstRow(err)
	}
	return emit(rows.Batch{Rows: out, Locate: atFirstRow})
}

func (b *boundTransform) call(in arrow.ArrayData) (result arrow.RecordBatch, err error) {
	err = b.guard(func() (err error) {
		result, err = b.Func(rows.Export(b.takes, in))
		return err
	})
	return result, err
}

func (b *boundTransform) release(result arrow.RecordBatch) error {
	return b.guard(func() error {
		result.Release()
		return nil
	})
}

// borrow checks a result against the schema that the function showed, and returns its rows in Millrace's own form.
func (b *boundTransform) borrow(result arrow.RecordBatch) (arrow.ArrayData, error) {
	if int(result.NumCols()) != b.gives.NumFields() {
		return nil, fmt.Errorf("it gave %d columns, and %d for a batch with no rows", result.NumCols(), b.gives.NumFields())
	}
	count := int(result.NumRows())
	columns := make([]arrow.ArrayData, result.NumCols())
	for i, given := range result.Columns() {
		name := result.ColumnName(i)
		want := b.gives.Field(i)
		if name != want.Name || !arrow.TypeEqual(given.DataType(), want.Type) {
			return nil, fmt.Errorf("it gave the column %q as %s, and %q as %s for a batch with no rows", name, given.DataType(), want.Name, want.Type)
		}
		borrowed, err := column.Borrow(given, b.outArrow.Field(i).Type, count)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", name, err)
		}
		columns[i] = borrowed
	}
	return column.New(b.outArrow, count, 0, columns, nil), nil
}
