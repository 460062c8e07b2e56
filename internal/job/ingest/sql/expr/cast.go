package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// conversion returns the kernel of a cast, or nil if Spark's ANSI mode has no such cast.
func conversion(from, to schema.Type, zone *time.Location) kernel {
	switch {
	case sameType(from, to):
		return unchanged
	case from.Kind == schema.Null:
		return func(f *Frame, args []*vector.Vector, _ vector.Mask) (*vector.Vector, error) {
			return vector.Nulls(f.Arena, to, args[0].N), nil
		}
	case to.Kind == schema.String:
		return toString(from, zone)
	case from.Nested():
		return nestedConversion(from, to, zone)
	case from.Kind == schema.String:
		return fromString(to, zone)
	case isDatetime(from) && isDatetime(to):
		return datetimeConversion(from, to, zone)
	case from.SameLeaf(timestampType) && isNumeric(to):
		return timestampToNumber(to)
	case isNumeric(from) && to.SameLeaf(timestampType):
		return numberToTimestamp(from)
	case from.Kind == schema.Boolean && isNumeric(to):
		return then(total1(bitOf), fromInteger(to))
	case isNumeric(from):
		return numberConversion(from, to)
	}
	return nil
}

func bitOf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// converting words the failure of a conversion with the value and the type.
func converting[A, R vector.Value](to schema.Type, spell func(A) string, convert func(A) (R, error)) kernel {
	name := syntax.TypeName(to)
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		out, err := map1(convert)(f, args, rows)
		if failure, ok := errors.AsType[*vector.RowError](err); ok {
			value := (*vector.Values[A](args[0]))[failure.Row]
			failure.Err = fmt.Errorf("%s cannot be cast to %s: %w", spell(value), name, failure.Err)
		}
		return out, err
	}
}

func quote(text string) string { return strconv.Quote(fault.Clip(text, 60)) }

func fromString(to schema.Type, zone *time.Location) kernel {
	switch to.Kind {
	case schema.Bytes:
		return unchanged
	case schema.Boolean:
		return converting(to, quote, parseBoolean)
	case schema.Int, schema.Long:
		bits := bitsOf(to)
		return converting(to, quote, func(text string) (int64, error) { return parseInteger(text, bits) })
	case schema.Float, schema.Double:
		bits := bitsOf(to)
		return converting(to, quote, func(text string) (float64, error) { return number.ParseFloat(datetime.Trim(text), bits) })
	case schema.Decimal:
		return converting(to, quote, func(text string) (number.Decimal, error) {
			return number.ParseDecimal(datetime.Trim(text), to.Precision, to.Scale)
		})
	case schema.Date:
		return converting(to, quote, datetime.ParseDate)
	case schema.Timestamp:
		return converting(to, quote, func(text string) (int64, error) {
			parsed, err := datetime.ParseTimestamp(text)
			switch {
			case err != nil:
				return 0, err
			case to.Local:
				return datetime.Instant(parsed.Wall, time.UTC)
			}
			return parsed.Instant(zone)
		})
	}
	return nil
}

var (
	errNotBoolean = errors.New("it is none of true, false, t, f, yes, no, y, n, 1 and 0")
	errNotInteger = errors.New("it is not a whole number")
)

func parseBoolean(text string) (bool, error) {
	switch strings.ToLower(datetime.Trim(text)) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, errNotBoolean
}

func parseInteger(text string, bits int) (int64, error) {
	value, err := strconv.ParseInt(datetime.Trim(text), 10, bits)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, number.ErrOverflow
	}
	return 0, errNotInteger
}

// wallOf returns what gives the wall time of a date or a timestamp.
func wallOf(t schema.Type, zone *time.Location) func(int64) time.Time {
	if t.Kind == schema.Date {
		return datetime.Midnight
	}
	if t.Local {
		zone = time.UTC
	}
	return func(micros int64) time.Time { return datetime.Wall(micros, zone) }
}

func datetimeConversion(from, to schema.Type, zone *time.Location) kernel {
	wall := wallOf(from, zone)
	if to.Kind == schema.Date {
		return total1(func(value int64) int64 { return datetime.Days(wall(value)) })
	}
	if to.Local {
		zone = time.UTC
	}
	return map1(func(value int64) (int64, error) { return datetime.Instant(wall(value), zone) })
}

func nestedConversion(from, to schema.Type, zone *time.Location) kernel {
	if from.Kind != to.Kind || len(from.Fields) != len(to.Fields) {
		return nil
	}
	kernels := make([]kernel, len(to.Fields))
	for i := range kernels {
		kernels[i] = conversion(from.Fields[i], to.Fields[i], zone)
		if kernels[i] == nil {
			return nil
		}
	}
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		out := args[0].Within(f.Arena, rows)
		out.Kids = slices.Clone(out.Kids)
		inner := out.Valid
		if to.Kind != schema.Struct {
			inner = out.ItemsOf(f.Arena, rows, out.Kids[0].N)
		}
		for i, kid := range out.Kids {
			frame := *f
			if to.Kind == schema.Map && i == 0 {
				frame.lenient = false // a key cannot be null
			}
			converted, err := kernels[i](&frame, []*vector.Vector{kid}, vector.And(f.Arena, inner, kid.Valid))
			if err != nil {
				return nil, out.Blame(err, rows)
			}
			out.Kids[i] = converted
		}
		return out, nil
	}
}
