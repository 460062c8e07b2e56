package vector

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/number"
)

// TakeArrow copies rows of an array that has the form of package column. A row of -1 is null.
func TakeArrow(arena *Arena, d arrow.ArrayData, rows []int32) (arrow.ArrayData, error) {
	t := d.DataType()
	if d.NullN() == d.Len() {
		return column.Nulls(t, len(rows)), nil
	}
	validity := column.ValidityOf(d)
	valid, live, nulls := validRows(arena, rows, validity == nil, validity.Has)
	buffers := [][]byte{valid}
	switch t.ID() {
	case arrow.STRUCT:
	case arrow.LIST, arrow.MAP:
		own := column.Offsets(d)
		offsets, items, err := listItems(arena, live, func(row int32) Span { return Span{From: own[row], To: own[row+1]} })
		if err != nil {
			return nil, err
		}
		live = items
		buffers = append(buffers, column.Bytes(offsets))
	case arrow.STRING, arrow.BINARY:
		buffers = append(buffers, takeTexts(arena, column.StringsOf(d), live)...)
	default:
		buffers = append(buffers, takeFixed(arena, d, live))
	}
	var children []arrow.ArrayData
	for _, child := range column.Children(d) {
		taken, err := TakeArrow(arena, child, live)
		if err != nil {
			return nil, err
		}
		children = append(children, taken)
	}
	return column.New(t, len(rows), nulls, children, buffers...), nil
}

// takeTexts copies each run of neighbouring rows at once, since a filter mostly keeps such runs.
func takeTexts(arena *Arena, all column.Strings, rows []int32) [][]byte {
	offsets := Make[int32](arena, len(rows)+1)
	total := int32(0)
	for i, row := range rows {
		if row >= 0 {
			total += all.Offsets[row+1] - all.Offsets[row]
		}
		offsets[i+1] = total
	}
	data := Make[byte](arena, int(total))
	for start := 0; start < len(rows); {
		end := start + 1
		if rows[start] >= 0 {
			for end < len(rows) && rows[end] == rows[end-1]+1 {
				end++
			}
			copy(data[offsets[start]:offsets[end]], all.Data[all.Offsets[rows[start]]:])
		}
		start = end
	}
	return [][]byte{column.Bytes(offsets), data}
}

func takeFixed(arena *Arena, d arrow.ArrayData, rows []int32) []byte {
	switch d.DataType().(arrow.FixedWidthDataType).BitWidth() {
	case 1:
		return packBits(arena, rows, column.Bits(column.Buffer(d, 1)).Has)
	case 32:
		return column.Bytes(pick(arena, column.Values[int32](d), rows))
	case 64:
		return column.Bytes(pick(arena, column.Values[int64](d), rows))
	}
	return column.Bytes(pick(arena, column.Values[number.Decimal](d), rows))
}

// SizeOf is about how many bytes the rows from one up to another take in an array.
func SizeOf(d arrow.ArrayData, from, to int32) int {
	if from == to {
		return 0
	}
	size := 8 * int(to-from)
	switch d.DataType().ID() {
	case arrow.STRING, arrow.BINARY:
		offsets := column.Offsets(d)
		size += int(offsets[to] - offsets[from])
	case arrow.LIST, arrow.MAP:
		offsets := column.Offsets(d)
		from = offsets[from]
		to = offsets[to]
	}
	for _, child := range column.Children(d) {
		size += SizeOf(child, from, to)
	}
	return size
}
