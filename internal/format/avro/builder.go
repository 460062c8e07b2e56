package avro

import "github.com/millrace-io/millrace/internal/data/rows"

// builder is a step with the buffers that it appends to. An optional one appends to those of its one kid.
type builder struct {
	*step
	rows.Builder
	kids []*builder
}

func newBuilder(s *step) *builder {
	b := &builder{step: s}
	var columns []*rows.Builder
	for _, child := range s.children {
		kid := newBuilder(child)
		b.kids = append(b.kids, kid)
		if kid.op == opSkip {
			continue
		}
		if kid.op == opOptional {
			kid = kid.kids[0]
		}
		columns = append(columns, &kid.Builder)
	}
	b.Builder = rows.NewBuilder(s.typ, s.arrow, columns...)
	return b
}

// itemCells is how many columns one item of an array or a map touches.
func (b *builder) itemCells() int64 {
	cells := int64(0)
	for _, kid := range b.kids {
		cells += int64(kid.cells)
	}
	return cells
}
