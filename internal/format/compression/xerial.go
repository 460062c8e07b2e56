package compression

import (
	"bufio"
	"fmt"
	"io"
)

// This file is the framing of xerial's snappy-java. A stream is a header, then chunks. A chunk is its stored length, in
// four bytes, then one raw Snappy block.

const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = len(xerialMagic) + 8 // two version numbers follow the magic
)

type xerialChunks struct {
	chunkBuffers
	in *bufio.Reader
}

func newXerialReader(in io.Reader, _ int64) (io.Reader, error) {
	chunks := &xerialChunks{in: bufio.NewReader(in)}
	return &chunkReader{next: chunks.next}, nil
}

func (x *xerialChunks) next() ([]byte, error) {
	head, _ := x.in.Peek(len(xerialMagic)) // an error comes again with the next read
	if string(head) == xerialMagic {
		_, err := x.in.Discard(xerialHeaderSize)
		return nil, unexpectedEOF(err)
	}
	size, err := readLength(x.in)
	if err != nil {
		return nil, err
	}
	if size > maxChunkSize {
		return nil, fmt.Errorf("a chunk claims %d bytes", size)
	}
	if err := x.fill(x.in, size); err != nil {
		return nil, err
	}
	x.decoded, err = decodeSnappy(x.decoded, x.stored, maxChunkSize)
	return x.decoded, err
}
