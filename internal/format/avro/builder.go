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
		if kid.op == opOptional {
			kid = kid.kids[0]
		}
		columns = append(columns, &kid.Builder)
	}
	b.Builder = rows.NewBuilder(s.typ, s.arrow, columns...)
	return b
}
