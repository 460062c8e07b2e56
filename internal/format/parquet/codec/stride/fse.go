package stride

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	tableLog = 8
	states   = 1 << tableLog
	symbols  = 32

	oneSymbol = 1
	ownTable  = 2
)

// field is one of the three codes of each sequence, with its table of finite state entropy.
type field struct {
	codes []uint8
	log   uint
	steps [symbols][states]step // by a sequence's code, and the state of the sequence after it
}

// step is the state in which a decoder gives a code, and the bits that take it from there to the next.
type step struct{ state, bits, rest, _ uint8 }

func (f *field) step(i int, next uint8) step { return f.steps[f.codes[i]%symbols][next] }

func (f *field) lastState() uint8 { return f.step(len(f.codes)-1, 0).state }

// appendTable makes a table that suits the codes, and describes it.
func (f *field) appendTable(dst []byte) (_ []byte, mode byte) {
	var shares [symbols]int
	var present []int
	for code := range shares {
		if shares[code] = bytes.Count(f.codes, []byte{byte(code)}); shares[code] > 0 {
			present = append(present, code)
		}
	}
	if len(present) == 1 {
		f.log, f.steps[f.codes[0]][0] = 0, step{}
		return append(dst, f.codes[0]), oneSymbol
	}
	commonest, left := slices.Index(shares[:], slices.Max(shares[:])), states
	for _, code := range present {
		shares[code] = 1 + shares[code]*(states-len(present))/len(f.codes)
		left -= shares[code]
	}
	shares[commonest] += left
	f.build(shares)
	return describe(dst, shares), ownTable
}

// build lays the table out as a decoder does, and notes each way back through it.
func (f *field) build(shares [symbols]int) {
	var codeOf [states]uint8
	at := 0
	for code, share := range shares {
		for range share {
			codeOf[at], at = uint8(code), (at+states/2+states/8+3)%states
		}
	}
	f.log = tableLog
	for state, code := range codeOf {
		needed := tableLog + 1 - bits.Len(uint(shares[code]))
		base := shares[code]<<needed - states
		for rest := range 1 << needed {
			f.steps[code][base+rest] = step{state: uint8(state), bits: uint8(needed), rest: uint8(rest)}
		}
		shares[code]++
	}
}

// describe spells each share in as few bits as the states that are left allow.
func describe(dst []byte, shares [symbols]int) []byte {
	out := bitWriter{data: dst}
	out.add(tableLog-5, 4)
	for code, left := 0, states; left > 0; code++ {
		size := uint(bits.Len(uint(left + 1)))
		switch value, short := shares[code]+1, 1<<size-1-(left+1); {
		case value < short:
			out.add(uint64(value), size-1)
		case value < 1<<(size-1):
			out.add(uint64(value), size)
		default:
			out.add(uint64(value+short), size)
		}
		if left -= shares[code]; shares[code] > 0 {
			continue
		}
		zeros := slices.IndexFunc(shares[code+1:], func(share int) bool { return share > 0 })
		for code += zeros; zeros >= 0; zeros -= 3 {
			out.add(uint64(min(zeros, 3)), 2)
		}
	}
	return out.end()
}

// bitWriter appends up to 32 bits at a time, the first in the lowest.
type bitWriter struct {
	data []byte
	word uint64
	used uint
}

func (w *bitWriter) add(value uint64, size uint) {
	w.word |= value << (w.used & 63)
	if w.used += size; w.used >= 32 {
		w.data, w.word, w.used = binary.LittleEndian.AppendUint32(w.data, uint32(w.word)), w.word>>32, w.used-32
	}
}

func (w *bitWriter) end() []byte {
	return binary.LittleEndian.AppendUint32(w.data, uint32(w.word))[:len(w.data)+int(w.used+7)/8]
}
