package column

import (
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Borrow is [Gather] of an array's first n rows, which copies nothing if the array has the right form already. The
// result may share the array's buffers, and is good only as long as those are.
func Borrow(a arrow.Array, t arrow.DataType, n int) (arrow.ArrayData, error) {
	if shared := share(a, t, n); shared != nil {
		return shared, nil
	}
	return Gather(a, t, Range(0, n))
}

// Range returns the numbers of the rows from one up to another, for [Gather].
func Range(from, to int) []int {
	rows := make([]int, to-from)
	for i := range rows {
		rows[i] = from + i
	}
	return rows
}

// share wraps the buffers of an array of n rows. It returns nil if [Gather] would change or refuse anything in them.
func share(a arrow.Array, t arrow.DataType, n int) arrow.ArrayData {
	if a.Len() != n || a.Data().Offset() != 0 {
		return nil
	}
	if n == 0 || t.ID() == arrow.NULL {
		return Nulls(t, n)
	}
	var valid Validity
	nulls := 0
	if bitmap := a.NullBitmapBytes(); len(bitmap) > 0 {
		nulls = n - bitutil.CountSetBits(bitmap, 0, n) // the array's own count is only its maker's word
		if nulls > 0 {
			valid = bitmap[:(n+7)/8]
		}
	}
	var children []arrow.ArrayData
	var buffers [][]byte
	var ok bool
	switch a := a.(type) {
	case *array.Struct:
		children, ok = shareFields(a, t.(*arrow.StructType), valid)
	case *array.List, *array.Map:
		children, buffers, ok = shareItems(a.(array.ListLike), t, valid)
	case *array.String, *array.Binary:
		buffers, ok = shareBytes(a, valid)
	case *array.Boolean:
		buffers, ok = shareBits(a, valid)
	default:
		buffers, ok = shareFixed(a, valid)
	}
	if !ok {
		return nil
	}
	return New(t, n, nulls, children, append([][]byte{valid}, buffers...)...)
}

// allNulls reports whether a test holds for each null among n rows.
func (v Validity) allNulls(n int, test func(row int) bool) bool {
	if v == nil {
		return true
	}
	for row := range n {
		if !Bits(v).Has(row) && !test(row) {
			return false
		}
	}
	return true
}

func shareFields(a *array.Struct, t *arrow.StructType, valid Validity) ([]arrow.ArrayData, bool) {
	fields := make([]arrow.ArrayData, a.NumField())
	for i := range fields {
		fields[i] = share(a.Field(i), t.Field(i).Type, a.Len())
		if fields[i] == nil {
			return nil, false
		}
		own := ValidityOf(fields[i])
		if !valid.allNulls(a.Len(), func(row int) bool { return !own.Has(row) }) {
			return nil, false
		}
	}
	return fields, true
}

// shareOffsets wants offsets that start at 0 and give a null no length.
func shareOffsets(a arrow.Array, valid Validity) ([]int32, bool) {
	raw := Buffer(a.Data(), 1)
	if len(raw) < 4*(a.Len()+1) || !aligned(raw, 4) {
		return nil, false
	}
	offsets := View[int32](raw)[:a.Len()+1]
	isEmpty := func(row int) bool { return offsets[row] == offsets[row+1] }
	return offsets, offsets[0] == 0 && slices.IsSorted(offsets) && valid.allNulls(a.Len(), isEmpty)
}

func shareItems(a array.ListLike, t arrow.DataType, valid Validity) ([]arrow.ArrayData, [][]byte, bool) {
	offsets, ok := shareOffsets(a, valid)
	if !ok {
		return nil, nil, false
	}
	items := share(a.ListValues(), t.(arrow.ListLikeType).Elem(), int(offsets[a.Len()]))
	switch {
	case items == nil:
		return nil, nil, false
	case t.ID() == arrow.MAP:
		keys := items.Children()[0]
		return items.Children(), [][]byte{Bytes(offsets)}, keys.NullN() == 0
	}
	return []arrow.ArrayData{items}, [][]byte{Bytes(offsets)}, true
}

func shareBytes(a arrow.Array, valid Validity) ([][]byte, bool) {
	offsets, ok := shareOffsets(a, valid)
	data := Buffer(a.Data(), 2)
	if !ok || int(offsets[a.Len()]) > len(data) {
		return nil, false
	}
	data = data[:offsets[a.Len()]]
	if a.DataType().ID() == arrow.STRING {
		splitsARune := func(at int32) bool { return int(at) < len(data) && !utf8.RuneStart(data[at]) }
		if !utf8.Valid(data) || slices.ContainsFunc(offsets, splitsARune) {
			return nil, false
		}
	}
	return [][]byte{Bytes(offsets), data}, true
}

// shareBits wants no bit set under a null, or after the last row.
func shareBits(a arrow.Array, valid Validity) ([][]byte, bool) {
	n := a.Len()
	bits := Bits(Buffer(a.Data(), 1))
	if len(bits) < (n+7)/8 || n%8 != 0 && bits[n/8]>>(n%8) != 0 {
		return nil, false
	}
	return [][]byte{bits[:(n+7)/8]}, valid.allNulls(n, func(row int) bool { return !bits.Has(row) })
}

// shareFixed wants zeros under each null, and decimals that fit their precision.
func shareFixed(a arrow.Array, valid Validity) ([][]byte, bool) {
	width := a.DataType().(arrow.FixedWidthDataType).BitWidth() / 8
	data := Buffer(a.Data(), 1)
	if len(data) < a.Len()*width || !aligned(data, min(width, 8)) {
		return nil, false
	}
	if decimals, ok := a.(*array.Decimal128); ok {
		precision := a.DataType().(*arrow.Decimal128Type).Precision
		for _, value := range decimals.Values() {
			if !value.FitsInPrecision(precision) {
				return nil, false
			}
		}
	}
	isZero := func(row int) bool {
		return !slices.ContainsFunc(data[row*width:][:width], func(b byte) bool { return b != 0 })
	}
	return [][]byte{data[:a.Len()*width]}, valid.allNulls(a.Len(), isZero)
}

func aligned(data []byte, size int) bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))%uintptr(size) == 0
}
