package expr

import (
	"errors"
	"math"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

var errDivideByZero = errors.New("division by zero; divide by nullif(x, 0) for a null")

// besideDecimal gives an integer the decimal type that it has next to a decimal: a literal has only as many digits as it needs.
func (c *call) besideDecimal(e, other *Expr) *Expr {
	if !isIntegral(e.Type) || other.Type.Kind != schema.Decimal {
		return e
	}
	value, isConstant := constantOf[int64](e)
	if !isConstant || e.node == nil || e.node.Kind != syntax.Literal || bitsOf(e.Type) == 8 {
		return c.cast(e, asDecimal(e.Type))
	}
	return c.cast(e, decimalType(number.Shape(spellInteger(value))))
}

func bindArithmetic(c *call) *Expr {
	operator := c.node.Text
	left := c.besideDecimal(c.args[0], c.args[1])
	right := c.besideDecimal(c.args[1], c.args[0])
	if left.Type.Kind == schema.Date || right.Type.Kind == schema.Date {
		return c.dateArithmetic(operator, left, right)
	}
	t := c.operandType(operator, left, right)
	if common := c.common(left, right); isIntegral(common) {
		left = c.cast(left, common) // a string beside an integer must be one, even where the result is a double
		right = c.cast(right, common)
	}
	if left.Type.Kind != schema.Decimal || right.Type.Kind != schema.Decimal {
		left = c.cast(left, t)
		right = c.cast(right, t)
	}
	var k kernel
	switch t.Kind {
	case schema.Decimal:
		t, k = decimalArithmetic(operator, left.Type, right.Type)
	case schema.Float:
		k = then(floatArithmetic(operator), total1(toFloat32))
	case schema.Double:
		k = floatArithmetic(operator)
	default:
		k = integerArithmetic(operator, bitsOf(t))
	}
	if operator == "/" || operator == "%" || operator == "div" {
		return strict(t, swapped(k), right, left) // Spark evaluates the divisor first
	}
	return strict(t, k, left, right)
}

// operandType is the type in which an operator works.
func (c *call) operandType(operator string, left, right *Expr) schema.Type {
	t := c.common(left, right)
	isUntyped := t.Kind == schema.Null
	switch {
	case operator == "div" && (isUntyped || isIntegral(t)):
		return longType
	case isUntyped:
		return doubleType
	case !isNumeric(t):
		c.mismatch(left, "a number")
		return doubleType
	case t.Kind == schema.Decimal:
		return t
	case operator == "div":
		c.fail(nil, "DIV needs integers or decimals, not %s", syntax.TypeName(t))
		return longType
	case operator == "/":
		return doubleType
	}
	return t
}

var integerOperators = map[string]func(a, b int64) (int64, error){
	"+": number.Add, "-": number.Subtract, "*": number.Multiply,
	"%": func(a, b int64) (int64, error) {
		if b == 0 {
			return 0, errDivideByZero
		}
		return a % b, nil
	},
	"div": func(a, b int64) (int64, error) {
		switch b {
		case 0:
			return 0, errDivideByZero
		case -1:
			return number.Subtract(0, a)
		}
		return a / b, nil
	},
}

func integerArithmetic(operator string, bits int) kernel {
	apply := integerOperators[operator]
	return map2(func(a, b int64) (int64, error) {
		result, err := apply(a, b)
		if err != nil {
			return 0, err
		}
		return number.Narrow(result, bits)
	})
}

func floatArithmetic(operator string) kernel {
	switch operator {
	case "+":
		return total2(func(a, b float64) float64 { return a + b })
	case "-":
		return total2(func(a, b float64) float64 { return a - b })
	case "*":
		return total2(func(a, b float64) float64 { return a * b })
	}
	isRemainder := operator == "%"
	return map2(func(a, b float64) (float64, error) {
		switch {
		case b == 0:
			return 0, errDivideByZero
		case isRemainder:
			return math.Mod(a, b), nil
		}
		return a / b, nil
	})
}

// leastScale is the fraction that the result of arithmetic keeps, however large its whole part may be.
const leastScale = 6

func decimalArithmetic(operator string, a, b schema.Type) (schema.Type, kernel) {
	scale := max(a.Scale, b.Scale)
	aligned := func(apply func(z, x, y *big.Int) *big.Int) func(x, y *big.Int) *big.Int {
		return func(x, y *big.Int) *big.Int {
			return apply(x, number.Shift(x, scale-a.Scale), number.Shift(y, scale-b.Scale))
		}
	}
	precision := max(a.Precision-a.Scale, b.Precision-b.Scale) + scale + 1
	var exact func(x, y *big.Int) *big.Int // gives digits at scale
	switch operator {
	case "+":
		exact = aligned((*big.Int).Add)
	case "-":
		exact = aligned((*big.Int).Sub)
	case "%":
		precision = min(a.Precision-a.Scale, b.Precision-b.Scale) + scale
		exact = aligned((*big.Int).Rem)
	case "*":
		precision = a.Precision + b.Precision + 1
		scale = a.Scale + b.Scale
		exact = func(x, y *big.Int) *big.Int { return x.Mul(x, y) }
	case "/":
		return decimalDivision(a, b)
	default:
		quotient := aligned((*big.Int).Quo)
		return longType, dividing(func(x, y *big.Int) (int64, error) { return number.NarrowBig(quotient(x, y), 64) })
	}
	t := boundedDecimal(precision, scale, leastScale)
	if precision <= number.MaxPrecision && operator != "%" {
		return t, narrowArithmetic(operator, a, b)
	}
	rounded := func(x, y *big.Int) (number.Decimal, error) {
		return number.Fit(number.Shift(exact(x, y), t.Scale-scale), t.Precision)
	}
	if operator == "%" {
		return t, dividing(rounded)
	}
	return t, map2(func(x, y number.Decimal) (number.Decimal, error) { return rounded(x.BigInt(), y.BigInt()) })
}

// narrowArithmetic is for a result whose type holds any value, so that 128 bits are enough and nothing is rounded.
func narrowArithmetic(operator string, a, b schema.Type) kernel {
	if operator == "*" {
		return total2(number.Decimal.Mul)
	}
	scale := max(a.Scale, b.Scale)
	xFactor := decimal128.GetScaleMultiplier(scale - a.Scale)
	yFactor := decimal128.GetScaleMultiplier(scale - b.Scale)
	if operator == "-" {
		yFactor = yFactor.Negate()
	}
	return total2(func(x, y number.Decimal) number.Decimal { return x.Mul(xFactor).Add(y.Mul(yFactor)) })
}

func decimalDivision(a, b schema.Type) (schema.Type, kernel) {
	scale := max(leastScale, a.Scale+b.Precision+1)
	t := boundedDecimal(a.Precision-a.Scale+b.Scale+scale, scale, leastScale)
	return t, dividing(func(x, y *big.Int) (number.Decimal, error) {
		return number.Fit(number.Divide(number.Shift(x, t.Scale+b.Scale), number.Shift(y, a.Scale)), t.Precision)
	})
}

// dividing applies a function to the digits of two decimals, unless the second is zero.
func dividing[R vector.Value](divide func(x, y *big.Int) (R, error)) kernel {
	return map2(func(x, y number.Decimal) (result R, err error) {
		if y.Sign() == 0 {
			return result, errDivideByZero
		}
		return divide(x.BigInt(), y.BigInt())
	})
}

var bitwiseOperators = map[string]func(a, b int64) int64{
	"&": func(a, b int64) int64 { return a & b },
	"|": func(a, b int64) int64 { return a | b },
	"^": func(a, b int64) int64 { return a ^ b },
}

func (c *call) integralType() schema.Type {
	t := c.common(c.args...)
	if isIntegral(t) {
		return t
	}
	if t.Kind != schema.Null {
		c.fail(nil, "%s needs integers, not %s", fault.Clip(c.node.Source, 100), syntax.TypeName(t))
	}
	return intType
}

func bindBitwise(c *call) *Expr {
	t := c.integralType()
	return strict(t, total2(bitwiseOperators[c.node.Text]), c.castAll(c.args, t)...)
}

func bindComplement(c *call) *Expr {
	t := c.integralType()
	return strict(t, total1(func(value int64) int64 { return ^value }), c.cast(c.args[0], t))
}
