package expr

import (
	"errors"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// speller spells one value that is not null.
type speller func(v *vector.Vector, row int) (string, error)

var errNotText = errors.New("the bytes are not UTF-8; use base64 to keep them, or TRY_CAST for a null")

func toString(from schema.Type, zone *time.Location) kernel {
	if holds(from, schema.Time) {
		return nil
	}
	spell := spellerOf(from, zone)
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		return each(f, args[0].N, rows, func(row int) (string, error) { return spell(args[0], row) })
	}
}

func spelling[T vector.Value](spell func(T) string) speller {
	return func(v *vector.Vector, row int) (string, error) { return spell((*vector.Values[T](v))[row]), nil }
}

func spellerOf(t schema.Type, zone *time.Location) speller {
	wall := wallOf(t, zone)
	switch t.Kind {
	case schema.Boolean:
		return spelling(strconv.FormatBool)
	case schema.Float, schema.Double:
		return spelling(func(value float64) string { return number.FormatFloat(value, bitsOf(t)) })
	case schema.Decimal:
		return spelling(func(value number.Decimal) string { return number.FormatDecimal(value, t.Scale) })
	case schema.Date:
		return spelling(func(days int64) string { return datetime.FormatDate(wall(days)) })
	case schema.Timestamp:
		return spelling(func(micros int64) string { return datetime.FormatTimestamp(wall(micros)) })
	case schema.String, schema.Bytes:
		return func(v *vector.Vector, row int) (string, error) {
			if !utf8.ValidString(v.Texts[row]) {
				return "", errNotText
			}
			return v.Texts[row], nil
		}
	case schema.Struct, schema.List, schema.Map:
		return nestedSpeller(t, zone)
	}
	return spelling(spellInteger)
}

// nestedSpeller spells an array as [1, 2], a struct as {1, a} and a map as {a -> 1}.
func nestedSpeller(t schema.Type, zone *time.Location) speller {
	spellers := make([]speller, len(t.Fields))
	for i, field := range t.Fields {
		spellers[i] = spellerOf(field, zone)
	}
	across := func(v *vector.Vector, at int, separator string) (string, error) {
		parts := slices.Repeat([]string{"null"}, len(v.Kids))
		for i, kid := range v.Kids {
			if !kid.Valid.Has(at) {
				continue
			}
			part, err := spellers[i](kid, at)
			if err != nil {
				return "", err
			}
			parts[i] = part
		}
		return join(parts, separator)
	}
	return func(v *vector.Vector, row int) (string, error) {
		if t.Kind == schema.Struct {
			fields, err := across(v, row, ", ")
			return "{" + fields + "}", err
		}
		var items []string
		for item := v.Spans[row].From; item < v.Spans[row].To; item++ {
			spelled, err := across(v, int(item), " -> ")
			if err != nil {
				return "", err
			}
			items = append(items, spelled)
		}
		joined, err := join(items, ", ")
		if t.Kind == schema.Map {
			return "{" + joined + "}", err
		}
		return "[" + joined + "]", err
	}
}
