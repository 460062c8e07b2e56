package expr

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

func isASCII(text string) bool {
	for _, b := range []byte(text) {
		if b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func bindLower(c *call) *Expr { return changeCase(c, strings.ToLower, cases.Lower) }

func bindUpper(c *call) *Expr { return changeCase(c, strings.ToUpper, cases.Upper) }

// changeCase uses Unicode's full mappings, in which ß becomes SS.
func changeCase(c *call, ofASCII func(string) string, caser func(language.Tag, ...cases.Option) cases.Caser) *Expr {
	return strict(stringType, total1(func(text string) string {
		if isASCII(text) {
			return ofASCII(text)
		}
		return caser(language.Und).String(text)
	}), c.arg(0, stringType))
}

func trimWith(trim func(text, characters string) string) func(*call) *Expr {
	return func(c *call) *Expr {
		if len(c.args) == 1 {
			return strict(stringType, total1(func(text string) string { return trim(text, " ") }), c.arg(0, stringType))
		}
		return strict(stringType, total2(trim), c.arg(1, stringType), c.arg(0, stringType))
	}
}

func searchWith(search func(text, part string) bool) func(*call) *Expr {
	return func(c *call) *Expr {
		if c.args[0].Type.Kind == schema.Bytes && c.args[1].Type.Kind == schema.Bytes {
			return strict(booleanType, total2(search), c.args...)
		}
		return strict(booleanType, total2(search), c.arg(0, stringType), c.arg(1, stringType))
	}
}

func bindLength(c *call) *Expr {
	e := c.text(0)
	if e.Type.Kind == schema.Bytes {
		return strict(intType, total1(func(data string) int64 { return int64(len(data)) }), e)
	}
	return strict(intType, total1(func(text string) int64 { return int64(utf8.RuneCountInString(text)) }), e)
}

// join checks the size of its result before it makes it.
func join(parts []string, separator string) (string, error) {
	size := len(parts) * len(separator)
	for _, part := range parts {
		size += len(part)
	}
	if size > vector.MaxSize {
		return "", vector.ErrTooLarge
	}
	return strings.Join(parts, separator), nil
}

func bindConcat(c *call) *Expr {
	has := func(kind schema.Kind) bool {
		return slices.ContainsFunc(c.args, func(e *Expr) bool { return e.Type.Kind == kind })
	}
	if has(schema.List) {
		return c.concatArrays()
	}
	t := stringType
	if has(schema.Bytes) && !slices.ContainsFunc(c.args, func(e *Expr) bool { return e.Type.Kind != schema.Bytes }) {
		t = binaryType
	}
	args := make([]*Expr, len(c.args))
	for i := range args {
		args[i] = c.arg(i, t)
	}
	return eager(t, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		parts := make([]string, len(args))
		return each(f, f.size(), whereValid(f, args, rows), func(row int) (string, error) {
			for i, arg := range args {
				parts[i] = arg.Texts[row]
			}
			return join(parts, "")
		})
	}, args...)
}

func bindConcatWith(c *call) *Expr {
	args := make([]*Expr, len(c.args))
	for i, arg := range c.args {
		t := stringType
		if i > 0 && arg.Type.Kind == schema.List {
			t = schema.Of(schema.List, stringType)
		}
		args[i] = c.arg(i, t)
	}
	return eager(stringType, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		var parts []string
		return each(f, f.size(), whereValid(f, args[:1], rows), func(row int) (string, error) {
			parts = parts[:0]
			for _, arg := range args[1:] {
				parts = appendTexts(parts, arg, row)
			}
			return join(parts, args[0].Texts[row])
		})
	}, args...)
}

// appendTexts appends a string, or the strings of an array, and leaves out nulls.
func appendTexts(parts []string, v *vector.Vector, row int) []string {
	if !v.Valid.Has(row) {
		return parts
	}
	if v.Spans == nil {
		return append(parts, v.Texts[row])
	}
	for item := v.Spans[row].From; item < v.Spans[row].To; item++ {
		parts = appendTexts(parts, v.Kids[0], int(item))
	}
	return parts
}

// substringOf returns what cuts a value of a type. A position counts from 1, or from the end if it is negative.
func substringOf(t schema.Type) func(text string, position, length int64) (string, error) {
	return func(text string, position, length int64) (string, error) {
		size := int64(len(text))
		if t.Kind == schema.String {
			size = int64(utf8.RuneCountInString(text))
		}
		start := max(position-1, 0)
		if position < 0 {
			start = size + position
		}
		end := min(start+length, size)
		start = max(start, 0)
		switch {
		case start >= end:
			return "", nil
		case size == int64(len(text)):
			return text[start:end], nil
		}
		text = text[byteOffset(text, start):]
		return text[:byteOffset(text, end-start)], nil
	}
}

func byteOffset(text string, characters int64) int {
	for offset := range text {
		if characters == 0 {
			return offset
		}
		characters--
	}
	return len(text)
}

func bindSubstring(c *call) *Expr {
	e := c.text(0)
	return strict(e.Type, map3(substringOf(e.Type)), e, c.arg(1, intType), c.optional(2, Constant(intType, int64(math.MaxInt32))))
}

func bindLeft(c *call) *Expr {
	e := c.text(0)
	return strict(e.Type, map3(substringOf(e.Type)), e, Constant(intType, int64(1)), c.arg(1, intType))
}

func bindRight(c *call) *Expr {
	substring := substringOf(stringType)
	last := func(text string, length int64) (string, error) { return substring(text, -length, length) }
	return strict(stringType, map2(last), c.arg(0, stringType), c.arg(1, intType))
}

func bindReplace(c *call) *Expr {
	return strict(stringType, map3(replace), c.arg(0, stringType), c.arg(1, stringType), c.optional(2, Constant(stringType, "")))
}

func replace(text, old, replacement string) (string, error) {
	if old == "" {
		return text, nil
	}
	growth := len(replacement) - len(old)
	if growth > 0 && len(text)+growth*strings.Count(text, old) > vector.MaxSize {
		return "", vector.ErrTooLarge
	}
	return strings.ReplaceAll(text, old, replacement), nil
}
