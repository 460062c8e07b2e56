// Package sql shapes rows with the select list and the condition of Spark SQL. docs/sql.md describes the language.
//
// [Parse] finds every mistake that needs no schema. [Query.Step] gives the step for one file or stream, which binds the names to
// its columns. A batch is then filtered, projected and, last, exploded.
//
// The packages below this one each have a part: syntax parses, expr types and evaluates, vector holds columns, and number,
// datetime, regex and jsontext do what Java does with single values.
package sql

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
)

// Query is a select list and a condition. It is safe for concurrent use.
type Query struct {
	selectText, whereText clause

	items     []*syntax.Node // nil if there is no select list
	condition *syntax.Node   // nil if there is none
}

// clause is the text of one setting.
type clause struct{ name, text string }

// explain words a mistake with its position.
func (c clause) explain(err error) string {
	mistake, ok := errors.AsType[*syntax.Error](err)
	if !ok {
		return fmt.Sprintf("%s: %v", c.name, err)
	}
	position := utf8.RuneCountInString(c.text[:mistake.Offset]) + 1
	if mistake.Offset == len(c.text) {
		return fmt.Sprintf("%s, at character %d: %s", c.name, position, mistake.Message)
	}
	return fmt.Sprintf("%s, at character %d (%.30q): %s", c.name, position, c.text[mistake.Offset:], mistake.Message)
}

// Parse reads a select list and a condition, either of which may be empty. Its errors are faults of the settings.
func Parse(selectText, whereText string) (*Query, error) { return parse(selectText, whereText, false) }

// CheckText is [Parse] for a process that may lack functions which the workers have registered. It lets any name pass.
func CheckText(selectText, whereText string) error {
	_, err := parse(selectText, whereText, true)
	return err
}

func parse(selectText, whereText string, anyFunction bool) (*Query, error) {
	q := &Query{selectText: clause{"--select", selectText}, whereText: clause{"--where", whereText}}
	// Binding to columns of no type finds all that is wrong whatever their types turn out to be.
	binder := &expr.Binder{
		Zone:        time.UTC,
		Column:      func(*syntax.Node) (*expr.Expr, error) { return expr.Unknown(), nil },
		AnyFunction: anyFunction,
	}
	if err := q.parseSelect(binder); err != nil {
		return nil, fault.Settingsf("%s", q.selectText.explain(err))
	}
	if err := q.parseWhere(binder); err != nil {
		return nil, fault.Settingsf("%s", q.whereText.explain(err))
	}
	return q, nil
}

func (q *Query) parseWhere(binder *expr.Binder) error {
	if strings.TrimSpace(q.whereText.text) == "" {
		return nil
	}
	condition, err := syntax.ParseExpression(q.whereText.text)
	if err != nil {
		return err
	}
	q.condition = condition
	_, err = binder.BindCondition(condition)
	return err
}

func (q *Query) parseSelect(binder *expr.Binder) error {
	if strings.TrimSpace(q.selectText.text) == "" {
		return nil
	}
	items, err := syntax.ParseList(q.selectText.text)
	if err != nil {
		return err
	}
	q.items = items
	for _, item := range items {
		for _, operand := range operandsOf(item) {
			if _, err := binder.Bind(operand); err != nil {
				return err
			}
		}
	}
	return checkItems(items)
}

// operandsOf returns the expressions to bind for an item of the select list.
func operandsOf(item *syntax.Node) []*syntax.Node {
	if item.Kind == syntax.Star || isGenerator(item) {
		return item.Args
	}
	return []*syntax.Node{item}
}

// checkItems refuses a select list whose columns would not each have a name of their own.
func checkItems(items []*syntax.Node) error {
	taken := map[string]bool{}
	hasGenerator := false
	for _, item := range items {
		switch {
		case item.Kind == syntax.Star:
			continue
		case isGenerator(item) && hasGenerator:
			return item.Errorf("a select list can have only one explode or inline")
		case isGenerator(item) && len(item.Args) != 1:
			return item.Errorf("%s takes 1 argument, not %d", item.Text, len(item.Args))
		case isGenerator(item):
			hasGenerator = true
			continue
		case len(item.Names) > 1:
			return item.Errorf("this gives one column, so it takes one name")
		}
		name := nameOf(item)
		if name == "" {
			return item.Errorf("this column needs a name: write %s AS name", fault.Clip(item.Source, 100))
		}
		if taken[strings.ToLower(name)] {
			return item.Errorf("two columns are named %q; give one another name with AS", name)
		}
		taken[strings.ToLower(name)] = true
	}
	return nil
}

// nameOf is the name of an item's column. It is empty where Spark would name the column after the text of its expression.
func nameOf(item *syntax.Node) string {
	switch {
	case len(item.Names) > 0:
		return item.Names[0]
	case item.Kind == syntax.Column, item.Kind == syntax.Field:
		return item.Text
	case item.Kind == syntax.Cast:
		return nameOf(item.Args[0])
	}
	return ""
}
