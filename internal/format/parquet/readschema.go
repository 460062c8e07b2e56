package parquet

import (
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
)

// ReadSchema reads a file's footer as a schema that [NewLayout] stores in the same types.
func ReadSchema(in io.ReaderAt, size int64) (row schema.Type, err error) {
	err = parallel.Catch(func() error {
		f, err := footer.Read(in, size)
		if err != nil {
			return err
		}
		row, err = structOf(f.Meta.Schema.Root())
		if err != nil {
			return err
		}
		toolmeta.ReadHints(row, f.Tools.Keys)
		return nil
	})
	return row, err
}

func structOf(group *pqschema.GroupNode) (schema.Type, error) {
	t := schema.Of(schema.Struct)
	for i := range group.NumFields() {
		n := group.Field(i)
		field, err := typeOf(n)
		if err != nil {
			return t, err
		}
		if n.RepetitionType() == parquet.Repetitions.Repeated {
			field = schema.Of(schema.List, field)
		}
		if n.Name() != Placeholder || field.Kind != schema.Null {
			t.Fields = append(t.Fields, field.Named(n.Name()))
		}
	}
	return t, nil
}

func typeOf(n pqschema.Node) (schema.Type, error) {
	group, ok := n.(*pqschema.GroupNode)
	if !ok {
		return leafOf(n.(*pqschema.PrimitiveNode))
	}
	switch group.LogicalType().(type) {
	case pqschema.NoLogicalType, pqschema.UnknownLogicalType:
		return structOf(group)
	case pqschema.ListLogicalType:
		if group.NumFields() == 1 {
			element, err := typeOf(elementOf(group))
			return schema.Of(schema.List, element), err
		}
	case pqschema.MapLogicalType:
		if pair, ok := group.Field(0).(*pqschema.GroupNode); ok && pair.NumFields() == 2 {
			t, err := structOf(pair)
			if err != nil {
				return t, err
			}
			return schema.Of(schema.Map, t.Fields[0].Named(""), t.Fields[1].Named("")), nil
		}
	}
	return schema.Type{}, unwritable(n)
}

// elementOf follows the format's rules for the list shapes of older writers.
func elementOf(list *pqschema.GroupNode) pqschema.Node {
	items := list.Field(0)
	if group, ok := items.(*pqschema.GroupNode); ok && group.NumFields() == 1 &&
		group.Field(0).RepetitionType() != parquet.Repetitions.Repeated &&
		group.Name() != "array" && !strings.HasSuffix(group.Name(), "_tuple") {
		return group.Field(0)
	}
	return items
}

var plainKinds = map[parquet.Type]schema.Type{
	parquet.Types.Boolean:   {Kind: schema.Boolean},
	parquet.Types.Int32:     {Kind: schema.Int},
	parquet.Types.Int64:     {Kind: schema.Long},
	parquet.Types.Int96:     {Kind: schema.Timestamp, Unit: schema.Micros, Storage: schema.Int96},
	parquet.Types.Float:     {Kind: schema.Float},
	parquet.Types.Double:    {Kind: schema.Double},
	parquet.Types.ByteArray: {Kind: schema.Bytes},
}

func leafOf(n *pqschema.PrimitiveNode) (schema.Type, error) {
	plain, known := plainKinds[n.PhysicalType()]
	switch logical := n.LogicalType().(type) {
	case pqschema.NoLogicalType:
		if !known {
			return schema.Type{Kind: schema.Bytes, Storage: schema.Fixed, Size: n.TypeLength()}, nil
		}
		return plain, nil
	case pqschema.NullLogicalType:
		return schema.Of(schema.Null), nil
	case pqschema.StringLogicalType:
		return schema.Of(schema.String), nil
	case pqschema.EnumLogicalType:
		return schema.Type{Kind: schema.String, Storage: schema.Enum}, nil
	case pqschema.DateLogicalType:
		return schema.Of(schema.Date), nil
	case pqschema.TimeLogicalType:
		return schema.Type{Kind: schema.Time, Unit: unitOf(logical), Storage: schema.Annotated, Local: !logical.IsAdjustedToUTC()}, nil
	case pqschema.TimestampLogicalType:
		t := schema.Type{Kind: schema.Timestamp, Unit: unitOf(logical), Local: !logical.IsAdjustedToUTC()}
		if t.Unit == schema.Nanos {
			t.Storage = schema.Annotated
		}
		return t, nil
	case pqschema.IntLogicalType:
		switch size := int(logical.BitWidth() / 8); {
		case logical.IsSigned() && size >= 4:
			return plain, nil
		case logical.IsSigned():
			return schema.Type{Kind: schema.Int, Storage: schema.Narrow, Size: size}, nil
		case size <= 4:
			return schema.Type{Kind: schema.Int, Storage: schema.Unsigned, Size: size}, nil
		}
	case pqschema.DecimalLogicalType:
		if logical.Precision() <= 38 {
			return decimalOf(n, logical), nil
		}
	}
	return schema.Type{}, unwritable(n)
}

func unitOf(t pqschema.TemporalLogicalType) schema.Unit {
	for unit, stored := range timeUnits {
		if stored == t.TimeUnit() {
			return unit
		}
	}
	return schema.Millis
}

func decimalOf(n *pqschema.PrimitiveNode, logical pqschema.DecimalLogicalType) schema.Type {
	t := schema.Type{Kind: schema.Decimal, Precision: int(logical.Precision()), Scale: int(logical.Scale())}
	usual, length := storedDecimal(t)
	switch physical := n.PhysicalType(); {
	case physical == parquet.Types.FixedLenByteArray && length != n.TypeLength():
		t.Storage = schema.Fixed
		t.Size = n.TypeLength()
	case physical == parquet.Types.ByteArray:
		t.Storage = schema.Variable
	case physical != usual:
		t.Storage = schema.Int64
	}
	return t
}

func unwritable(n pqschema.Node) error {
	return fmt.Errorf("column %q has the Parquet type %s, which Millrace cannot write", n.Path(), n.LogicalType())
}
