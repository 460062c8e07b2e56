package vector

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/column"
)

// MaxSize bounds the bytes of one computed column of a batch.
const MaxSize = 256 << 20

// ErrTooLarge is the error of a column past [MaxSize]. Fewer rows at a time may fit.
var ErrTooLarge = errors.New("the value would be larger than 256 MB, or have over 16 million items")

// Pack copies rows of a vector into an Arrow array, in the form that package column describes. A negative row is null.
func (v *Vector) Pack(arena *Arena, t arrow.DataType, rows []int32) (arrow.ArrayData, error) {
	if t.ID() == arrow.NULL {
		return column.Nulls(t, len(rows)), nil
	}
	valid, live, nulls := validRows(arena, rows, v.Valid == nil, v.Valid.Has)
	var children []arrow.ArrayData
	buffers := [][]byte{valid}
	switch t := t.(type) {
	case *arrow.StructType:
		for i, kid := range v.Kids {
			child, err := kid.Pack(arena, t.Field(i).Type, live)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
	case arrow.ListLikeType:
		offsets, items, err := listItems(arena, live, func(row int32) Span { return v.Spans[row] })
		if err != nil {
			return nil, err
		}
		for i, kid := range v.Kids {
			child, err := kid.Pack(arena, itemTypes(t)[i], items)
			if err != nil {
				return nil, err
			}
			children = append(children, child)
		}
		buffers = append(buffers, column.Bytes(offsets))
	case arrow.BinaryDataType:
		offsets, data, err := packTexts(arena, v.Texts, live)
		if err != nil {
			return nil, err
		}
		buffers = append(buffers, column.Bytes(offsets), data)
	default:
		buffers = append(buffers, v.packFixed(arena, t, live))
	}
	return column.New(t, len(rows), nulls, children, buffers...), nil
}

func itemTypes(t arrow.ListLikeType) []arrow.DataType {
	if m, ok := t.(*arrow.MapType); ok {
		return []arrow.DataType{m.KeyType(), m.ItemType()}
	}
	return []arrow.DataType{t.Elem()}
}

// validRows returns the bitmap of some rows, and the rows with -1 for each null.
func validRows(arena *Arena, rows []int32, allValid bool, isValid func(int) bool) (bitmap []byte, live []int32, nulls int) {
	if allValid && !slices.Contains(rows, -1) {
		return nil, rows, 0
	}
	bitmap = Make[byte](arena, (len(rows)+7)/8)
	live = Make[int32](arena, len(rows))
	for i, row := range rows {
		if row >= 0 && isValid(int(row)) {
			live[i] = row
			bitmap[i>>3] |= 1 << (i & 7)
		} else {
			live[i] = -1
			nulls++
		}
	}
	if nulls == 0 {
		bitmap = nil
	}
	return bitmap, live, nulls
}

// listItems lists the items of some rows, and returns the offsets of each row's among them.
func listItems(arena *Arena, rows []int32, spanOf func(int32) Span) (offsets, items []int32, err error) {
	total := 0
	for _, row := range rows {
		if row >= 0 {
			total += spanOf(row).Len()
		}
	}
	if total > MaxSize/2 {
		return nil, nil, ErrTooLarge
	}
	offsets = Make[int32](arena, len(rows)+1)
	items = Make[int32](arena, total)[:0]
	for i, row := range rows {
		if row >= 0 {
			span := spanOf(row)
			for item := span.From; item < span.To; item++ {
				items = append(items, item)
			}
		}
		offsets[i+1] = int32(len(items))
	}
	return offsets, items, nil
}

func packTexts(arena *Arena, values []string, rows []int32) (offsets []int32, data []byte, err error) {
	total := 0
	for _, row := range rows {
		if row >= 0 {
			total += len(values[row])
		}
	}
	if total > MaxSize {
		return nil, nil, ErrTooLarge
	}
	offsets = Make[int32](arena, len(rows)+1)
	data = Make[byte](arena, total)[:0]
	for i, row := range rows {
		if row >= 0 {
			data = append(data, values[row]...)
		}
		offsets[i+1] = int32(len(data))
	}
	return offsets, data, nil
}

func (v *Vector) packFixed(arena *Arena, t arrow.DataType, rows []int32) []byte {
	switch t.ID() {
	case arrow.BOOL:
		return packBits(arena, rows, func(row int) bool { return v.Bools[row] })
	case arrow.DECIMAL128:
		return column.Bytes(pick(arena, v.Decimals, rows))
	case arrow.FLOAT64:
		return column.Bytes(pick(arena, v.Floats, rows))
	case arrow.FLOAT32:
		return column.Bytes(convert[float64, float32](arena, pick(arena, v.Floats, rows)))
	case arrow.INT32, arrow.DATE32, arrow.TIME32:
		return column.Bytes(convert[int64, int32](arena, pick(arena, v.Ints, rows)))
	}
	return column.Bytes(pick(arena, v.Ints, rows))
}

func packBits(arena *Arena, rows []int32, isSet func(int) bool) []byte {
	bits := Make[byte](arena, (len(rows)+7)/8)
	for i, row := range rows {
		if row >= 0 && isSet(int(row)) {
			bits[i>>3] |= 1 << (i & 7)
		}
	}
	return bits
}
