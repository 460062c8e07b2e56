package step

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// SourceColumn is the step that adds a last column, with the path of the rows' file in every row.
type SourceColumn struct {
	Name string
	Path string // UTF-8
}

// Bind implements [Step].
func (s SourceColumn) Bind(in schema.Type) (Bound, error) {
	if in.Find(s.Name) >= 0 {
		return nil, fault.Filef(fault.Schema, "the source column %q has the name of one of the file's own", s.Name).In(s.Name, 0)
	}
	out := in
	out.Fields = append(slices.Clip(in.Fields), schema.Of(schema.String).Named(s.Name))
	return &boundSourceColumn{path: s.Path, out: out}, nil
}

type boundSourceColumn struct {
	path string
	out  schema.Type
}

func (b *boundSourceColumn) Schema() schema.Type { return b.out }

func (*boundSourceColumn) KeepsPositions() bool { return true }

func (b *boundSourceColumn) Apply(in rows.Batch, emit func(rows.Batch) error) error {
	count := in.Rows.Len()
	fields := append(in.Rows.DataType().(*arrow.StructType).Fields(), arrow.Field{Type: arrow.BinaryTypes.String})
	columns := append(slices.Clip(in.Rows.Children()), column.Repeat(b.path, count))
	return emit(rows.Batch{Rows: column.New(arrow.StructOf(fields...), count, 0, columns, nil), Locate: in.Locate})
}
