package compression

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// maxChunkSize bounds what a length in a file can make us allocate. Usual writers stay within 256 KB.
const maxChunkSize = 8 << 20

// chunkReader joins the chunks of a framing that has no stream decoder.
type chunkReader struct {
	next   func() ([]byte, error) // a decoded chunk, which is good until the next call; io.EOF after the last
	unread []byte
	err    error
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.next()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// chunkBuffers hold one chunk after another.
type chunkBuffers struct{ stored, decoded []byte }

// fill reads a chunk's stored bytes.
func (b *chunkBuffers) fill(in io.Reader, size int64) error {
	b.stored = resized(b.stored, int(size))
	_, err := io.ReadFull(in, b.stored)
	return unexpectedEOF(err)
}

func resized(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

// readLength reads four bytes, big-endian.
func readLength(in io.Reader) (int64, error) {
	var length [4]byte
	_, err := io.ReadFull(in, length[:])
	return int64(binary.BigEndian.Uint32(length[:])), err
}

// unexpectedEOF is for a read of bytes that must be there.
func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
