package avro

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/millrace-io/millrace/internal/base/fault"
)

const (
	// maxWhole is the largest snappy block that is decompressed in one piece, which is all that libraries can do.
	maxWhole = 32 << 20

	// snappyWindow is how far back a copy may reach in a larger one. Snappy's own encoders stay within 64 KB.
	snappyWindow = 16 << 20

	// maxExpansion is more than snappy can ever achieve, so a block that claims it is damaged.
	maxExpansion = 32
)

var (
	errChecksum = errors.New("its checksum does not match")
	errSnappy   = errors.New("a copy or a length is out of range")
)

// snappyReader reads a block of raw snappy and checks the CRC-32 that Avro puts after it.
type snappyReader struct {
	in      *bufio.Reader
	packed  []byte
	out     []byte // what was decompressed last, the start of it already read
	read    int
	missing int64 // bytes yet to be decompressed
	literal int64 // of those, the ones that follow in the input as they are
	sum     uint32
}

func (s *snappyReader) start(in *bufio.Reader, size int64) error {
	head, _ := in.Peek(binary.MaxVarintLen32) // a short one fails below
	length, n := binary.Uvarint(head)
	if n <= 0 || size < int64(n+crc32.Size) || length > uint64(size)*maxExpansion {
		return errSnappy
	}
	*s = snappyReader{in: in, packed: s.packed[:0], out: s.out[:0]}
	if length > maxWhole || size > 2*maxWhole {
		s.missing = int64(length)
		_, err := in.Discard(n)
		return err
	}
	s.packed = slices.Grow(s.packed, int(size))[:size]
	if _, err := io.ReadFull(in, s.packed); err != nil {
		return err
	}
	end := size - crc32.Size
	out, err := s2.Decode(slices.Grow(s.out, int(length))[:length], s.packed[:end])
	if err == nil && crc32.ChecksumIEEE(out) != binary.BigEndian.Uint32(s.packed[end:]) {
		return errChecksum
	}
	s.out = out
	return err
}

func (s *snappyReader) Read(p []byte) (int, error) {
	if s.read == len(s.out) {
		if s.missing == 0 {
			return 0, io.EOF
		}
		if err := s.decompress(); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	}
	n := copy(p, s.out[s.read:])
	s.read += n
	return n, nil
}

// decompress makes about another megabyte of a large block, and checks the sum after the last.
func (s *snappyReader) decompress() error {
	const step = 1 << 20
	if len(s.out) > 2*snappyWindow {
		s.out = append(s.out[:0], s.out[len(s.out)-snappyWindow:]...)
	}
	for s.read = len(s.out); s.missing > 0 && len(s.out)-s.read < step; {
		if s.literal == 0 {
			if err := s.element(); err != nil {
				return err
			}
			continue
		}
		start, n := len(s.out), min(s.literal, step)
		s.out = slices.Grow(s.out, int(n))[:start+int(n)]
		if _, err := io.ReadFull(s.in, s.out[start:]); err != nil {
			return err
		}
		s.literal, s.missing = s.literal-n, s.missing-n
	}
	if s.sum = crc32.Update(s.sum, crc32.IEEETable, s.out[s.read:]); s.missing > 0 {
		return nil
	}
	if tail, _ := s.in.Peek(crc32.Size + 1); len(tail) != crc32.Size || binary.BigEndian.Uint32(tail) != s.sum {
		return errChecksum
	}
	return nil
}

// element reads one tag: it makes a copy, or notes the length of a literal.
func (s *snappyReader) element() error {
	head, err := s.in.Peek(5) // the checksum is behind the last tag, so there are always five bytes
	if err != nil {
		return err
	}
	tag, number := head[0], int64(binary.LittleEndian.Uint32(head[1:]))
	length, offset, extra := int64(tag>>2)+1, int64(0), 0
	switch tag & 3 {
	case 0:
		if extra = max(int(length)-60, 0); extra > 0 {
			length = number&(1<<(8*extra)-1) + 1
		}
		s.literal = length
	case 1:
		length, offset, extra = int64(tag>>2&7)+4, int64(tag>>5)<<8|number&0xff, 1
	case 2:
		offset, extra = number&0xffff, 2
	default:
		offset, extra = number, 4
	}
	switch _, _ = s.in.Discard(1 + extra); { // they were peeked
	case length > s.missing:
		return errSnappy
	case s.literal > 0:
		return nil
	case offset > snappyWindow:
		return fault.Filef(fault.Limit, "a snappy block of over %d MB refers back more than %d MB", maxWhole>>20, snappyWindow>>20)
	case offset == 0 || offset > int64(len(s.out)):
		return errSnappy
	}
	s.missing -= length
	for from := len(s.out) - int(offset); length > 0; { // a copy may overlap what it makes
		n := min(int(length), len(s.out)-from)
		s.out, length = append(s.out, s.out[from:from+n]...), length-int64(n)
	}
	return nil
}
