// Package stride writes Zstandard (RFC 8878) for 64-bit numbers that are close to their neighbours, as times, counters and
// IDs are. A general encoder searches for a match at each of them, which takes most of its time. Here the match is known: it
// is the high bytes of the number before.
package stride

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/huff0"
)

const (
	width    = 8
	maxBlock = 128 << 10

	// Up to these lengths, a sequence's codes need no extra bits.
	maxLiterals = 15
	minMatch    = 3
	maxMatch    = 34

	raw        = 0
	compressed = 2
)

// Suits reports whether most numbers differ from the one before, and only in their four lowest bytes.
func Suits(numbers []byte) bool {
	const samples = 256
	count, near := len(numbers)/width-1, 0
	for i := 0; i < samples && count >= samples; i++ {
		at := i * count / samples * width
		if d := binary.LittleEndian.Uint64(numbers[at:]) ^ binary.LittleEndian.Uint64(numbers[at+width:]); d != 0 && d < 1<<32 {
			near++
		}
	}
	return near >= samples*7/8
}

type encoder struct {
	literals                  []byte
	lengths, offsets, matches field
	huffman                   huff0.Scratch
}

var encoders = sync.Pool{New: func() any { return &encoder{huffman: huff0.Scratch{Reuse: huff0.ReusePolicyNone}} }}

// Append appends a frame of data that has numbers from an offset to its end, at least two. It reports false if they are
// too far apart.
func Append(dst, data []byte, start int) ([]byte, bool) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	dst = binary.LittleEndian.AppendUint32(append(dst, 0x28, 0xb5, 0x2f, 0xfd, 0xa0), uint32(len(data))) // one segment, with its size
	for from, first := 0, start+width; from < len(data); {
		head, to, kind := len(dst), min(from+maxBlock, len(data)), raw
		if dst = append(dst, 0, 0, 0); from < first {
			to = min(to, first)
		} else if !e.parse(data[from-width : to]) {
			return dst, false
		} else if len(e.lengths.codes) > 0 {
			dst, kind = e.appendSequences(e.appendLiterals(dst)), compressed
		}
		if kind == raw || len(dst)-head-3 >= to-from {
			dst, kind = append(dst[:head+3], data[from:to]...), raw
		}
		header := (len(dst)-head-3)<<3 | kind<<1
		if from = to; to == len(data) {
			header |= 1
		}
		dst[head], dst[head+1], dst[head+2] = byte(header), byte(header>>8), byte(header>>16)
	}
	return dst, true
}

// parse cuts all numbers but the first into sequences, each of some literals and a match. Each has at least one
// literal, since without any the code of "the same offset again" means another offset.
func (e *encoder) parse(numbers []byte) bool {
	e.literals, e.lengths.codes, e.matches.codes = slices.Grow(e.literals[:0], len(numbers)), e.lengths.codes[:0], e.matches.codes[:0]
	literals, lengths, matches := e.literals[:len(numbers)], e.lengths.codes, e.matches.codes
	before, end, pending := binary.LittleEndian.Uint64(numbers), 0, 0
	for numbers = numbers[width:]; len(numbers) >= width; numbers = numbers[width:] {
		number := binary.LittleEndian.Uint64(numbers)
		differing := (bits.Len64(number^before) + 7) / 8
		if last := len(matches) - 1; differing == 0 && pending == 0 && last >= 0 && matches[last]+width <= maxMatch-minMatch {
			matches[last] += width
			continue
		}
		binary.LittleEndian.PutUint64(literals[end:], number)
		if before, differing = number, max(differing, 1); width-differing < minMatch {
			end, pending = end+width, pending+width
			continue
		}
		if pending+differing > maxLiterals {
			return false
		}
		lengths, matches = append(lengths, uint8(pending+differing)), append(matches, uint8(width-differing-minMatch))
		end, pending = end+differing, 0
	}
	e.literals, e.lengths.codes, e.matches.codes = literals[:end], lengths, matches
	return true
}

func (e *encoder) appendLiterals(dst []byte) []byte {
	const longSizes, worthCoding = 3 << 2, 1024
	size := uint64(len(e.literals))
	if size >= worthCoding {
		if coded, _, err := huff0.Compress4X(e.literals, &e.huffman); err == nil {
			dst = binary.LittleEndian.AppendUint64(dst, compressed|longSizes|size<<4|uint64(len(coded))<<22)[:len(dst)+5]
			return append(dst, coded...)
		}
	}
	return append(binary.LittleEndian.AppendUint64(dst, raw|longSizes|size<<4)[:len(dst)+3], e.literals...)
}

// appendSequences writes them last to first, as a decoder reads the bits from their end.
func (e *encoder) appendSequences(dst []byte) []byte {
	const firstOffset = width + 3 // as it is spelt; the code 0 then repeats it
	count := len(e.lengths.codes)
	e.offsets.codes = append(append(e.offsets.codes[:0], 3), make([]uint8, count-1)...)
	if count >= 128 {
		dst = append(dst, byte(count>>8)+128)
	}
	dst = append(dst, byte(count), 0)
	modes := len(dst) - 1
	for i, f := range []*field{&e.lengths, &e.offsets, &e.matches} {
		var mode byte
		dst, mode = f.appendTable(dst)
		dst[modes] |= mode << (6 - 2*i)
	}
	out := bitWriter{data: dst}
	length, offset, match := e.lengths.lastState(), e.offsets.lastState(), e.matches.lastState()
	for i := count - 2; i >= 0; i-- {
		o, m, l := e.offsets.step(i, offset), e.matches.step(i, match), e.lengths.step(i, length)
		out.add(uint64(o.rest)|uint64(m.rest)<<(o.bits&63)|uint64(l.rest)<<((o.bits+m.bits)&63), uint(o.bits+m.bits+l.bits))
		offset, match, length = o.state, m.state, l.state
	}
	out.add(firstOffset-1<<3, 3)
	out.add(uint64(match), e.matches.log)
	out.add(uint64(offset), e.offsets.log)
	out.add(uint64(length), e.lengths.log)
	out.add(1, 1)
	return out.end()
}
