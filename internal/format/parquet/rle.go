package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
)

// This file has the hybrid of run lengths and bit packing, in which levels and a dictionary's indices are stored.

// slack is the room past the end of a page in memory, so that its last values can be loaded as whole words.
const slack = 32

// maxGroups is how many groups of eight values a packed run holds at most, as in Java's writer.
const maxGroups = 63

type small interface{ uint8 | uint32 }

func appendRuns[T small](dst []byte, values []T, width int) []byte {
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
		dst = appendRun(appendPacked(dst, values[from:i], width), uint32(v), end-i, width)
		from, i = end, end
	}
	return appendPacked(dst, values[from:], width)
}

func appendRun(dst []byte, value uint32, count, width int) []byte {
	dst = binary.AppendUvarint(dst, uint64(count)<<1)
	return binary.LittleEndian.AppendUint32(dst, value)[:len(dst)+(width+7)/8]
}

// appendPacked fills the last group up with zeros.
func appendPacked[T small](dst []byte, values []T, width int) []byte {
	for some := range slices.Chunk(values, 8*maxGroups) {
		groups := (len(some) + 7) / 8
		dst = pack(append(dst, byte(groups<<1|1)), some, width, groups*width)
	}
	return dst
}

// pack appends values of a number of bits each, the first in the lowest, and zeros up to a size in bytes.
func pack[T small | uint64](dst []byte, values []T, width, size int) []byte {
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

// runs reads such values from bytes that have slack.
type runs struct {
	cursor
	width   uint
	highest uint32

	left   uint64 // in the present run
	value  uint32
	packed []byte // nil in a run of one value
	bit    uint
}

func newRuns(data []byte, width int, highest uint32) runs {
	return runs{cursor: cursor{data: data}, width: uint(width), highest: highest}
}

func (r *runs) next() {
	header := r.uvarint()
	if r.left, r.packed, r.bit = min(header>>1, 1<<32), nil, 0; header&1 == 0 {
		var value [4]byte
		copy(value[:], r.take(uint64(r.width+7)/8))
		r.value = binary.LittleEndian.Uint32(value[:])
		return
	}
	// Some writers leave out the bytes of a last run that no value needs.
	r.packed = r.take(min(r.left*uint64(r.width), uint64(len(r.data))))
	if r.left *= 8; r.width > 0 {
		r.left = min(r.left, uint64(len(r.packed))*8/uint64(r.width))
	}
}

func readRuns[T small](r *runs, dst []T) error {
	for len(dst) > 0 {
		if r.left == 0 {
			if r.next(); r.err != nil {
				return r.err
			}
			continue
		}
		part, highest := dst[:min(uint64(len(dst)), r.left)], r.value
		if r.packed == nil {
			fill(part, T(r.value))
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

func fill[T small](dst []T, value T) {
	for i := range dst[:min(len(dst), 16)] {
		dst[i] = value
	}
	for n := 16; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// extend lengthens a slice, and returns the new part too, which holds anything.
func extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}
