package codec

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// This file has the hybrid of run lengths and bit packing, in which levels and a dictionary's indices are stored.

// maxGroups is how many groups of eight values a packed run holds at most, as in Java's writer.
const maxGroups = 63

type small interface{ uint8 | uint32 }

// AppendRuns appends values of a width in bits: as runs where they repeat, and packed elsewhere.
func AppendRuns[T small](dst []byte, values []T, width int) []byte {
	from := 0 // of the values that are not written yet
	for i := 0; i+8 <= len(values); {
		g := values[i : i+8 : i+8]
		v := g[0]
		if (g[1]^v)|(g[2]^v)|(g[3]^v)|(g[4]^v)|(g[5]^v)|(g[6]^v)|(g[7]^v) != 0 {
			i += 8
			continue
		}
		end := i + 8
		for end < len(values) && values[end] == v {
			end++
		}
		if (end-i)*width < 32 { // its header, and that of the next run, would take more
			i += 8
			continue
		}
		dst = AppendRun(appendPacked(dst, values[from:i], width), uint32(v), end-i, width)
		from, i = end, end
	}
	return appendPacked(dst, values[from:], width)
}

// AppendRun appends one run of equal values.
func AppendRun(dst []byte, value uint32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

// appendPacked fills the last group up with zeros.
func appendPacked[T small](dst []byte, values []T, width int) []byte {
	for some := range slices.Chunk(values, 8*maxGroups) {
		groups := (len(some) + 7) / 8
		dst = Pack(append(dst, byte(groups<<1|1)), some, width, groups*width)
	}
	return dst
}

// Pack appends values of a number of bits each, the first in the lowest, and zeros up to a size in bytes.
func Pack[T small | uint64](dst []byte, values []T, width, size int) []byte {
	dst = slices.Grow(dst, size+8)
	out := dst[len(dst) : len(dst)+size+8]
	word, used, w := uint64(0), uint(0), uint(width)
	for _, v := range values {
		word |= uint64(v) << (used & 63)
		if used += w; used >= 64 {
			binary.LittleEndian.PutUint64(out, word)
			used -= 64
			out, word = out[8:], uint64(v)>>(w-used)
		}
	}
	clear(out)
	binary.LittleEndian.PutUint64(out, word)
	return dst[:len(dst)+size]
}

var errRange = errors.New("it has a level or an index that is out of range")

// RunReader reads runs from bytes that have [Slack].
type RunReader struct {
	thrift.Cursor
	width   uint
	highest uint32

	left   uint64 // in the present run
	value  uint32
	packed []byte // nil in a run of one value
	bit    uint
}

// NewRunReader reads values of a width in bits, and refuses any above the highest.
func NewRunReader(data []byte, width int, highest uint32) RunReader {
	return RunReader{Cursor: thrift.Cursor{Data: data}, width: uint(width), highest: highest}
}

func (r *RunReader) next() {
	header := r.Uvarint()
	r.left = min(header>>1, 1<<32)
	r.packed = nil
	r.bit = 0
	if header&1 == 0 {
		var value [4]byte
		copy(value[:], r.Take(uint64(r.width+7)/8))
		r.value = binary.LittleEndian.Uint32(value[:])
		return
	}
	// Some writers leave out the bytes of a last run that no value needs.
	r.packed = r.Take(min(r.left*uint64(r.width), uint64(len(r.Data))))
	r.left *= 8
	if r.width > 0 {
		r.left = min(r.left, uint64(len(r.packed))*8/uint64(r.width))
	}
}

// ReadRuns fills dst with the next values.
func ReadRuns[T small](r *RunReader, dst []T) error {
	for len(dst) > 0 {
		if r.left == 0 {
			if r.next(); r.Err != nil {
				return r.Err
			}
			continue
		}
		part, highest := dst[:min(uint64(len(dst)), r.left)], r.value
		if r.packed == nil {
			Fill(part, T(r.value))
		} else {
			highest = unpack(part, r.packed[:len(r.packed)+8], r.bit, r.width)
			r.bit += uint(len(part)) * r.width
		}
		if highest > r.highest {
			return errRange
		}
		dst, r.left = dst[len(part):], r.left-uint64(len(part))
	}
	return nil
}

// unpack returns the highest value.
func unpack[T small](dst []T, src []byte, bit, width uint) (highest uint32) {
	mask := uint64(1)<<width - 1
	for ; width <= 14 && len(dst) >= 4; dst = dst[4:] {
		word := binary.LittleEndian.Uint64(src[bit>>3:]) >> (bit & 7)
		a, b, c, d := word&mask, word>>(width&63)&mask, word>>(2*width&63)&mask, word>>(3*width&63)&mask
		dst[0], dst[1], dst[2], dst[3] = T(a), T(b), T(c), T(d)
		highest, bit = max(highest, uint32(max(max(a, b), max(c, d)))), bit+4*width
	}
	for i := range dst {
		v := uint32(binary.LittleEndian.Uint64(src[bit>>3:]) >> (bit & 7) & mask)
		dst[i], highest, bit = T(v), max(highest, v), bit+width
	}
	return highest
}

// NewBitReader reads plain booleans, which are one packed run with no header.
func NewBitReader(data []byte) RunReader {
	return RunReader{width: 1, highest: 1, left: 8 * uint64(len(data)), packed: data}
}
