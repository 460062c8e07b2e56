package expr

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/number"
	"github.com/millrace-io/millrace/internal/data/schema"
)

func bindCurrentTimestamp(c *call) *Expr { return Constant(timestampType, c.Now.UnixMicro()) }

func bindCurrentDate(c *call) *Expr { return c.cast(bindCurrentTimestamp(c), dateType) }

// instant is an argument as a timestamp, for a function that nanoseconds cannot change.
func (c *call) instant(i int) *Expr { return c.coerce(c.args[i].inMicros(), timestampType) }

func (c *call) date(i int) *Expr { return c.coerce(c.args[i].inMicros(), dateType) }

func bindToTimestamp(c *call) *Expr {
	try := c.node.Text == "try_to_timestamp"
	e := c.args[0]
	switch {
	case len(c.args) == 2:
		return c.parseTime(try)
	case !isDatetime(e.Type) && !isNumeric(e.Type):
		e = c.arg(0, stringType)
	}
	return c.explicitCast(e, timestampType, try)
}

func bindToDate(c *call) *Expr {
	e := c.args[0]
	switch {
	case len(c.args) == 2:
		e = c.parseTime(false)
	case !isDatetime(e.Type):
		e = c.arg(0, stringType)
	}
	return c.explicitCast(e, dateType, false)
}

// parseTime reads the first argument with the pattern in the second. One that is a date or a time already needs no pattern.
func (c *call) parseTime(try bool) *Expr {
	if c.args[0].Type.Local {
		return c.fail(c.args[0], "a timestamp_ntz needs no pattern; leave it out")
	}
	if isDatetime(c.args[0].Type) {
		return c.instant(0)
	}
	source := c.arg(1, stringType)
	compile := compiled(c, source, datetime.CompileParse)
	k := map2(func(text, source string) (int64, error) {
		pattern, err := compile(source)
		if err != nil {
			return 0, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
		}
		parsed, err := pattern.Parse(text)
		if err != nil {
			return 0, fmt.Errorf("%s cannot be parsed: %w", quote(text), err)
		}
		return parsed.Instant(c.Zone)
	})
	if try {
		k = lenient(k)
	}
	return strict(timestampType, k, c.arg(0, stringType), source)
}

var errBelowMicros = errors.New("the number has digits below a microsecond")

func bindTimestampSeconds(c *call) *Expr {
	e := c.args[0]
	switch {
	case e.Type.Kind != schema.Null && !isNumeric(e.Type):
		return c.mismatch(e, "a number")
	case e.Type.Kind == schema.Null, isIntegral(e.Type):
		return c.cast(e, timestampType)
	case isFloating(e.Type):
		return strict(timestampType, map1(func(seconds float64) (int64, error) {
			if !isFinite(seconds) {
				return 0, errNull
			}
			return number.Truncate(seconds * 1e6)
		}), e)
	}
	return strict(timestampType, map1(func(seconds number.Decimal) (int64, error) {
		micros, exact := microsOf(seconds, e.Type.Scale)
		if !exact {
			return 0, errBelowMicros
		}
		return number.NarrowBig(micros, 64)
	}), e)
}

// timestampOf reads a whole number of units since 1970.
func timestampOf(microsPerUnit int64) func(*call) *Expr {
	return func(c *call) *Expr {
		if t := c.args[0].Type; t.Kind != schema.Null && !isIntegral(t) {
			return c.mismatch(c.args[0], "an integer")
		}
		return strict(timestampType, map1(func(units int64) (int64, error) { return number.Multiply(units, microsPerUnit) }), c.arg(0, longType))
	}
}

func unixIn(microsPerUnit int64) func(*call) *Expr {
	return func(c *call) *Expr {
		if t := c.args[0].Type; t.Kind != schema.Null && !t.SameLeaf(timestampType) {
			return c.mismatch(c.args[0], "timestamp")
		}
		return strict(longType, total1(func(micros int64) int64 { return number.FloorDivide(micros, microsPerUnit) }), c.instant(0))
	}
}

// truncation cuts a wall time down to the start of a unit.
type truncation struct {
	start       func(wall time.Time) time.Time
	keepsOffset bool // in an hour that is repeated, the result stays in the same pass
}

