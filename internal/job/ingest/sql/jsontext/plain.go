package jsontext

import (
	"cmp"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

var errWrongType = errors.New("the value is of another type")

// store sets a row of a vector, unless its value could not be made.
func store[T vector.Value](out *vector.Vector, row int, convert func() (T, error)) bool {
	value, err := convert()
	if err == nil {
		(*vector.Values[T](out))[row] = value
	}
	return err == nil
}

func (r *Reader) setPlain(n node, t schema.Type, out *vector.Vector, row int) bool {
	switch t.Kind {
	case schema.Boolean:
		return n.kind == boolNode && store(out, row, func() (bool, error) { return n.text == "true", nil })
	case schema.Int, schema.Long:
		bits := 8 * cmp.Or(t.Size, t.Width())
		return n.kind == integerNode && store(out, row, func() (int64, error) { return strconv.ParseInt(n.text, 10, bits) })
	case schema.Float, schema.Double:
		return n.isFloat() && store(out, row, func() (float64, error) { return n.float(8 * t.Width()), nil })
	case schema.Decimal:
		return store(out, row, func() (number.Decimal, error) {
			return number.ParseDecimal(strings.ReplaceAll(n.text, ",", ""), t.Precision, t.Scale)
		})
	case schema.String:
		out.Texts[row] = n.text
		return true
	case schema.Bytes:
		return n.kind == stringNode && store(out, row, func() (string, error) {
			data, err := base64.StdEncoding.DecodeString(n.text)
			return string(data), err
		})
	case schema.Date:
		return n.kind == stringNode && store(out, row, func() (int64, error) { return r.date(n.text) })
	case schema.Timestamp:
		return store(out, row, func() (int64, error) { return r.timestamp(n, t.Local) })
	}
	return false
}

func (n node) isFloat() bool {
	_, isSpecial := nonNumbers[n.text]
	return n.kind == integerNode || n.kind == floatNode || isSpecial
}

func (r *Reader) date(text string) (int64, error) {
	if r.datePattern != nil {
		parsed, err := r.datePattern.Parse(text)
		return datetime.Days(parsed.Wall), err
	}
	days, err := datetime.ParseDate(text)
	if err != nil {
		return strconv.ParseInt(text, 10, 32) // Spark takes a number in quotes for days since 1970
	}
	return days, nil
}

func (r *Reader) timestamp(n node, local bool) (int64, error) {
	if n.kind == integerNode && !local {
		seconds, err := strconv.ParseInt(n.text, 10, 64)
		if err != nil {
			return 0, err
		}
		return number.Multiply(seconds, 1e6)
	}
	parse := datetime.ParseTimestamp
	if r.timestampPattern != nil && !local {
		parse = r.timestampPattern.Parse
	}
	parsed, err := parse(n.text)
	if err != nil && r.timestampPattern == nil && !local {
		parsed, err = parse(strings.Replace(n.text, "GMT", "", 1)) // as Spark does, for files of its early versions
	}
	switch {
	case err != nil || n.kind != stringNode || local && parsed.Zone != nil:
		return 0, errWrongType
	case local:
		return parsed.Instant(time.UTC)
	}
	return parsed.Instant(r.zone)
}
