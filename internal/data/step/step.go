// Package step reshapes rows between the decoder and the table: it adds columns, filters rows or changes values, a batch
// at a time.
//
// A [Step] is first bound to the schema of its input, which settles the schema of its output before any row is read, and
// is then applied to each batch. [Transform] runs a user's Go function, [SourceColumn] adds the path of the
// file, [Types] and [Logical] cast columns, and [Bind] puts steps in a row.
package step

import (
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Step is one way of reshaping rows.
type Step interface {
	// Bind prepares the step for rows of one schema. If it cannot work on them, that is a fault of the file.
	Bind(in schema.Type) (Bound, error)
}

// Bound is a step for rows of one schema. It is safe for concurrent use.
type Bound interface {
	// Schema is the type of the rows that it gives.
	Schema() schema.Type

	// Apply calls emit with the rows that a batch becomes, in order: once, several times, or not at all. The batch is
	// not empty, and may be given again. Neither batch is good after its call returns, so the two may share buffers, but
	// Apply must not change the one that it is given.
	//
	// A fault in a row goes through the Locate of that row's batch, exactly once. So the step locates its own faults with
	// in.Locate, and returns an error of emit as it is. The Locate of a batch that it gives turns the fault's row into
	// that of in which it came from, and then calls in.Locate.
	Apply(in rows.Batch, emit func(rows.Batch) error) error

	// KeepsPositions reports whether the step knows which row each of its own came from. One that does not places every
	// fault at the first row of in.
	KeepsPositions() bool
}

// Notices returns what a bound step has to tell the user about its columns, in sentences.
func Notices(b Bound) []string {
	switch b := b.(type) {
	case *boundCast:
		return b.notices
	case *chain:
		var all []string
		for _, s := range b.steps {
			all = append(all, Notices(s)...)
		}
		return all
	default:
		return nil
	}
}

// Bind binds each step to what the one before it gives, and returns them as one. With no steps, rows stay as they are.
func Bind(in schema.Type, steps ...Step) (Bound, error) {
	c := &chain{out: in}
	for _, s := range steps {
		bound, err := s.Bind(c.out)
		if err != nil {
			return nil, err
		}
		c.steps = append(c.steps, bound)
		c.out = bound.Schema()
	}
	return c, nil
}

// chain is steps in a row. It takes an empty batch too, and gives none.
type chain struct {
	steps []Bound
	out   schema.Type
}

func (c *chain) Schema() schema.Type { return c.out }

func (c *chain) Apply(in rows.Batch, emit func(rows.Batch) error) error {
	return applyAll(c.steps, in, emit)
}

func applyAll(steps []Bound, in rows.Batch, emit func(rows.Batch) error) error {
	switch {
	case in.Rows.Len() == 0:
		return nil
	case len(steps) == 0:
		return emit(in)
	}
	return steps[0].Apply(in, func(out rows.Batch) error { return applyAll(steps[1:], out, emit) })
}

func (c *chain) KeepsPositions() bool {
	for _, s := range c.steps {
		if !s.KeepsPositions() {
			return false
		}
	}
	return true
}
