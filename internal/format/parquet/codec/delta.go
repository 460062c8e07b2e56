package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// This file has DELTA_BINARY_PACKED.

const (
	miniSize  = 32
	minis     = 4
	blockSize = minis * miniSize
)

// AppendDeltas appends values as their differences, which wrap around within the values' type, as the format says.
func AppendDeltas[T int32 | int64](dst []byte, values []T, typeMask uint64) []byte {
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
				dst = Pack(dst, mini, width, width*miniSize/8)
			}
			block = block[len(mini):]
		}
	}
	return dst
}

// DeltaReader reads bytes that have slack. It allocates nothing, whatever their header claims.
type DeltaReader struct {
	thrift.Cursor
	perMini, minis uint64
	left           uint64 // values after those of the present miniblock
	value, least   uint64
	widths         []byte

	inMini     uint64
	packed     []byte
	bit, width uint
}

// NewDeltaReader reads the header of the values that data starts with.
func NewDeltaReader(data []byte) DeltaReader {
	d := DeltaReader{Cursor: thrift.Cursor{Data: data}, packed: data[:0]}
	perBlock := d.Uvarint()
	d.minis, d.left, d.value = d.Uvarint(), d.Uvarint(), uint64(d.Varint())
	d.perMini = perBlock / max(d.minis, 1)
	if d.minis == 0 || d.perMini == 0 || d.perMini%8 != 0 || perBlock > 1<<30 {
		d.Fail(thrift.ErrMalformed)
	}
	if d.Err == nil && d.left > 0 { // the first value is a miniblock of its own, with no difference
		d.inMini = 1
		d.left = d.left - 1
	}
	return d
}

func (d *DeltaReader) nextMini() {
	if len(d.widths) == 0 {
		d.least, d.widths = uint64(d.Varint()), d.Take(d.minis)
	}
	if d.left == 0 || len(d.widths) == 0 || d.widths[0] > 64 {
		d.Fail(thrift.ErrMalformed)
		return
	}
	d.inMini = min(d.left, d.perMini)
	d.bit = 0
	d.width = uint(d.widths[0])
	d.widths = d.widths[1:]
	needed := (d.inMini*uint64(d.width) + 7) / 8
	d.packed = d.Take(max(needed, min(d.perMini*uint64(d.width)/8, uint64(len(d.Data)))))
	d.left = d.left - d.inMini
}

// After returns the bytes that follow the values.
func (d DeltaReader) After() thrift.Cursor {
	for d.left > 0 && d.Err == nil {
		d.nextMini()
	}
	return d.Cursor
}

// ReadDeltas fills dst with the next values.
func ReadDeltas[T uint32 | uint64](d *DeltaReader, dst []T) error {
	for len(dst) > 0 && d.Err == nil {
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
	return d.Err
}
