package cast

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Explicit compiles a cast that also follows [schema.Type.Means], and goes between text, numbers and times. It is as exact
// as [New]. Empty text becomes null in other types. The zone is that of times which have none.
func Explicit(from, to schema.Type, zone *time.Location) Func {
	return compiler{zone: cmp.Or(zone, time.UTC)}.compile(from, to, "")
}

func isTime(t schema.Type) bool {
	return t.Kind == schema.Date || t.Kind == schema.Time || t.Kind == schema.Timestamp
}

// isExplicitTarget reports whether text can be read as a type.
func isExplicitTarget(t schema.Type) bool {
	return !t.Nested() && t.Kind != schema.Null && t.Kind != schema.Bytes && t.Kind != schema.Time
}

func (c compiler) explicitLeaf(from, to schema.Type, path string) Func {
	from = asMeant(from, to)
	blame := func(bad *misfit) *fault.File {
		return fault.Filef(fault.Schema, "column %q: %s is no exact %s%s", path, bad.value, to, misfitAdvice(from, to, path)).In(path, bad.index)
	}
	if from.Means == nil && from.SameLeaf(to) && to.Width() > 0 {
		return converter(sameValues).cast(to, blame)
	}
	if from.Means == nil {
		if convert := converterFor(from, to); convert != nil {
			return convert.cast(to, blame)
		}
	}
	if !canSpell(from) || !isExplicitTarget(to) {
		return func(d arrow.ArrayData) (arrow.ArrayData, *fault.File) {
			return nil, fault.Filef(fault.Schema, "column %q is %s, which cannot be cast to %s", path, from, to).In(path, firstValue(d))
		}
	}
	return c.throughText(from, to, blame)
}

func sameValues(d arrow.ArrayData) ([][]byte, *misfit) { return [][]byte{column.Buffer(d, 1)}, nil }

// asMeant returns the type by which values are cast. Only a decimal that is not text keeps its Means: integers are held in
// the same way as the times that they mean, and text is read in the same way whatever it means.
func asMeant(from, to schema.Type) schema.Type {
	switch {
	case from.StaysPlainIn(to), from.Kind == schema.String:
		return from.Plain()
	case from.Integer():
		return *from.Means
	default:
		return from
	}
}

// throughText spells each value and reads it as the other type, so that it is the same however it came.
func (c compiler) throughText(from, to schema.Type, blame func(*misfit) *fault.File) Func {
	parse := parserFor(to, c.zone)
	target := to.Arrow()
	return func(d arrow.ArrayData) (arrow.ArrayData, *fault.File) {
		out := rows.NewBuilder(to, target)
		valid := column.ValidityOf(d)
		spell := spellerOf(d, from)
		var text []byte
		for row := range d.Len() {
			if !valid.Has(row) {
				out.AppendNull()
				continue
			}
			var ok bool
			text, ok = spell(text[:0], row)
			if ok && to.Kind != schema.String {
				text = bytes.TrimSpace(text)
			}
			switch {
			case ok && len(text) == 0:
				out.AppendNull()
			case ok && parse(&out, text):
				out.N++
			default:
				return nil, blame(&misfit{row, fmt.Sprintf("%.80q", text)})
			}
		}
		return out.Array(), nil
	}
}

func misfitAdvice(from, to schema.Type, path string) string {
	asText := "; " + TypesFlag(path, "STRING") + " keeps such values as text"
	if to.Kind != schema.Timestamp || isTime(from) || to.Epoch != "" {
		return asText
	}
	return "; numbers count as milliseconds, and must lie between April 1970 and the year 9999 or before 1970, unless the type " +
		"names their unit (s, ms, us or ns), as in " + TypesFlag(path, to.OverrideName()+"(s)") + asText
}