func truncationTo(unit string) (truncation, error) {
	months := func(count time.Month) truncation {
		return truncation{start: func(wall time.Time) time.Time {
			return time.Date(wall.Year(), wall.Month()-(wall.Month()-1)%count, 1, 0, 0, 0, 0, time.UTC)
		}}
	}
	switch strings.ToLower(unit) {
	case "year", "yyyy", "yy":
		return months(12), nil
	case "quarter":
		return months(3), nil
	case "month", "mon", "mm":
		return months(1), nil
	case "week":
		return truncation{start: func(wall time.Time) time.Time {
			return datetime.Midnight(datetime.Days(wall) - int64(wall.Weekday()+6)%7)
		}}, nil
	}
	length, found := unitLengths[strings.ToLower(unit)]
	if !found {
		return truncation{}, fmt.Errorf("%s is none of year, quarter, month, week, day, hour, minute, second, millisecond and microsecond", quote(unit))
	}
	return truncation{start: func(wall time.Time) time.Time { return wall.Truncate(length) }, keepsOffset: true}, nil
}

var unitLengths = map[string]time.Duration{
	"day": 24 * time.Hour, "dd": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	"millisecond": time.Millisecond, "microsecond": time.Microsecond,
}

func bindDateTrunc(c *call) *Expr {
	unit := c.arg(0, stringType)
	compile := compiled(c, unit, truncationTo)
	return strict(timestampType, map2(func(unit string, micros int64) (int64, error) {
		to, err := compile(unit)
		if err != nil {
			return 0, errNull
		}
		wall := datetime.Wall(micros, c.Zone)
		start := to.start(wall)
		sameOffset := micros - wall.Sub(start).Microseconds()
		if to.keepsOffset && datetime.Wall(sameOffset, c.Zone).Equal(start) {
			return sameOffset, nil
		}
		return datetime.Instant(start, c.Zone)
	}), unit, c.instant(1))
}

func bindDateFormat(c *call) *Expr {
	source := c.arg(1, stringType)
	compile := compiled(c, source, datetime.CompileFormat)
	instant := c.instant(0)
	if fixed, ok := constantOf[string](source); !ok || strings.Contains(fixed, "SSSSSSS") {
		instant = c.arg(0, timestampType) // nanoseconds would show
	}
	return strict(stringType, map2(func(micros int64, source string) (string, error) {
		pattern, err := compile(source)
		if err != nil {
			return "", err
		}
		return pattern.Format(time.UnixMicro(micros).In(c.Zone)), nil
	}), instant, source)
}

func fromUTC(micros int64, zone *time.Location) (int64, error) {
	return datetime.Instant(datetime.Wall(micros, zone), time.UTC)
}

func toUTC(micros int64, zone *time.Location) (int64, error) {
	return datetime.Instant(datetime.Wall(micros, time.UTC), zone)
}

func shiftWith(shift func(int64, *time.Location) (int64, error)) func(*call) *Expr {
	return func(c *call) *Expr {
		name := c.arg(1, stringType)
		load := compiled(c, name, datetime.LoadZone)
		return strict(timestampType, map2(func(micros int64, name string) (int64, error) {
			zone, err := load(name)
			if err != nil {
				return 0, err
			}
			return shift(micros, zone)
		}), c.arg(0, timestampType), name)
	}
}

func (c *call) part(e *Expr, of func(time.Time) int) *Expr {
	wall := wallOf(e.Type, c.Zone)
	return strict(intType, total1(func(value int64) int64 { return int64(of(wall(value))) }), e)
}

func datePart(of func(time.Time) int) func(*call) *Expr {
	return func(c *call) *Expr { return c.part(c.date(0), of) }
}

func clockPart(of func(time.Time) int) func(*call) *Expr {
	return func(c *call) *Expr {
		if c.args[0].Type.Kind == schema.Timestamp {
			return c.part(c.args[0].inMicros(), of)
		}
		return c.part(c.instant(0), of)
	}
}

func (c *call) addDays(operator string, date, days *Expr) *Expr {
	if kind := days.Type.Kind; kind != schema.Int && kind != schema.Null && kind != schema.String {
		return c.mismatch(days, "a number of days as an int")
	}
	return strict(dateType, integerArithmetic(operator, 32), date, c.cast(days, intType))
}

func (c *call) dateArithmetic(operator string, left, right *Expr) *Expr {
	switch {
	case operator != "+" && operator != "-":
		return c.fail(nil, "%s needs numbers, not dates", operator)
	case operator == "-" && (right.Type.Kind == schema.Date || right.Type.Kind == schema.String):
		return c.fail(nil, "the difference of dates is an interval, which is not supported; use datediff")
	case left.Type.Kind == schema.Date:
		return c.addDays(operator, left, right)
	}
	return c.addDays(operator, right, left)
}

func bindDateAdd(c *call) *Expr { return c.addDays("+", c.date(0), c.args[1]) }

func bindDateSub(c *call) *Expr { return c.addDays("-", c.date(0), c.args[1]) }

func bindDateDiff(c *call) *Expr {
	return strict(intType, integerArithmetic("-", 32), c.date(0), c.date(1))
}
