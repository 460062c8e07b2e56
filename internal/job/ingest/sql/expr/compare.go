package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// outcomes says what a comparison gives when its left side is less, equal and greater.
var outcomes = map[string][3]bool{
	"=": {false, true, false}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false},
	">": {false, false, true}, ">=": {false, true, true},
}

// compareFloats puts NaN above all other numbers, and makes it equal to itself.
func compareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

// ordering returns what compares values of two vectors of one type, as -1, 0 or 1. Within arrays and structs, null is least.
func ordering(a, b *vector.Vector) func(i, j int) int {
	switch {
	case a.Ints != nil:
		return func(i, j int) int { return cmp.Compare(a.Ints[i], b.Ints[j]) }
	case a.Floats != nil:
		return func(i, j int) int { return compareFloats(a.Floats[i], b.Floats[j]) }
	case a.Texts != nil:
		return func(i, j int) int { return strings.Compare(a.Texts[i], b.Texts[j]) }
	case a.Decimals != nil:
		return func(i, j int) int { return a.Decimals[i].Cmp(b.Decimals[j]) }
	case a.Bools != nil:
		return func(i, j int) int { return cmp.Compare(bitOf(a.Bools[i]), bitOf(b.Bools[j])) }
	case a.Spans != nil:
		return arrayOrdering(a, b)
	}
	fields := make([]func(i, j int) int, len(a.Kids))
	for k := range fields {
		fields[k] = nullsFirst(a.Kids[k], b.Kids[k])
	}
	return func(i, j int) int {
		for _, field := range fields {
			if order := field(i, j); order != 0 {
				return order
			}
		}
		return 0
	}
}

func nullsFirst(a, b *vector.Vector) func(i, j int) int {
	values := ordering(a, b)
	return func(i, j int) int {
		if a.Valid.Has(i) && b.Valid.Has(j) {
			return values(i, j)
		}
		return cmp.Compare(bitOf(a.Valid.Has(i)), bitOf(b.Valid.Has(j)))
	}
}

func arrayOrdering(a, b *vector.Vector) func(i, j int) int {
	items := nullsFirst(a.Kids[0], b.Kids[0])
	return func(i, j int) int {
		left := a.Spans[i]
		right := b.Spans[j]
		for k := range min(left.Len(), right.Len()) {
			if order := items(int(left.From)+k, int(right.From)+k); order != 0 {
				return order
			}
		}
		return cmp.Compare(left.Len(), right.Len())
	}
}

// comparing makes the kernel of a comparison. It cannot fail, so it need not test the mask.
func comparing(order func(a, b *vector.Vector) func(i, j int) int, outcome [3]bool) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		compare := order(args[0], args[1])
		results := vector.Make[bool](f.Arena, args[0].N)
		for i := range results {
			results[i] = outcome[compare(i, i)+1]
		}
		return vector.Of(results...).Within(f.Arena, rows), nil
	}
}

// comparingNumbers is [comparing] for integers and floats, with no call for each row.
func comparingNumbers[T int64 | float64](outcome [3]bool) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		left := *vector.Values[T](args[0])
		right := *vector.Values[T](args[1])
		results := vector.Make[bool](f.Arena, len(left))
		for i, a := range left {
			b := right[i]
			order := 1 + bitOf(a > b) - bitOf(a < b)
			if order == 1 && a != b {
				order += int64(compareFloats(float64(a), float64(b))) // one is NaN
			}
			results[i] = outcome[order]
		}
		return vector.Of(results...).Within(f.Arena, rows), nil
	}
}

// comparable casts expressions to a type in which they can be compared.
func (c *call) comparable(all ...*Expr) []*Expr {
	t := c.common(all...)
	if holds(t, schema.Map) {
		c.fail(nil, "maps cannot be compared")
	}
	return c.castAll(all, t)
}

func (c *call) operands(left, right *Expr) []*Expr {
	return c.comparable(c.besideDecimal(left, right), c.besideDecimal(right, left))
}

func (c *call) compare(operator string, left, right *Expr) *Expr {
	operands := c.operands(left, right)
	k := comparing(ordering, outcomes[operator])
	if t := operands[0].Type; isIntegral(t) || isDatetime(t) {
		k = comparingNumbers[int64](outcomes[operator])
	} else if isFloating(t) {
		k = comparingNumbers[float64](outcomes[operator])
	}
	return strict(booleanType, k, operands...)
}

func bindComparison(c *call) *Expr { return c.compare(c.node.Text, c.args[0], c.args[1]) }

func (c *call) nullSafeEqual(left, right *Expr) *Expr {
	return eager(booleanType, comparing(nullsFirst, outcomes["="]), c.operands(left, right)...)
}

func bindNullSafeEqual(c *call) *Expr { return c.nullSafeEqual(c.args[0], c.args[1]) }

func bindBetween(c *call) *Expr {
	return let(c.args[0], func(value *Expr) *Expr {
		return connect(false, c.compare(">=", value, c.args[1]), c.compare("<=", value, c.args[2]))
	})
}

func bindIn(c *call) *Expr {
	all := c.comparable(c.args...)
	value := all[0]
	candidates := all[1:]
	allConstant := !slices.ContainsFunc(candidates, func(e *Expr) bool { return e.constant == nil })
	switch {
	case allConstant && isText(value.Type):
		return inSet[string](value, candidates)
	case allConstant && (isIntegral(value.Type) || isDatetime(value.Type)):
		return inSet[int64](value, candidates)
	}
	return let(value, func(value *Expr) *Expr {
		tests := make([]*Expr, len(candidates))
		for i, candidate := range candidates {
			tests[i] = strict(booleanType, comparing(ordering, outcomes["="]), value, candidate)
		}
		return connect(true, tests...)
	})
}

func inSet[T string | int64](value *Expr, candidates []*Expr) *Expr {
	set := map[T]bool{}
	var otherwise error
	for _, candidate := range candidates {
		member, ok := constantOf[T](candidate)
		if ok {
			set[member] = true
		} else {
			otherwise = errNull
		}
	}
	return strict(booleanType, map1(func(value T) (bool, error) {
		if set[value] {
			return true, nil
		}
		return false, otherwise
	}), value)
}
