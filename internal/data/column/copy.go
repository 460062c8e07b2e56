package column

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Clone copies an array with all its buffers.
func Clone(d arrow.ArrayData) arrow.ArrayData {
	buffers := make([][]byte, len(d.Buffers()))
	var children []arrow.ArrayData
	for i := range buffers {
		buffers[i] = bytes.Clone(Buffer(d, i))
	}
	for _, child := range Children(d) {
		children = append(children, Clone(child))
	}
	return New(d.DataType(), d.Len(), d.NullN(), children, buffers...)
}

// Gather copies rows of any Arrow array into the form that the rest of Millrace relies on, as a type that differs from
// the array's in names at most. A negative row is null. It refuses values that readers of Parquet would.
func Gather(a arrow.Array, t arrow.DataType, rows []int) (arrow.ArrayData, error) {
	if t.ID() == arrow.NULL {
		return Nulls(t, len(rows)), nil
	}
	valid := make([]byte, (len(rows)+7)/8)
	live := make([]int, len(rows)) // rows, with -1 for each null
	nulls := 0
	for i, row := range rows {
		if row >= 0 && a.IsValid(row) {
			live[i] = row
			bitutil.SetBit(valid, i)
		} else {
			live[i] = -1
			nulls++
		}
	}
	var children []arrow.ArrayData
	var buffers [][]byte
	var err error
	switch a := a.(type) {
	case *array.Struct:
		children = make([]arrow.ArrayData, a.NumField())
		for i := 0; err == nil && i < len(children); i++ {
			children[i], err = Gather(a.Field(i), t.(*arrow.StructType).Field(i).Type, live)
		}
	case array.ListLike:
		children, buffers, err = gatherLists(a, t, live)
	case *array.String:
		buffers, err = gatherBytes(live, a.Value, true)
	case *array.Binary:
		buffers, err = gatherBytes(live, a.ValueString, false)
	default:
		buffers, err = gatherFixed(a, live)
	}
	if err != nil {
		return nil, err
	}
	return New(t, len(rows), nulls, children, append([][]byte{valid}, buffers...)...), nil
}

func gatherLists(a array.ListLike, t arrow.DataType, rows []int) ([]arrow.ArrayData, [][]byte, error) {
	offsets := make([]int32, len(rows)+1)
	var items []int
	for i, row := range rows {
		if row >= 0 {
			for item, end := a.ValueOffsets(row); item < end; item++ {
				items = append(items, int(item))
			}
		}
		offsets[i+1] = int32(len(items))
	}
	values, err := Gather(a.ListValues(), t.(arrow.ListLikeType).Elem(), items)
	switch {
	case err != nil:
		return nil, nil, err
	case t.ID() != arrow.MAP:
		return []arrow.ArrayData{values}, [][]byte{Bytes(offsets)}, nil
	case values.Children()[0].NullN() > 0:
		return nil, nil, errors.New("a map has a null key")
	}
	return values.Children(), [][]byte{Bytes(offsets)}, nil
}

func gatherBytes(rows []int, value func(int) string, text bool) ([][]byte, error) {
	offsets := make([]int32, len(rows)+1)
	data := []byte{}
	for i, row := range rows {
		if row >= 0 {
			data = append(data, value(row)...)
			if text && !utf8.Valid(data[offsets[i]:]) || len(data) > math.MaxInt32 {
				return nil, fmt.Errorf("the string in row %d is not UTF-8, or the batch has over 2 GB", i)
			}
		}
		offsets[i+1] = int32(len(data))
	}
	return [][]byte{Bytes(offsets), data}, nil
}

func gatherFixed(a arrow.Array, rows []int) ([][]byte, error) {
	width := a.DataType().(arrow.FixedWidthDataType).BitWidth() / 8
	data := Bytes(make([]uint64, len(rows)*max(width, 1)/8+1))
	source := Buffer(a.Data(), 1)
	bits, _ := a.(*array.Boolean)
	decimals, _ := a.(*array.Decimal128)
	for i, row := range rows {
		switch {
		case row < 0:
		case bits != nil:
			bitutil.SetBitTo(data, i, bits.Value(row))
		case decimals != nil && !decimals.Value(row).FitsInPrecision(a.DataType().(*arrow.Decimal128Type).Precision):
			return nil, fmt.Errorf("the decimal in row %d has more digits than its type", i)
		default:
			copy(data[i*width:][:width], source[(a.Data().Offset()+row)*width:])
		}
	}
	return [][]byte{data}, nil
}
