package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/protocol"
)

// Order turns rows into keys whose bytes sort as the rows do. Nulls come last, and NaN is greater than any number.
type Order struct{ keys []sortKey }

type sortKey struct {
	column     int
	descending bool
	spell      func(key, value []byte) []byte
}

// Columns lists the columns that rows can be sorted by: all that are in no list or map.
func (f *Footer) Columns() (paths []string) {
	for i, c := range f.meta.Schema.Columns() {
		if f.leaves[i].maxRep == 0 {
			paths = append(paths, c.Path())
		}
	}
	return paths
}

// NewOrder finds the terms' columns, in any letter case. One that the file lacks is null, and so decides nothing.
func (f *Footer) NewOrder(terms []protocol.SortTerm) *Order {
	o := &Order{}
	for _, term := range terms {
		found := -1
		for i, c := range f.meta.Schema.Columns() {
			if f.leaves[i].maxRep == 0 && (c.Path() == term.Column || found < 0 && strings.EqualFold(c.Path(), term.Column)) {
				found = i
			}
		}
		if found >= 0 {
			o.keys = append(o.keys, sortKey{found, term.Descending, speller(f.meta.Schema.Column(found), &f.leaves[found])})
		}
	}
	return o
}

func speller(c *pqschema.Column, l *leaf) func(key, value []byte) []byte {
	_, decimal := c.LogicalType().(pqschema.DecimalLogicalType)
	switch {
	case l.physical == parquet.Types.Int96: // the day, then the nanosecond in it
		return func(key, value []byte) []byte { return spellSigned(spellSigned(key, value[8:]), value[:8]) }
	case l.isFloat():
		return func(key, value []byte) []byte { return spellFloat(key, value, l.isNaN(value)) }
	case l.isInteger() && c.SortOrder() != pqschema.SortUNSIGNED:
		return spellSigned
	case l.isInteger():
		return spellUnsigned
	case decimal:
		return spellDecimal
	default:
		return spellBytes
	}
}

func spellUnsigned(key, value []byte) []byte {
	key = append(key, value...)
	slices.Reverse(key[len(key)-len(value):])
	return key
}

func spellSigned(key, value []byte) []byte {
	key = spellUnsigned(key, value)
	key[len(key)-len(value)] ^= 0x80
	return key
}

func spellFloat(key, value []byte, nan bool) []byte {
	key = spellSigned(key, value)
	switch spelt := key[len(key)-len(value):]; {
	case nan:
		clear(spelt)
		invert(spelt)
	case !slices.ContainsFunc(spelt, func(b byte) bool { return b != 0 }): // -0 equals 0
		spelt[0] = 0x80
	case spelt[0] < 0x80: // of two negative numbers, the one with more in it is less
		invert(spelt)
		spelt[0] &^= 0x80
	}
	return key
}

// spellDecimal takes two's complement of any length, most significant byte first.
func spellDecimal(key, value []byte) []byte {
	sign, class := byte(0), byte(1)
	if len(value) > 0 && value[0] >= 0x80 {
		sign, class = 0xff, 0
	}
	for len(value) > 0 && value[0] == sign {
		value = value[1:]
	}
	length := uint32(len(value))
	if sign != 0 {
		length = ^length
	}
	return append(binary.BigEndian.AppendUint32(append(key, class), length), value...)
}

// spellBytes ends a value so that it sorts before any that it is the start of, whatever follows in the key.
func spellBytes(key, value []byte) []byte {
	for _, b := range value {
		if key = append(key, b); b == 0 {
			key = append(key, 1)
		}
	}
	return append(key, 0, 0)
}

func invert(part []byte) {
	for i := range part {
		part[i] = ^part[i]
	}
}

// Split gives each row of a batch to take, as its key and as bytes for [Batch.AppendRow], and is done with the batch.
func (o *Order) Split(b *Batch, take func(key, row []byte) error) error {
	leaves, places := b.footer.leaves, make([]place, len(b.columns))
	var key, row []byte
	b.flatten()
	for range b.Rows {
		key, row = key[:0], row[:0]
		for _, k := range o.keys {
			l, c, at := &leaves[k.column], &b.columns[k.column], places[k.column]
			if l.maxDef > 0 && c.def[at.level] < l.maxDef {
				key = append(key, 1)
				continue
			}
			start := len(key) + 1
			if key = k.spell(append(key, 0), c.value(l, at.value)); k.descending {
				invert(key[start:])
			}
		}
		for i := range b.columns {
			from := places[i]
			places[i].skipRow(&leaves[i], &b.columns[i])
			row = b.columns[i].appendTo(row, &leaves[i], from, places[i])
		}
		if err := take(key, row); err != nil {
			return err
		}
	}
	b.release()
	return nil
}

func (c *chunk) appendTo(row []byte, l *leaf, from, to place) []byte {
	if l.maxRep > 0 {
		row = append(binary.AppendUvarint(row, uint64(to.level-from.level)), c.rep[from.level:to.level]...)
	}
	if l.maxDef > 0 {
		row = append(row, c.def[from.level:to.level]...)
	}
	for i := from.value; i < to.value; i++ {
		value := c.value(l, i)
		if l.width == 0 {
			row = binary.AppendUvarint(row, uint64(len(value)))
		}
		row = append(row, value...)
	}
	return row
}

// AppendRow adds a row that [Order.Split] gave.
func (b *Batch) AppendRow(row []byte) error {
	cut := func(n int) (part []byte) {
		part, row = row[:n], row[n:]
		return part
	}
	count := func() int {
		n, size := binary.Uvarint(row)
		row = row[size:]
		return int(n)
	}
	for i := range b.columns {
		l, c, levels, values := &b.footer.leaves[i], &b.columns[i], 1, 1
		if l.maxRep > 0 {
			levels = count()
			c.rep = append(c.rep, cut(levels)...)
		}
		if c.levels += levels; l.maxDef > 0 {
			def := cut(levels)
			c.def, values = append(c.def, def...), bytes.Count(def, []byte{l.maxDef})
		}
		for range values {
			if l.width > 0 {
				c.appendValue(l, cut(l.width))
			} else {
				c.appendValue(l, cut(count()))
			}
		}
	}
	if b.Rows++; len(row) > 0 {
		return fmt.Errorf("a sorted row has %d bytes too many", len(row))
	}
	return nil
}
