package cast

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"golang.org/x/text/encoding/charmap"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// fill returns a function from a struct that lacks a field to that field: its default, wherever the struct is not null.
func fill(field schema.Type, path string) Func {
	target := field.Arrow()
	value := defaultOf(field)
	return func(parent arrow.ArrayData) (arrow.ArrayData, *fault.File) {
		if value == nil {
			return column.Nulls(target, parent.Len()), nil
		}
		picks := make([]int, parent.Len())
		valid := column.ValidityOf(parent)
		for row := range picks {
			if !valid.Has(row) {
				picks[row] = -1
			}
		}
		return gather(array.MakeFromData(value), target, picks, path)
	}
}

// HasDefault reports whether a field has a default that is a value of its type. Writers do not always check that.
func HasDefault(field schema.Type) bool { return defaultOf(field) != nil }

// Default returns a field's default as that of another type, cast as by [Explicit]. It is empty if it does not fit.
func Default(from, to schema.Type, zone *time.Location) string {
	value := defaultOf(from)
	if value == nil {
		return ""
	}
	value, bad := Explicit(from, to, zone)(value)
	if bad != nil || value.NullN() > 0 {
		return ""
	}
	text, _ := json.Marshal(asDefault(value, to, 0)) // it holds only JSON's own types
	return string(text)
}

// defaultOf returns a field's default as an array of one row, or nil.
func defaultOf(field schema.Type) arrow.ArrayData {
	value := decodeDefault(field)
	if value == nil {
		return nil
	}
	out := newBuilder(field)
	if !appendDefault(out, field, value) {
		return nil
	}
	return out.Array()
}

func decodeDefault(field schema.Type) (value any) {
	if field.Default == "" {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(field.Default))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // text that is no JSON is no default
	return value
}

func newBuilder(t schema.Type) *rows.Builder {
	kids := make([]*rows.Builder, len(t.Fields))
	for i, f := range t.Fields {
		kids[i] = newBuilder(f)
	}
	return new(rows.NewBuilder(t, t.Arrow(), kids...))
}

// appendDefault appends and counts a value in the form of Avro's defaults, and reports whether it is one of the type.
func appendDefault(out *rows.Builder, t schema.Type, value any) (ok bool) {
	switch {
	case value == nil:
		out.AppendNull()
		return true
	case t.Union():
		ok = appendMember(out, t, value)
	case t.Kind == schema.Struct:
		ok = appendFields(out, t, value)
	case t.Kind == schema.List:
		ok = appendItems(out, t, value)
	case t.Kind == schema.Map:
		ok = appendEntries(out, t, value)
	default:
		ok = appendLeaf(out, t, value)
	}
	out.N++
	return ok
}

// appendMember gives a value to the first member of a union that takes it.
func appendMember(out *rows.Builder, t schema.Type, value any) (taken bool) {
	for i, member := range t.Fields {
		if !taken && appendDefault(out.Kids[i], member, value) {
			taken = true
			continue
		}
		out.Kids[i].Truncate(out.N)
		out.Kids[i].AppendNull()
	}
	return taken
}

func appendFields(out *rows.Builder, t schema.Type, value any) bool {
	entries, ok := value.(map[string]any)
	for i, f := range t.Fields {
		entry := decodeDefault(f)
		for _, name := range slices.Concat(f.Aliases, []string{cmp.Or(f.Origin, f.Name)}) {
			if given, isGiven := entries[name]; isGiven {
				entry = given
			}
		}
		ok = ok && appendDefault(out.Kids[i], f, entry)
	}
	return ok
}

func appendItems(out *rows.Builder, t schema.Type, value any) bool {
	items, ok := value.([]any)
	for _, item := range items {
		ok = ok && appendDefault(out.Kids[0], t.Fields[0], item)
	}
	out.EndItems()
	return ok
}

func appendEntries(out *rows.Builder, t schema.Type, value any) bool {
	entries, ok := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		ok = ok && appendDefault(out.Kids[0], t.Fields[0], key) && appendDefault(out.Kids[1], t.Fields[1], entries[key])
	}
	out.EndItems()
	return ok
}

func appendLeaf(out *rows.Builder, t schema.Type, value any) bool {
	text, isText := value.(string)
	switch t.Kind {
	case schema.Null:
		return false
	case schema.String:
		return isText && appendString(out, []byte(text))
	case schema.Boolean:
		_, isBoolean := value.(bool)
		return isBoolean && appendBoolean(out, fmt.Append(nil, value))
	case schema.Bytes, schema.Decimal:
		raw, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(text))
		return isText && err == nil && appendRaw(out, t, raw)
	case schema.Float, schema.Double:
		bits := 8 * t.Width()
		nearest, err := strconv.ParseFloat(fmt.Sprint(value), bits)
		return err == nil && (!isText || math.IsNaN(nearest) || math.IsInf(nearest, 0)) && floatParser(bits)(out, appendFloat(nil, nearest, bits))
	default:
		parse := integerParser(t, func(text []byte) (int64, bool) { return parseInteger(text, 0) })
		return !isText && parse(out, fmt.Append(nil, value))
	}
}

func appendRaw(out *rows.Builder, t schema.Type, raw []byte) bool {
	if t.Kind == schema.Bytes {
		return (t.Storage != schema.Fixed || len(raw) == t.Size) && appendString(out, raw)
	}
	unscaled := new(Unscaled).Read(raw)
	if unscaled.BitLen() > 127 {
		return false
	}
	v := decimal128.FromBigInt(unscaled)
	out.Dec = append(out.Dec, v)
	return v.FitsInPrecision(int32(t.Precision))
}

// asDefault is the inverse of [appendDefault].
func asDefault(d arrow.ArrayData, t schema.Type, row int) any {
	if !column.ValidityOf(d).Has(row) {
		return nil
	}
	if !t.Nested() {
		return leafAsDefault(d, t, row)
	}
	children := column.Children(d)
	entries := map[string]any{}
	if t.Kind == schema.Struct {
		for i, f := range t.Fields {
			value := asDefault(children[i], f, row)
			if t.Union() && value != nil {
				return value
			}
			entries[cmp.Or(f.Origin, f.Name)] = value
		}
		return entries
	}
	items := []any{}
	offsets := column.Offsets(d)
	for item := int(offsets[row]); item < int(offsets[row+1]); item++ {
		items = append(items, asDefault(children[0], t.Fields[0], item))
	}
	if t.Kind == schema.List {
		return items
	}
	for i, key := range items {
		entries[fmt.Sprint(key)] = asDefault(children[1], t.Fields[1], int(offsets[row])+i)
	}
	return entries
}

func leafAsDefault(d arrow.ArrayData, t schema.Type, row int) any {
	switch {
	case t.Kind == schema.Decimal:
		v := column.Values[decimal128.Num](d)[row]
		return asLatin1(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.HighBits())), v.LowBits()))
	case isTime(t) && t.Width() == 4:
		return column.Values[int32](d)[row]
	case isTime(t):
		return column.Values[int64](d)[row]
	}
	text := plainSpeller(d, t)(nil, row)
	switch {
	case t.Kind == schema.Bytes:
		return asLatin1(text)
	case t.Kind == schema.String || !json.Valid(text): // as NaN is not
		return string(text)
	default:
		return json.RawMessage(text)
	}
}

func asLatin1(raw []byte) string {
	text, _ := charmap.ISO8859_1.NewDecoder().Bytes(raw) // every byte is a character
	return string(text)
}
