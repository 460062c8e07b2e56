package avro

import (
	"slices"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// only returns a program whose rows have just the top-level columns that are wanted, by name or by alias.
func (p *Program) only(wanted func(column string) bool) *Program {
	root := *p.root
	root.typ = schema.Of(schema.Struct)
	root.children = slices.Clone(root.children)
	skipped := make([]byte, len(root.children))
	for i, field := range p.root.typ.Fields {
		if wanted(field.Name) || slices.ContainsFunc(field.Aliases, wanted) {
			root.typ.Fields = append(root.typ.Fields, field)
			continue
		}
		skipped[i] = 1
		null := schema.Of(schema.Null)
		root.children[i] = &step{op: opSkip, typ: null, arrow: null.Arrow(), children: p.root.children[i : i+1]}
	}
	if len(root.typ.Fields) == len(root.children) {
		return p
	}
	root.arrow = root.typ.Arrow()
	narrowed, _ := p.narrowed.LoadOrStore(string(skipped), &Program{root: &root, limits: p.limits})
	return narrowed.(*Program)
}

// skip passes one value of each column. It finds the same damage as [Decoder.read], and is held to the same limits.
func (d *Decoder) skip(columns []*builder) {
	for _, b := range columns {
		d.at = b
		switch b.op {
		case opNull:
		case opBoolean:
			d.boolean()
		case opInt:
			d.int()
		case opLong:
			d.long()
		case opFloat:
			d.take(4)
		case opDouble:
			d.take(8)
		case opString:
			d.text()
		case opBytes, opFixed, opDuration:
			d.raw(b.avro)
		case opEnum:
			d.index(len(b.avro.symbols), "enum symbol")
		case opRecord:
			d.skip(b.kids)
		case opOptional, opUnion:
			if member := b.branches[d.index(len(b.branches), "union branch")]; member >= 0 {
				d.skip(b.kids[member : member+1])
			}
		case opArray, opMap:
			d.skipItems(b)
		case opInteger, opReal:
			d.readUnion(b)
			b.Truncate(0)
		default: // only decoding checks these, and their buffers hold one value
			d.readLogical(b)
			b.Truncate(0)
		}
	}
}

func (d *Decoder) skipItems(b *builder) {
	cells := b.itemCells()
	var total int64
	for count := d.count(0); count > 0; count = d.count(total) {
		total += count
		d.charge(count, cells*cellSize)
		for range count {
			d.skip(b.kids)
			if d.over(0) {
				d.outgrow(0)
			}
		}
		d.at = b
	}
}
