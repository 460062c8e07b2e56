package expr

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/regex"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

func (c *call) like(text, pattern *Expr, escape rune) *Expr {
	text = c.coerce(text, stringType)
	pattern = c.coerce(pattern, stringType)
	if strings.HasPrefix(c.node.Text, "ilike") {
		text = bindLower(&call{Binder: c.Binder, node: c.node, args: []*Expr{text}})
		pattern = bindLower(&call{Binder: c.Binder, node: c.node, args: []*Expr{pattern}})
	}
	testOf := compiled(c, pattern, func(pattern string) (func(string) bool, error) { return regex.Like(pattern, escape) })
	return strict(booleanType, map2(func(text, pattern string) (bool, error) {
		test, err := testOf(pattern)
		return err == nil && test(text), err
	}), text, pattern)
}

func bindLike(c *call) *Expr {
	escape := '\\'
	if len(c.args) > 2 {
		escape, _ = utf8.DecodeRuneInString(c.node.Args[2].Text)
	}
	return c.like(c.args[0], c.args[1], escape)
}

func bindLikeMany(c *call) *Expr {
	return let(c.args[0], func(text *Expr) *Expr {
		var tests []*Expr
		for _, pattern := range c.args[1:] {
			tests = append(tests, c.like(text, pattern, '\\'))
		}
		return connect(strings.HasSuffix(c.node.Text, "any"), tests...)
	})
}

// regexCall has the first two arguments of a function: a text and a regular expression.
type regexCall struct {
	text, pattern *Expr
	compile       func(string) (*regex.Regex, error)
}

func (c *call) regexCall() regexCall {
	r := regexCall{text: c.arg(0, stringType), pattern: c.arg(1, stringType)}
	r.compile = compiled(c, r.pattern, regex.Compile)
	return r
}

// fixed returns the regular expression if it is constant and sound, or else nil.
func (r regexCall) fixed() *regex.Regex {
	pattern, ok := constantOf[string](r.pattern)
	if !ok {
		return nil
	}
	re, _ := r.compile(pattern) // the call has its error already
	return re
}

func bindRlike(c *call) *Expr {
	r := c.regexCall()
	return strict(booleanType, map2(func(text, pattern string) (bool, error) {
		re, err := r.compile(pattern)
		if err != nil {
			return false, err
		}
		return re.Match(text)
	}), r.text, r.pattern)
}

func bindRegexpExtract(c *call) *Expr {
	r := c.regexCall()
	group := c.optional(2, Constant(intType, int64(1)))
	index, isFixed := constantOf[int64](group)
	if re := r.fixed(); re != nil && isFixed && (index < 0 || index > int64(re.Groups())) {
		return c.fail(group, "the pattern has no group %d; group 0 is the whole match", index)
	}
	return strict(stringType, map3(func(text, pattern string, group int64) (string, error) {
		re, err := r.compile(pattern)
		if err != nil {
			return "", err
		}
		return re.Extract(text, int(group))
	}), r.text, r.pattern, group)
}

func bindRegexpReplace(c *call) *Expr {
	r := c.regexCall()
	replacement := c.arg(2, stringType)
	fixed, isFixed := constantOf[string](replacement)
	if re := r.fixed(); re != nil && isFixed {
		if err := re.CheckReplacement(fixed); err != nil {
			return c.fail(replacement, "%v", err)
		}
	}
	return strict(stringType, map3(func(text, pattern, replacement string) (string, error) {
		re, err := r.compile(pattern)
		if err != nil {
			return "", err
		}
		return re.Replace(text, replacement, vector.MaxSize, vector.ErrTooLarge)
	}), r.text, r.pattern, replacement)
}

func bindSplit(c *call) *Expr {
	r := c.regexCall()
	return strict(schema.Of(schema.List, stringType), func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		spans := vector.Make[vector.Span](f.Arena, f.size())
		items := []string{}
		for row := range spans {
			if !rows.Has(row) {
				continue
			}
			parts, err := r.split(args[0].Texts[row], args[1].Texts[row], int(args[2].Ints[row]))
			if err != nil {
				return nil, &vector.RowError{Row: row, Err: err}
			}
			spans[row] = vector.Span{From: int32(len(items)), To: int32(len(items) + len(parts))}
			items = append(items, parts...)
		}
		return &vector.Vector{N: len(spans), Valid: rows, Spans: spans, Kids: []*vector.Vector{vector.Of(items...)}}, nil
	}, r.text, r.pattern, c.optional(2, Constant(intType, int64(-1))))
}

func (r regexCall) split(text, pattern string, limit int) ([]string, error) {
	if limit == 0 {
		limit = -1
	}
	if text == "" {
		return []string{""}, nil
	}
	if regexp.QuoteMeta(pattern) == pattern {
		return strings.SplitN(text, pattern, limit), nil
	}
	re, err := r.compile(pattern)
	if err != nil {
		return nil, err
	}
	return re.Split(text, limit)
}
