package step

import (
	"fmt"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// Misfit is the fault of a value that a step cannot cast or compute. Its Row is that of the batch which the step was given.
type Misfit struct {
	*fault.File
	BeforeTransforms bool // so its row is that of the input, even if a transform loses track of rows
}

func (m *Misfit) Unwrap() error { return m.File }

// boundCast gives rows another schema.
type boundCast struct {
	out     schema.Type
	cast    cast.Func
	notices []string
	isTypes bool
}

func (b *boundCast) noticef(format string, args ...any) {
	b.notices = append(b.notices, fmt.Sprintf(format, args...))
}

func (b *boundCast) Schema() schema.Type { return b.out }

func (*boundCast) KeepsPositions() bool { return true }

func (b *boundCast) Apply(in rows.Batch, emit func(rows.Batch) error) error {
	out, bad := b.cast(in.Rows)
	if bad != nil {
		return in.Locate(&Misfit{File: bad, BeforeTransforms: b.isTypes})
	}
	return emit(rows.Batch{Rows: out, Locate: in.Locate})
}

// retyped returns a field with another type, and its default cast to that.
func retyped(field, typ schema.Type, zone *time.Location) schema.Type {
	out := field.As(typ)
	out.Default = field.Default
	if !field.Equal(out) {
		out.Default = cast.Default(field, out, zone)
	}
	return out
}
