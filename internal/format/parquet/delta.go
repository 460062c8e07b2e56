package parquet

import (
	"encoding/binary"
	"math/bits"
)

// This file has DELTA_BINARY_PACKED.

const (
	miniSize  = 32
	minis     = 4
	blockSize = minis * miniSize
)

// appendDeltas lets differences wrap around within the values' type, as the format says.
func appendDeltas[T int32 | int64](dst []byte, values []T, typeMask uint64) []byte {
	dst = binary.AppendUvarint(append(binary.AppendUvarint(dst, blockSize), minis), uint64(len(values)))
	if len(values) == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(values[0]))
	var deltas [blockSize]uint64
	for ; len(values) > 1; values = values[min(blockSize, len(values)-1):] {
		block, least := deltas[:min(blockSize, len(values)-1)], values[1]-values[0]
		for i := range block {
			d := values[i+1] - values[i]
			block[i], least = uint64(d), min(least, d)
		}
		dst = append(binary.AppendVarint(dst, int64(least)), 0, 0, 0, 0)
		for at := len(dst) - minis; len(block) > 0; at++ {
			mini, all := block[:min(miniSize, len(block))], uint64(0)
			for i, d := range mini {
				mini[i] = (d - uint64(least)) & typeMask
				all |= mini[i]
			}
			if width := bits.Len64(all); width > 0 {
				dst[at] = byte(width)
				dst = pack(dst, mini, width, width*miniSize/8)
			}
			block = block[len(mini):]
		}
	}
	return dst
}

// deltas reads bytes that have slack. It allocates nothing, whatever their header claims.
type deltas struct {
	cursor
	perMini, minis uint64
	left           uint64 // values after those of the present miniblock
	value, least   uint64
	widths         []byte

	inMini     uint64
	packed     []byte
	bit, width uint
}

func newDeltas(data []byte) deltas {
	d := deltas{cursor: cursor{data: data}, packed: data[:0]}
	perBlock := d.uvarint()
	d.minis, d.left, d.value = d.uvarint(), d.uvarint(), uint64(d.varint())
	if d.perMini = perBlock / max(d.minis, 1); d.minis == 0 || d.perMini == 0 || d.perMini%8 != 0 || perBlock > 1<<30 {
		d.fail(errMalformed)
	}
	if d.err == nil && d.left > 0 { // the first value is a miniblock of its own, with no difference
		d.inMini, d.left = 1, d.left-1
	}
	return d
}

func (d *deltas) nextMini() {
	if len(d.widths) == 0 {
		d.least, d.widths = uint64(d.varint()), d.take(d.minis)
	}
	if d.left == 0 || len(d.widths) == 0 || d.widths[0] > 64 {
		d.fail(errMalformed)
		return
	}
	d.inMini, d.bit, d.width, d.widths = min(d.left, d.perMini), 0, uint(d.widths[0]), d.widths[1:]
	needed := (d.inMini*uint64(d.width) + 7) / 8
	d.packed, d.left = d.take(max(needed, min(d.perMini*uint64(d.width)/8, uint64(len(d.data))))), d.left-d.inMini
}

// after returns the bytes that follow the values.
func (d deltas) after() cursor {
	for d.left > 0 && d.err == nil {
		d.nextMini()
	}
	return d.cursor
}

func readDeltas[T uint32 | uint64](d *deltas, dst []T) error {
	for len(dst) > 0 && d.err == nil {
		if d.inMini == 0 {
			d.nextMini()
			continue
		}
		part, src := dst[:min(uint64(len(dst)), d.inMini)], d.packed[:len(d.packed)+16]
		value, bit, mask := d.value, d.bit, uint64(1)<<d.width-1
		for i := range part {
			word := binary.LittleEndian.Uint64(src[bit>>3:]) >> (bit & 7)
			if d.width > 56 {
				word |= binary.LittleEndian.Uint64(src[bit>>3+8:]) << (64 - bit&7)
			}
			value += d.least + word&mask
			part[i], bit = T(value), bit+d.width
		}
		d.value, d.bit, d.inMini, dst = value, bit, d.inMini-uint64(len(part)), dst[len(part):]
	}
	return d.err
}
