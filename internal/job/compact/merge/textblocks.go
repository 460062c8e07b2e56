package merge

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// This file is the framing of Hadoop's SnappyCodec and Lz4Codec. A file is a series of blocks. A block is its decoded
// length, then chunks until they add up to that. A chunk is its stored length, then one raw Snappy or LZ4 block.
// Lengths have four bytes, big-endian. There is no magic and no checksum.

const (
	// writtenChunkSize fits the 256 KB buffers of Hadoop's reader, also where compression makes a chunk larger.
	writtenChunkSize = 128 << 10

	// maxChunkSize bounds what a length in a file can make us allocate. It allows for writers with far larger buffers.
	maxChunkSize = 8 << 20

	// maxLZ4Ratio is the most that LZ4 can make of one stored byte.
	maxLZ4Ratio = 255
)

// blockCodec compresses the chunks of Hadoop's framing. Both functions may reuse buffer for their result.
type blockCodec struct {
	encode func(buffer, chunk []byte) ([]byte, error)
	decode func(buffer, stored []byte, maxSize int) ([]byte, error)
}

var (
	hadoopSnappy = blockCodec{encode: encodeSnappy, decode: decodeSnappy}
	hadoopLZ4    = blockCodec{encode: encodeLZ4, decode: decodeLZ4}
)

// otherFramings share Hadoop's endings. Their readers could not read a merged file in Hadoop's framing.
var otherFramings = map[string]string{
	"\x04\x22\x4d\x18":       "the LZ4 frame format",
	"\x02\x21\x4c\x18":       "the legacy LZ4 frame format",
	"LZ4Block":               "the framing of lz4-java",
	"\xff\x06\x00\x00sNaPpY": "the Snappy framing format",
	"\x82SNAPPY\x00":         "the framing of snappy-java",
}

func resized(buffer []byte, size int) []byte { return slices.Grow(buffer[:0], size)[:size] }

func encodeSnappy(buffer, chunk []byte) ([]byte, error) {
	return s2.EncodeSnappy(buffer[:cap(buffer)], chunk), nil
}

func decodeSnappy(buffer, stored []byte, maxSize int) ([]byte, error) {
	size, err := s2.DecodedLen(stored)
	if err != nil {
		return nil, err
	}
	if size > maxSize {
		return nil, fmt.Errorf("it claims %d bytes, where at most %d fit", size, maxSize)
	}
	return s2.Decode(resized(buffer, size), stored)
}

func encodeLZ4(buffer, chunk []byte) ([]byte, error) {
	buffer = resized(buffer, lz4.CompressBlockBound(len(chunk)))
	n, err := lz4.CompressBlock(chunk, buffer, nil)
	return buffer[:n], err
}

func decodeLZ4(buffer, stored []byte, maxSize int) ([]byte, error) {
	buffer = resized(buffer, min(maxSize, maxLZ4Ratio*len(stored)))
	n, err := lz4.UncompressBlock(stored, buffer)
	if err != nil {
		return nil, err
	}
	return buffer[:n], nil
}

type blockReader struct {
	codec   blockCodec
	in      *bufio.Reader
	missing int64  // decoded bytes of this block that are in chunks yet to be read
	stored  []byte // the last chunk
	decoded []byte
	unread  []byte // the end of decoded
	err     error
}

func (c blockCodec) newReader(in io.Reader, _ int64) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	head, _ := buffered.Peek(16) // a shorter file has no such magic, and a failed read fails again
	for magic, framing := range otherFramings {
		if bytes.HasPrefix(head, []byte(magic)) {
			return nil, fmt.Errorf("it has %s, and Millrace merges only Hadoop's block framing", framing)
		}
	}
	return &blockReader{codec: c, in: buffered}, nil
}

func (r *blockReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		switch {
		case r.err != nil:
			return 0, r.err
		case r.missing == 0:
			r.err = r.startBlock()
		default:
			r.err = r.readChunk()
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *blockReader) readLength() (int64, error) {
	var length [4]byte
	_, err := io.ReadFull(r.in, length[:])
	return int64(binary.BigEndian.Uint32(length[:])), err
}

// startBlock returns io.EOF at the end of the file.
func (r *blockReader) startBlock() error {
	afterEmpty := false
	for {
		size, err := r.readLength()
		switch {
		case err != nil:
			return err
		case size == 0:
			afterEmpty = true
		case afterEmpty: // a merge would either lose these rows, or show them for the first time
			return errors.New("it has data after an empty block, at which Hadoop stops reading")
		default:
			r.missing = size
			return nil
		}
	}
}

func (r *blockReader) readChunk() error {
	size, err := r.readLength()
	if err != nil {
		return unexpectedEOF(err)
	}
	if size == 0 || size > maxChunkSize {
		return fmt.Errorf("it is damaged, or not in Hadoop's block framing: a chunk claims %d bytes", size)
	}
	r.stored = resized(r.stored, int(size))
	if _, err := io.ReadFull(r.in, r.stored); err != nil {
		return unexpectedEOF(err)
	}
	r.decoded, err = r.codec.decode(r.decoded, r.stored, int(min(r.missing, maxChunkSize)))
	if err != nil {
		return fmt.Errorf("it is damaged, or not in Hadoop's block framing: decode a chunk: %w", err)
	}
	r.unread = r.decoded
	r.missing -= int64(len(r.decoded))
	return nil
}

// unexpectedEOF is for a read of bytes that must be there.
func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// blockWriter writes one chunk a block. With no text it writes no bytes: empty inputs do not show their framing, and
// an empty file is what they were.
type blockWriter struct {
	codec   blockCodec
	out     io.Writer
	pending []byte
	stored  []byte
}

func (c blockCodec) newWriter(out io.Writer) (io.WriteCloser, error) {
	return &blockWriter{codec: c, out: out, pending: make([]byte, 0, writtenChunkSize)}, nil
}

func (w *blockWriter) Write(p []byte) (int, error) {
	for written := 0; written < len(p); {
		n := min(len(p)-written, writtenChunkSize-len(w.pending))
		w.pending = append(w.pending, p[written:written+n]...)
		written += n
		if len(w.pending) < writtenChunkSize {
			break
		}
		if err := w.flush(); err != nil {
			return written, err
		}
	}
	return len(p), nil
}

func (w *blockWriter) Close() error { return w.flush() }

func (w *blockWriter) flush() (err error) {
	if len(w.pending) == 0 {
		return nil
	}
	w.stored, err = w.codec.encode(w.stored, w.pending)
	if err != nil {
		return err
	}
	lengths := binary.BigEndian.AppendUint32(nil, uint32(len(w.pending)))
	lengths = binary.BigEndian.AppendUint32(lengths, uint32(len(w.stored)))
	w.pending = w.pending[:0]
	if _, err := w.out.Write(lengths); err != nil {
		return err
	}
	_, err = w.out.Write(w.stored)
	return err
}
