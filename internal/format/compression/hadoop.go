package compression

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// This file is the framing of Hadoop's SnappyCodec and Lz4Codec. A file is a series of blocks. A block is its decoded
// length, then chunks until they add up to that. A chunk is its stored length, then one raw Snappy or LZ4 block.
// Lengths have four bytes, big-endian. There is no magic and no checksum.

const (
	// writtenChunkSize fits the 256 KB buffers of Hadoop's reader, also where compression makes a chunk larger.
	writtenChunkSize = 128 << 10

	// maxLZ4Ratio is the most that LZ4 can make of one stored byte.
	maxLZ4Ratio = 255
)

// BlockCodec is a codec in Hadoop's framing.
type BlockCodec struct {
	// Both functions may reuse buffer for their result.
	encode func(buffer, chunk []byte) ([]byte, error)
	decode func(buffer, stored []byte, maxSize int) ([]byte, error)
}

// The codecs that Hadoop frames so.
var (
	HadoopSnappy = BlockCodec{encode: encodeSnappy, decode: decodeSnappy}
	HadoopLZ4    = BlockCodec{encode: encodeLZ4, decode: decodeLZ4}
)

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

// hadoopChunks reads the chunks of Hadoop's framing.
type hadoopChunks struct {
	chunkBuffers
	codec   BlockCodec
	in      io.Reader
	missing int64 // decoded bytes of this block that are in chunks yet to be read
}

// NewReader decompresses a stream.
func (c BlockCodec) NewReader(in io.Reader) io.Reader {
	chunks := &hadoopChunks{codec: c, in: bufio.NewReader(in)}
	return &chunkReader{next: chunks.next}
}

func (h *hadoopChunks) next() ([]byte, error) {
	if h.missing == 0 {
		if err := h.startBlock(); err != nil {
			return nil, err
		}
	}
	size, err := readLength(h.in)
	if err != nil {
		return nil, unexpectedEOF(err)
	}
	if size == 0 || size > maxChunkSize {
		return nil, fmt.Errorf("it is damaged, or not in Hadoop's block framing: a chunk claims %d bytes", size)
	}
	if err := h.fill(h.in, size); err != nil {
		return nil, err
	}
	h.decoded, err = h.codec.decode(h.decoded, h.stored, int(min(h.missing, maxChunkSize)))
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or not in Hadoop's block framing: decode a chunk: %w", err)
	}
	h.missing -= int64(len(h.decoded))
	return h.decoded, nil
}

// startBlock returns io.EOF at the end of the file.
func (h *hadoopChunks) startBlock() error {
	afterEmpty := false
	for {
		size, err := readLength(h.in)
		switch {
		case err != nil:
			return err
		case size == 0:
			afterEmpty = true
		case afterEmpty: // to go on would show rows that Hadoop never showed, and to stop would lose them
			return errors.New("it has data after an empty block, at which Hadoop stops reading")
		default:
			h.missing = size
			return nil
		}
	}
}

// blockWriter writes one chunk a block. With no text it writes no bytes: empty inputs do not show their framing, and
// an empty file is what they were.
type blockWriter struct {
	codec   BlockCodec
	out     io.Writer
	pending []byte
	stored  []byte
}

// NewWriter compresses a stream.
func (c BlockCodec) NewWriter(out io.Writer) (io.WriteCloser, error) {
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
