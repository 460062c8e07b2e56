package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// UserFunc computes a column from columns of one length.
type UserFunc func(args []arrow.Array) (arrow.Array, error)

// UserError is a failure of a function that a program registered.
type UserError struct{ Cause string }

func (e *UserError) Error() string { return e.Cause }

var (
	registeredMu sync.RWMutex
	registered   = map[string]function{}
	functionName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,99}$`)
)

// Register adds a function, with its types as SQL spells them.
func Register(name string, takes []string, gives string, fn UserFunc) error {
	name = strings.ToLower(name)
	if !functionName.MatchString(name) || fn == nil {
		return errors.New("it needs a Call, and a name of letters, digits and underscores")
	}
	var types []schema.Type
	for _, text := range append(slices.Clip(takes), gives) {
		t, err := syntax.ParseType(text)
		if err != nil {
			return fmt.Errorf("the type %q: %w", text, err)
		}
		types = append(types, t)
	}
	user := userFunction{takes: types[:len(takes)], gives: types[len(takes)], call: fn}

	registeredMu.Lock()
	defer registeredMu.Unlock()
	_, isBuiltIn := functions[name]
	_, isRegistered := registered[name]
	if isBuiltIn || isRegistered || name == "cast" || name == "try_cast" {
		return errors.New("the name is taken")
	}
	if len(takes) == 0 {
		return errors.New("it needs an argument, from which it learns the number of rows")
	}
	registered[name] = function{least: len(takes), most: len(takes), bind: user.bind}
	return nil
}

func lookUp(name string) (function, bool) {
	if fn, found := functions[name]; found {
		return fn, true
	}
	registeredMu.RLock()
	defer registeredMu.RUnlock()
	fn, found := registered[name]
	return fn, found
}

// FunctionNames lists the functions, built in and registered, in order.
func FunctionNames() []string {
	registeredMu.RLock()
	defer registeredMu.RUnlock()
	names := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(registered))
	slices.Sort(names)
	return names
}

type userFunction struct {
	takes []schema.Type
	gives schema.Type
	call  UserFunc
}

func (u userFunction) bind(c *call) *Expr {
	// An argument that is not constant keeps the call from being folded: a user's code must not run while a text is checked.
	args := []*Expr{{Type: nullType, eval: Null(nullType).eval}}
	for i, t := range u.takes {
		args = append(args, c.arg(i, t))
	}
	return eager(u.gives, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		return u.run(f, args[1:], rows)
	}, args...)
}

// run gives the function only the marked rows, and puts its results back in their places.
func (u userFunction) run(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
	listed := rows.Rows(f.Arena, f.size())
	if len(listed) == 0 {
		return vector.Nulls(f.Arena, u.gives, f.size()), nil
	}
	results, err := u.callOn(args, listed)
	if err != nil {
		return nil, u.blame(args, listed, err)
	}
	places := slices.Repeat([]int32{-1}, f.size())
	for i, row := range listed {
		places[row] = int32(i)
	}
	return results.Take(f.Arena, places), nil
}

func (u userFunction) callOn(args []*vector.Vector, rows []int32) (*vector.Vector, error) {
	arrays := make([]arrow.Array, len(args))
	for i, arg := range args {
		packed, err := arg.Pack(nil, u.takes[i].Arrow(), rows)
		if err != nil {
			return nil, err
		}
		arrays[i] = array.MakeFromData(packed)
	}
	var copied arrow.ArrayData
	err := parallel.Catch(func() error {
		result, err := u.call(arrays)
		if err != nil {
			return err
		}
		want := u.gives.Arrow()
		if result == nil || result.Len() != len(rows) || !arrow.TypeEqual(result.DataType(), want) {
			return fmt.Errorf("it must give an array of %s with a value for each row", want)
		}
		defer result.Release()
		copied, err = column.Gather(result, want, column.Range(0, len(rows)))
		return err
	})
	if err != nil {
		return nil, &UserError{Cause: err.Error()}
	}
	return vector.Unpacker{}.Unpack(copied, u.gives, nil)
}

// blame halves the rows until it has one that fails alone. If none does, the error has no row.
func (u userFunction) blame(args []*vector.Vector, rows []int32, ofAll error) error {
	for len(rows) > 1 {
		half := rows[:len(rows)/2]
		if _, err := u.callOn(args, half); err != nil {
			rows = half
		} else {
			rows = rows[len(half):]
		}
	}
	if _, err := u.callOn(args, rows); err != nil {
		return &vector.RowError{Row: int(rows[0]), Err: err}
	}
	return ofAll
}
