package step

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Logical is the step that turns values into what they stand for, by [schema.Type.Means]. A column that the table already
// stores as it comes stays so.
type Logical struct {
	Table schema.Type
}

// Bind implements [Step].
func (l Logical) Bind(in schema.Type) (Bound, error) {
	b := &boundCast{}
	b.out = b.interpret(in, l.Table, "")
	b.cast = cast.Explicit(in, b.out, time.UTC)
	return b, nil
}

// interpret returns a type with no Means in it. stored has no kind if the table lacks the column.
func (b *boundCast) interpret(t, stored schema.Type, path string) schema.Type {
	if t.Means != nil {
		return retyped(t, b.meaningIn(t, stored, path), time.UTC)
	}
	if !t.Nested() {
		return t
	}
	match := slices.Repeat([]int{-1}, len(t.Fields))
	if t.Alike(stored) {
		for i, j := range schema.Match(t, stored) {
			if j >= 0 {
				match[j] = i
			}
		}
	}
	out := t
	out.Fields = make([]schema.Type, len(t.Fields))
	for i, field := range t.Fields {
		var storedField schema.Type
		if match[i] >= 0 {
			storedField = stored.Fields[match[i]]
		}
		out.Fields[i] = b.interpret(field, storedField, t.Child(path, i))
	}
	if t.Default == "" {
		return out
	}
	return retyped(t, out, time.UTC)
}

// meaningIn chooses the type in which a column goes to the table, and notes where that is not what it means.
func (b *boundCast) meaningIn(t, stored schema.Type, path string) schema.Type {
	chosen := typeInNewTable(t)
	switch {
	case t.Means.Kind == schema.Decimal && stored.Kind == schema.Decimal && (t.Kind != schema.Bytes || t.Means.Scale >= 0):
		return schema.Type{Kind: schema.Decimal, Precision: stored.Precision, Scale: stored.Scale}
	case t.StaysPlainIn(stored) && chosen.Kind != t.Kind:
		b.noticef("column %q stays %s, as the table stores it; a new table would have %s", path, storedAs(t, stored), chosen)
		return t.Plain()
	case t.Means.Kind == schema.Decimal && chosen.Kind != schema.Decimal:
		b.noticeDecimal(*t.Means, chosen, path)
	}
	return chosen
}

func storedAs(t, stored schema.Type) string {
	if t.Integer() {
		return fmt.Sprintf("a plain %s (partition terms read it in their own unit)", stored.Kind)
	}
	return string(stored.Kind)
}

func typeInNewTable(t schema.Type) schema.Type {
	meaning := *t.Means
	switch {
	case meaning.Unit == schema.Millis:
		meaning.Unit = schema.Micros // Debezium changes to those when a database's column gains digits
		return meaning
	case meaning.Kind != schema.Decimal:
		return meaning
	case t.Kind == schema.Bytes && (meaning.Precision == 0 || meaning.Scale < 0):
		return t.Plain()
	case t.Kind == schema.Bytes && meaning.Precision <= schema.MaxPrecision:
		return meaning
	default:
		return schema.Of(schema.String)
	}
}

func (b *boundCast) noticeDecimal(meaning, chosen schema.Type, path string) {
	scale := meaning.Scale
	if scale < 0 || scale > schema.MaxPrecision {
		scale = 18
	}
	advice := cast.TypesFlag(path, fmt.Sprintf("DECIMAL(%d,%d)", schema.MaxPrecision, scale)) + " makes it a number in a new table"
	const asText = "so it is stored as text, which does not sort or add up as numbers do"
	switch {
	case chosen.Kind == schema.Bytes && meaning.Scale < 0:
		b.noticef("column %q is a decimal with no valid scale, so it is stored as bytes", path)
	case chosen.Kind == schema.Bytes:
		b.noticef("column %q is a decimal with no valid precision, so it is stored as bytes; %s", path, advice)
	case meaning.Scale < 0:
		b.noticef("column %q is a decimal with no fixed scale, %s; %s", path, asText, advice)
	default:
		b.noticef("column %q is a decimal of %d digits, more than %d, %s; %s", path, meaning.Precision, schema.MaxPrecision, asText, advice)
	}
}
