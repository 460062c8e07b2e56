package concat

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/write"
)

// Order turns rows into keys whose bytes sort as the rows do. Nulls come last, and NaN is greater than any number.
type Order struct{ keys []sortKey }

type sortKey struct {
	write.SortingColumn
	spell func(key, value []byte) []byte
}

// SortTerm names a column to sort by.
type SortTerm struct {
	Column     string
	Descending bool
}

// NewOrder finds the terms' columns in a file. One that the file lacks is null, and so decides nothing.
func NewOrder(f *footer.Footer, terms []SortTerm) *Order {
	o := &Order{}
	for _, term := range terms {
		i := findColumn(f, term.Column)
		if i < 0 {
			continue
		}
		o.keys = append(o.keys, sortKey{
			SortingColumn: write.SortingColumn{Column: i, Descending: term.Descending},
			spell:         chunk.SortKeyFunc(f.Meta.Schema.Column(i), &f.Leaves[i]),
		})
	}
	return o
}

// findColumn returns the number of a column outside lists and maps, or -1. If no name matches exactly, any letter case does.
func findColumn(f *footer.Footer, name string) int {
	found := -1
	for i, c := range f.Meta.Schema.Columns() {
		if f.Leaves[i].MaxRep > 0 {
			continue
		}
		if c.Path() == name || found < 0 && strings.EqualFold(c.Path(), name) {
			found = i
		}
	}
	return found
}

// Split gives each row of a batch to take, as its key and as bytes for [AppendRow], and is done with the batch.
func (o *Order) Split(b *chunk.Batch, take func(key, row []byte) error) error {
	leaves := b.Leaves
	places := make([]chunk.Position, len(b.Columns))
	var key, row []byte
	b.Flatten()
	for range b.Rows {
		key = key[:0]
		row = row[:0]
		for _, k := range o.keys {
			l := &leaves[k.Column]
			c := &b.Columns[k.Column]
			at := places[k.Column]
			if l.MaxDef > 0 && c.Def[at.Level] < l.MaxDef {
				key = append(key, 1)
				continue
			}
			start := len(key) + 1
			key = k.spell(append(key, 0), c.Value(l, at.Value))
			if k.Descending {
				chunk.Invert(key[start:])
			}
		}
		for i := range b.Columns {
			from := places[i]
			places[i].SkipRow(&leaves[i], &b.Columns[i])
			row = appendColumn(row, &b.Columns[i], &leaves[i], from, places[i])
		}
		if err := take(key, row); err != nil {
			return err
		}
	}
	b.Release()
	return nil
}

func appendColumn(row []byte, c *chunk.Chunk, l *chunk.Leaf, from, to chunk.Position) []byte {
	if l.MaxRep > 0 {
		row = append(binary.AppendUvarint(row, uint64(to.Level-from.Level)), c.Rep[from.Level:to.Level]...)
	}
	if l.MaxDef > 0 {
		row = append(row, c.Def[from.Level:to.Level]...)
	}
	for i := from.Value; i < to.Value; i++ {
		value := c.Value(l, i)
		if l.Width == 0 {
			row = binary.AppendUvarint(row, uint64(len(value)))
		}
		row = append(row, value...)
	}
	return row
}

// AppendRow adds to a batch a row that [Order.Split] gave.
func AppendRow(b *chunk.Batch, row []byte) error {
	cut := func(n int) (part []byte) {
		part = row[:n]
		row = row[n:]
		return part
	}
	count := func() int {
		n, size := binary.Uvarint(row)
		row = row[size:]
		return int(n)
	}
	for i := range b.Columns {
		l := &b.Leaves[i]
		c := &b.Columns[i]
		levels := 1
		values := 1
		if l.MaxRep > 0 {
			levels = count()
			c.Rep = append(c.Rep, cut(levels)...)
		}
		c.Levels += levels
		if l.MaxDef > 0 {
			def := cut(levels)
			c.Def = append(c.Def, def...)
			values = bytes.Count(def, []byte{l.MaxDef})
		}
		for range values {
			if l.Width > 0 {
				c.AppendValue(l, cut(l.Width))
			} else {
				c.AppendValue(l, cut(count()))
			}
		}
	}
	b.Rows++
	if len(row) > 0 {
		return fmt.Errorf("a sorted row has %d bytes too many", len(row))
	}
	return nil
}
