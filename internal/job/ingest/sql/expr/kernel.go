package expr

import (
	"errors"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// kernel computes the marked rows from its arguments' vectors, which have one length. The other rows of its result are null.
type kernel func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error)

// errNull is how a function of single values gives a null.
var errNull = errors.New("null")

// strict is null where any argument is. As in Spark, an argument is not evaluated in a row where one before it was null.
func strict(t schema.Type, k kernel, args ...*Expr) *Expr {
	return compute(t, func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		values := make([]*vector.Vector, len(args))
		for i, arg := range args {
			v, err := arg.Eval(f, rows)
			if err != nil {
				return nil, err
			}
			values[i] = v
			rows = vector.And(f.Arena, rows, v.Valid)
		}
		return k(f, values, rows)
	}, args...)
}

// eager evaluates all arguments, and leaves their nulls to the kernel.
func eager(t schema.Type, k kernel, args ...*Expr) *Expr {
	return compute(t, func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		values := make([]*vector.Vector, len(args))
		for i, arg := range args {
			v, err := arg.Eval(f, rows)
			if err != nil {
				return nil, err
			}
			values[i] = v
		}
		return k(f, values, rows)
	}, args...)
}

// whereValid narrows some rows to those in which no argument is null.
func whereValid(f *Frame, args []*vector.Vector, rows vector.Mask) vector.Mask {
	for _, arg := range args {
		rows = vector.And(f.Arena, rows, arg.Valid)
	}
	return rows
}

// each makes a vector of what a function gives for each marked row of n.
func each[R vector.Value](f *Frame, n int, rows vector.Mask, valueAt func(int) (R, error)) (*vector.Vector, error) {
	values := vector.Make[R](f.Arena, n)
	out := vector.Of(values...)
	out.Valid = rows
	ownsMask := false
	size := 0
	for i := range values {
		if !rows.Has(i) {
			continue
		}
		value, err := valueAt(i)
		values[i] = value
		if out.Texts != nil {
			size += len(out.Texts[i])
		}
		switch {
		case size > vector.MaxSize:
			return nil, &vector.RowError{Row: i, Err: vector.ErrTooLarge}
		case err == nil:
			continue
		case !f.makesNull(err):
			return nil, &vector.RowError{Row: i, Err: err}
		case !ownsMask:
			out.Valid = vector.Except(f.Arena, n, rows, vector.Make[bool](f.Arena, n))
			ownsMask = true
		}
		out.Valid[i] = false
	}
	return out, nil
}

// makesNull reports whether an error stands for a null. What Spark could do and this package cannot is never one.
func (f *Frame) makesNull(err error) bool {
	return errors.Is(err, errNull) || f.lenient && !errors.Is(err, errors.ErrUnsupported)
}

// lenient makes a kernel give null where it would fail.
func lenient(k kernel) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		forgiving := *f
		forgiving.lenient = true
		return k(&forgiving, args, rows)
	}
}

func map1[A, R vector.Value](fn func(A) (R, error)) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		a := *vector.Values[A](args[0])
		return each(f, len(a), rows, func(i int) (R, error) { return fn(a[i]) })
	}
}

func map2[A, B, R vector.Value](fn func(A, B) (R, error)) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		a := *vector.Values[A](args[0])
		b := *vector.Values[B](args[1])
		return each(f, len(a), rows, func(i int) (R, error) { return fn(a[i], b[i]) })
	}
}

func map3[A, B, C, R vector.Value](fn func(A, B, C) (R, error)) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		a := *vector.Values[A](args[0])
		b := *vector.Values[B](args[1])
		c := *vector.Values[C](args[2])
		return each(f, len(a), rows, func(i int) (R, error) { return fn(a[i], b[i], c[i]) })
	}
}

// total1 is [map1] for a function that cannot fail.
func total1[A, R vector.Value](fn func(A) R) kernel {
	return map1(func(a A) (R, error) { return fn(a), nil })
}

// total2 is [map2] for a function that cannot fail.
func total2[A, B, R vector.Value](fn func(A, B) R) kernel {
	return map2(func(a A, b B) (R, error) { return fn(a, b), nil })
}

// unchanged gives its first argument.
func unchanged(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
	return args[0].Within(f.Arena, rows), nil
}

// swapped gives a kernel its two arguments the other way round.
func swapped(k kernel) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		return k(f, []*vector.Vector{args[1], args[0]}, rows)
	}
}

// then gives the result of one kernel to another.
func then(first, second kernel) kernel {
	return func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		v, err := first(f, args, rows)
		if err != nil {
			return nil, err
		}
		return second(f, []*vector.Vector{v}, v.Valid)
	}
}
