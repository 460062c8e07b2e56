package rows

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// ArrowSchema is the schema that a user's code sees for rows of a type.
func ArrowSchema(row schema.Type) *arrow.Schema {
	return arrow.NewSchema(row.Arrow().(*arrow.StructType).Fields(), nil)
}

// Export makes a batch for a user's code. It copies the rows, since a decoder reuses its buffers and a user may keep a batch.
func Export(as *arrow.Schema, rows arrow.ArrayData) arrow.RecordBatch {
	columns := make([]arrow.Array, as.NumFields())
	for i, child := range rows.Children() {
		columns[i] = array.MakeFromData(column.Clone(child))
	}
	return array.NewRecordBatch(as, columns, int64(rows.Len()))
}
