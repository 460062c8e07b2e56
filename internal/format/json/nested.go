package json

import (
	"fmt"

	"github.com/millrace-io/millrace/internal/base/limits"
)

func (d *Decoder) readStruct(f *field) bool {
	if !d.skip('{') {
		return false
	}
	d.readFields(f)
	return true
}

// readFields reads an object from after its bracket, and returns how many of the columns it has. It expects the fields in the
// schema's order, which costs one comparison each, and takes them in any.
func (d *Decoder) readFields(f *field) (found int) {
	firstNear := len(d.near)
	next := 0
	for more := !d.skip('}'); more; more = d.more('}') {
		d.peek()
		if next == len(f.kids) || !d.word(f.kids[next].quoted) {
			i := d.findField(f)
			if i < 0 {
				continue
			}
			next = i
		}
		kid := f.kids[next]
		next++
		if kid.N > f.N {
			d.readRepeated(f, kid)
			continue
		}
		d.read(kid)
		d.at = f
		found++
	}
	if len(d.near) > firstNear {
		found += d.readNearMatches(f, firstNear)
	}
	if found < len(f.kids) {
		d.fillMissing(f)
	}
	return found
}

// findField reads a name, and returns the field that has that very name. If none has, it passes the value and returns -1.
func (d *Decoder) findField(f *field) int {
	start := d.pos
	wasRepaired := d.repaired
	name := d.name()
	i, exact := f.names.find(name)
	switch {
	case exact:
		return i
	case i >= 0:
		d.near = append(d.near, nearMatch{index: i, pos: start})
		d.pass()
	default:
		d.readUnknown(f, name)
	}
	if d.rescued == nil {
		d.repaired = wasRepaired // the name is not kept
	}
	return -1
}

// readNearMatches reads those from first on, and returns how many have filled a column.
func (d *Decoder) readNearMatches(f *field, first int) (found int) {
	end := d.pos
	for _, match := range d.near[first:] {
		d.pos = match.pos
		name := d.name()
		kid := f.kids[match.index]
		if kid.N > f.N {
			d.readUnknown(f, name)
			continue
		}
		d.read(kid)
		d.at = f
		found++
	}
	d.near = d.near[:first]
	d.pos = end
	return found
}

func (d *Decoder) readRepeated(f, kid *field) {
	if d.rescued == nil {
		failf("the field %q is given twice", kid.typ.Name)
	}
	d.rescueField(f, keyOf(kid.typ))
}

func (d *Decoder) fillMissing(f *field) {
	for _, kid := range f.kids {
		switch {
		case kid.N > f.N:
		case kid.typ.Default == "":
			kid.AppendNull()
		default:
			d.readDefault(kid)
			d.at = f
		}
	}
}

// readDefault gives null for a default that does not fit its own field, which many schemas have.
func (d *Decoder) readDefault(f *field) {
	record := d.buf
	pos := d.pos
	d.grow(int64(len(f.typ.Default)))
	d.buf = []byte(f.typ.Default)
	d.pos = 0
	if !d.try(f, manner{avroForm: true, fallback: true}, false) {
		f.AppendNull()
	}
	d.buf = record
	d.pos = pos
}

func (d *Decoder) readList(f *field) bool {
	if !d.skip('[') {
		return false
	}
	item := f.kids[0]
	count := int64(0)
	for more := !d.skip(']'); more; more = d.more(']') {
		count++
		d.makeRoom(item, count)
		d.read(item)
		d.at = f
	}
	f.EndItems()
	return true
}

// makeRoom checks the limits before the item with some number is read.
func (d *Decoder) makeRoom(item *field, count int64) {
	if count > d.rules.Limits.Items {
		d.refuse(limits.Items, "an array or a map has %d items or more", count)
	}
	d.grow(cellSize * item.cells)
}

func (d *Decoder) readMap(f *field) bool {
	rescuedBefore := d.rescue.Len()
	if d.skip('{') && d.readEntries(f) && d.hasDistinctKeys(f) {
		f.EndItems()
		return true
	}
	f.Truncate(f.N)
	d.rescue.Truncate(rescuedBefore)
	return false
}

func (d *Decoder) readEntries(f *field) bool {
	keys := f.kids[0]
	item := f.kids[1]
	count := int64(0)
	for more := !d.skip('}'); more; more = d.more('}') {
		count++
		d.makeRoom(item, count)
		switch {
		case keys.op == opString:
			keys.Data = append(keys.Data, d.text("a key", refuseFaults)...)
			d.endText(keys)
		case keys.op != opInt && keys.op != opLong, !isQuote(d.peek()), !d.readWhole(keys):
			return false
		}
		keys.N++
		d.expect(':', "a colon")
		d.read(item)
		d.at = f
	}
	return true
}

// hasDistinctKeys checks the map that was just read. For a key that is there twice, DuckDB would refuse the whole table.
func (d *Decoder) hasDistinctKeys(f *field) bool {
	keys := f.kids[0]
	i := keys.repeatedKey(int(f.Offsets[f.N]))
	if i >= 0 {
		d.why = fmt.Sprintf("the key %.40q is given twice", keys.keyAt(i))
	}
	return i < 0
}
