package expr

import (
	"crypto/md5"
	"crypto/sha1"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
)

// function says how many arguments a function takes, and how a call of it is bound.
type function struct {
	least, most int
	bind        func(*call) *Expr
}

const many = math.MaxInt

var operators = map[string]func(*call) *Expr{
	"+": bindArithmetic, "-": bindArithmetic, "*": bindArithmetic, "/": bindArithmetic, "%": bindArithmetic, "div": bindArithmetic,
	"unary -": bindNegate, "unary +": bindPlus,
	"&": bindBitwise, "|": bindBitwise, "^": bindBitwise, "unary ~": bindComplement,
	"=": bindComparison, "!=": bindComparison, "<": bindComparison, "<=": bindComparison, ">": bindComparison, ">=": bindComparison,
	"<=>": bindNullSafeEqual, "between": bindBetween, "in": bindIn,
	"and": bindAndOr, "or": bindAndOr, "not": bindNot, "is true": bindIsTruth, "is false": bindIsTruth, "is unknown": bindIsUnknown,
	"like": bindLike, "ilike": bindLike, "rlike": bindRlike,
	"like any": bindLikeMany, "like all": bindLikeMany, "ilike any": bindLikeMany, "ilike all": bindLikeMany,
	"case": bindCase, "case of": bindCaseOf, "||": bindConcat, "[]": bindSubscript,
}

var functions = map[string]function{
	"coalesce":  {1, many, bindCoalesce},
	"nvl":       {2, 2, bindCoalesce},
	"ifnull":    {2, 2, bindCoalesce},
	"nullif":    {2, 2, bindNullIf},
	"if":        {3, 3, bindCase},
	"isnull":    {1, 1, bindIsNull},
	"isnotnull": {1, 1, bindIsNotNull},

	"boolean":   {1, 1, castTo(booleanType)},
	"tinyint":   {1, 1, castTo(tinyType)},
	"smallint":  {1, 1, castTo(smallType)},
	"int":       {1, 1, castTo(intType)},
	"bigint":    {1, 1, castTo(longType)},
	"float":     {1, 1, castTo(floatType)},
	"double":    {1, 1, castTo(doubleType)},
	"string":    {1, 1, castTo(stringType)},
	"binary":    {1, 1, castTo(binaryType)},
	"date":      {1, 1, castTo(dateType)},
	"timestamp": {1, 1, castTo(timestampType)},

	"lower":          {1, 1, bindLower},
	"lcase":          {1, 1, bindLower},
	"upper":          {1, 1, bindUpper},
	"ucase":          {1, 1, bindUpper},
	"trim":           {1, 2, trimWith(strings.Trim)},
	"ltrim":          {1, 2, trimWith(strings.TrimLeft)},
	"rtrim":          {1, 2, trimWith(strings.TrimRight)},
	"length":         {1, 1, bindLength},
	"char_length":    {1, 1, bindLength},
	"concat":         {0, many, bindConcat},
	"concat_ws":      {1, many, bindConcatWith},
	"substring":      {2, 3, bindSubstring},
	"substr":         {2, 3, bindSubstring},
	"left":           {2, 2, bindLeft},
	"right":          {2, 2, bindRight},
	"startswith":     {2, 2, searchWith(strings.HasPrefix)},
	"endswith":       {2, 2, searchWith(strings.HasSuffix)},
	"contains":       {2, 2, searchWith(strings.Contains)},
	"replace":        {2, 3, bindReplace},
	"split":          {2, 3, bindSplit},
	"regexp_extract": {2, 3, bindRegexpExtract},
	"regexp_replace": {3, 3, bindRegexpReplace},

	"abs":   {1, 1, bindAbs},
	"round": {1, 2, bindRound},
	"floor": {1, 1, wholeToward(-1)},
	"ceil":  {1, 1, wholeToward(1)},

	"current_timestamp":  {0, 0, bindCurrentTimestamp},
	"now":                {0, 0, bindCurrentTimestamp},
	"current_date":       {0, 0, bindCurrentDate},
	"to_timestamp":       {1, 2, bindToTimestamp},
	"try_to_timestamp":   {1, 2, bindToTimestamp},
	"to_date":            {1, 2, bindToDate},
	"timestamp_seconds":  {1, 1, bindTimestampSeconds},
	"timestamp_millis":   {1, 1, timestampOf(1e3)},
	"timestamp_micros":   {1, 1, timestampOf(1)},
	"unix_seconds":       {1, 1, unixIn(1e6)},
	"unix_millis":        {1, 1, unixIn(1e3)},
	"unix_micros":        {1, 1, unixIn(1)},
	"date_trunc":         {2, 2, bindDateTrunc},
	"date_format":        {2, 2, bindDateFormat},
	"from_utc_timestamp": {2, 2, shiftWith(fromUTC)},
	"to_utc_timestamp":   {2, 2, shiftWith(toUTC)},
	"year":               {1, 1, datePart(time.Time.Year)},
	"month":              {1, 1, datePart(func(t time.Time) int { return int(t.Month()) })},
	"day":                {1, 1, datePart(time.Time.Day)},
	"dayofmonth":         {1, 1, datePart(time.Time.Day)},
	"hour":               {1, 1, clockPart(time.Time.Hour)},
	"minute":             {1, 1, clockPart(time.Time.Minute)},
	"second":             {1, 1, clockPart(time.Time.Second)},
	"date_add":           {2, 2, bindDateAdd},
	"date_sub":           {2, 2, bindDateSub},
	"datediff":           {2, 2, bindDateDiff},

	"md5":      {1, 1, digestWith(md5.New)},
	"sha1":     {1, 1, digestWith(sha1.New)},
	"sha2":     {2, 2, bindSha2},
	"base64":   {1, 1, bindBase64},
	"unbase64": {1, 1, bindUnbase64},

	"from_json":       {2, 3, bindFromJSON},
	"to_json":         {1, 1, bindToJSON},
	"get_json_object": {2, 2, bindGetJSONObject},

	"named_struct":   {2, many, bindNamedStruct},
	"struct":         {1, many, bindStruct},
	"array":          {0, many, bindArray},
	"map":            {2, many, bindMap},
	"size":           {1, 1, bindSize},
	"element_at":     {2, 2, bindElementAt},
	"try_element_at": {2, 2, bindElementAt},
	"get":            {2, 2, bindGet},
	"array_contains": {2, 2, bindArrayContains},
	"explode":        {0, many, refuseExplode},
	"explode_outer":  {0, many, refuseExplode},
	"inline":         {0, many, refuseExplode},
	"inline_outer":   {0, many, refuseExplode},
}

func (c *call) function() *Expr {
	name := c.node.Text
	fn, found := lookUp(name)
	switch {
	case !found && c.AnyFunction:
		return Unknown()
	case !found:
		return c.fail(nil, "there is no function %q%s", name, syntax.Suggest(name, FunctionNames()))
	case len(c.args) < fn.least || len(c.args) > fn.most:
		return c.fail(nil, "%s takes %s, not %d", name, fn.arity(), len(c.args))
	}
	return fn.bind(c)
}

func (fn function) arity() string {
	switch {
	case fn.most == many:
		return fmt.Sprintf("%d or more arguments", fn.least)
	case fn.least != fn.most:
		return fmt.Sprintf("%d or %d arguments", fn.least, fn.most)
	case fn.least == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", fn.least)
}

func castTo(t schema.Type) func(*call) *Expr {
	return func(c *call) *Expr { return c.explicitCast(c.args[0], t, false) }
}

func refuseExplode(c *call) *Expr {
	return c.fail(nil, "%s can only be a whole item of the select list", c.node.Text)
}
