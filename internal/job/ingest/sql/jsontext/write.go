package jsontext

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

func appendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if short := strings.IndexByte("\"\\\b\f\n\r\t", c); short >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[short])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		}
	}
	return append(dst, '"')
}

// appendCopied is [appendString] for JSON that is copied, in which Spark escapes characters outside the basic plane.
func appendCopied(dst []byte, text string) []byte {
	for _, c := range string(appendString(nil, text)) {
		if utf16.RuneLen(c) == 1 {
			dst = utf8.AppendRune(dst, c)
			continue
		}
		high, low := utf16.EncodeRune(c)
		dst = fmt.Appendf(dst, `\u%04X\u%04X`, high, low)
	}
	return dst
}

func appendFloat(dst []byte, value float64, bits int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return appendString(dst, number.FormatFloat(value, bits))
	}
	return append(dst, number.FormatFloat(value, bits)...)
}

// separate adds a comma, unless an array or an object has just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '[' || last == '{' {
		return dst
	}
	return append(dst, ',')
}

func (n node) float(bits int) float64 {
	if special, found := nonNumbers[n.text]; found {
		return special
	}
	if n.text == "-0" {
		return 0
	}
	value, _ := strconv.ParseFloat(n.text, bits) // infinite if out of range
	return value
}

// appendNode writes a value anew with no spaces. As in Spark, a number with a fraction or an exponent goes through a double.
func (d *Document) appendNode(dst []byte, at int) []byte {
	n := d.nodes[at]
	switch {
	case n.kind == stringNode:
		return appendCopied(dst, n.text)
	case n.kind == floatNode:
		return appendFloat(dst, n.float(64), 64)
	case n.kind == arrayNode:
		dst = append(dst, '[')
		for child := range d.children(at) {
			dst = d.appendNode(separate(dst), child)
		}
		return append(dst, ']')
	case n.kind == objectNode:
		dst = append(dst, '{')
		for child := range d.children(at) {
			dst = appendCopied(separate(dst), d.nodes[child].key)
			dst = d.appendNode(append(dst, ':'), child)
		}
		return append(dst, '}')
	case n.text == "-0":
		return append(dst, '0')
	}
	return append(dst, n.text...)
}

var (
	instantPattern, _ = datetime.CompileFormat("yyyy-MM-dd'T'HH:mm:ss.SSSXXXXX")
	wallPattern, _    = datetime.CompileFormat("yyyy-MM-dd'T'HH:mm:ss.SSS")
)

// Append writes one row of a vector as to_json does. The keys of maps must be strings or integers.
func Append(dst []byte, v *vector.Vector, row int, t schema.Type, zone *time.Location) []byte {
	if !v.Valid.Has(row) {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case schema.Struct:
		dst = append(dst, '{')
		for i, field := range t.Fields {
			if v.Kids[i].Valid.Has(row) {
				dst = appendString(separate(dst), field.Name)
				dst = Append(append(dst, ':'), v.Kids[i], row, field, zone)
			}
		}
		return append(dst, '}')
	case schema.List:
		dst = append(dst, '[')
		for item := int(v.Spans[row].From); item < int(v.Spans[row].To); item++ {
			dst = Append(separate(dst), v.Kids[0], item, t.Fields[0], zone)
		}
		return append(dst, ']')
	case schema.Map:
		dst = append(dst, '{')
		for item := int(v.Spans[row].From); item < int(v.Spans[row].To); item++ {
			dst = appendString(separate(dst), keyOf(v.Kids[0], item))
			dst = Append(append(dst, ':'), v.Kids[1], item, t.Fields[1], zone)
		}
		return append(dst, '}')
	}
	return appendPlain(dst, v, row, t, zone)
}

func keyOf(keys *vector.Vector, item int) string {
	if keys.Texts != nil {
		return keys.Texts[item]
	}
	return strconv.FormatInt(keys.Ints[item], 10)
}

func appendPlain(dst []byte, v *vector.Vector, row int, t schema.Type, zone *time.Location) []byte {
	switch t.Kind {
	case schema.Boolean:
		return strconv.AppendBool(dst, v.Bools[row])
	case schema.Float, schema.Double:
		return appendFloat(dst, v.Floats[row], 8*t.Width())
	case schema.Decimal:
		return append(dst, number.FormatScientific(v.Decimals[row], t.Scale)...)
	case schema.String:
		return appendString(dst, v.Texts[row])
	case schema.Bytes:
		return appendString(dst, base64.StdEncoding.EncodeToString([]byte(v.Texts[row])))
	case schema.Date:
		return appendString(dst, datetime.FormatDate(datetime.Midnight(v.Ints[row])))
	case schema.Timestamp:
		if t.Local {
			return appendString(dst, wallPattern.Format(time.UnixMicro(v.Ints[row]).UTC()))
		}
		return appendString(dst, instantPattern.Format(time.UnixMicro(v.Ints[row]).In(zone)))
	}
	return strconv.AppendInt(dst, v.Ints[row], 10)
}
