package avro

import (
	"bufio"
	"encoding/binary"
	"io"
)

// xzWindow returns the largest dictionary that some xz streams ask for, which the library would allocate unasked.
// It stops at what it does not understand, and leaves that for the library to name.
func xzWindow(in *bufio.Reader) int64 {
	w := xzWalk{in: in}
	for w.err == nil {
		if w.byte() == 0 { // padding between streams
			continue
		}
		w.skip(6)
		check := 0
		if id := w.byte() & 15; id > 0 {
			check = 4 << ((id - 1) / 3)
		}
		w.skip(4)
		for w.at = 0; w.block(); w.at = 0 {
			w.skip(-w.at&3 + check)
		}
		for records := w.number(); records > 0 && w.err == nil; records-- {
			w.number()
			w.number()
		}
		w.skip(-w.at&3 + 4 + 12) // the index's checksum, and the stream's footer
	}
	return w.largest
}

// xzWalk reads zeros after an error.
type xzWalk struct {
	in      *bufio.Reader
	at      int // within a block or an index, which are padded to four bytes
	largest int64
	err     error
}

func (w *xzWalk) ReadByte() (b byte, _ error) {
	w.at++
	if w.err == nil {
		b, w.err = w.in.ReadByte()
	}
	return b, w.err
}

func (w *xzWalk) byte() int {
	b, _ := w.ReadByte() // the error is kept
	return int(b)
}

func (w *xzWalk) number() (n uint64) {
	n, w.err = binary.ReadUvarint(w)
	return n
}

func (w *xzWalk) skip(n int) {
	w.at += n
	if w.err == nil {
		_, w.err = w.in.Discard(n)
	}
}

// block passes one up to its padding, and reports false at the index.
func (w *xzWalk) block() bool {
	const hasStoredSize, hasSize, lzma2 = 0x40, 0x80, 0x21
	words := w.byte()
	if words == 0 {
		return false
	}
	flags := w.byte()
	for _, has := range [...]int{hasStoredSize, hasSize} {
		if flags&has != 0 {
			w.number()
		}
	}
	if w.number() != lzma2 || w.number() != 1 {
		w.err = io.ErrUnexpectedEOF
	}
	if bits := w.byte(); bits <= 40 && w.err == nil {
		w.largest = max(w.largest, int64(2|bits&1)<<(bits/2+11))
	}
	w.skip(4*(words+1) - w.at)
	for control := w.byte(); control != 0; control = w.byte() {
		if control >= 0x80 { // compressed, so its two sizes differ
			w.skip(2)
		}
		stored := w.byte()<<8 + w.byte() + 1
		if control >= 0xc0 { // with new properties
			stored++
		}
		w.skip(stored)
	}
	return true
}
