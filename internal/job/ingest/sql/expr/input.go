package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// input is the place of a column, or of a field in structs, among the rows that are read.
type input struct {
	route  []int
	stored schema.Type
	pruned *pruning       // if some of its fields are left out
	absent arrow.DataType // if this file lacks the column, which is then null
}

// Row is the struct of all columns of the input. known has the columns of the source as a whole, and may be nil.
func Row(stored schema.Type, known *schema.Type) *Expr {
	e := input{stored: stored}.read(false)
	e.known = known
	return e
}

func (in input) read(dropNanos bool) *Expr {
	eval := func(f *Frame, rows vector.Mask) (*vector.Vector, error) {
		return vector.Unpacker{Arena: f.Arena, DropNanos: dropNanos}.Unpack(in.array(f), in.stored, rows)
	}
	return &Expr{Type: anonymous(vector.TypeOf(in.stored)), eval: eval, input: &in}
}

func (in input) array(f *Frame) arrow.ArrayData {
	if in.absent != nil {
		return column.Nulls(in.absent, f.size())
	}
	d := f.Rows
	for _, i := range in.route {
		d = d.Children()[i]
	}
	return in.pruned.array(d)
}

// inMicros lets a timestamp column lose its nanoseconds, for a cast that asks for that or a function that cannot tell.
func (e *Expr) inMicros() *Expr {
	if e.input == nil {
		return e
	}
	coarse := e.input.read(true)
	coarse.input = nil
	coarse.node = e.node
	return coarse
}

// Stored is the type of [Expr.Array]. A column that is only passed on keeps the type that it came with.
func (e *Expr) Stored() schema.Type {
	if e.input != nil {
		return e.input.stored
	}
	return e.Type
}

// Array computes the marked rows, which are also listed, as an Arrow array of a type. With no mask, a column of the input is
// not copied.
func (e *Expr) Array(f *Frame, t arrow.DataType, rows vector.Mask, listed []int32) (arrow.ArrayData, error) {
	switch {
	case e.input != nil && rows == nil:
		return e.input.array(f), nil
	case e.input != nil:
		return vector.TakeArrow(f.Arena, e.input.array(f), listed)
	}
	v, err := e.Eval(f, rows)
	if err != nil {
		return nil, err
	}
	return v.Pack(f.Arena, t, listed)
}
