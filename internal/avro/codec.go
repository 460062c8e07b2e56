package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/millrace-io/millrace/internal/fault"
)

type codec string

func codecNamed(name string) (codec, error) {
	switch name {
	case "":
		return "null", nil
	case "null", "deflate", "snappy", "zstandard", "bzip2", "xz":
		return codec(name), nil
	default:
		return "", fault.Filef(fault.Unsupported,
			"the codec %q is not one of Avro's: null, deflate, snappy, zstandard, bzip2, xz", name)
	}
}

// inflater decompresses one block after another into the same buffer.
type inflater struct {
	in    bytes.Reader
	out   []byte
	flate io.ReadCloser
	zstd  *zstd.Decoder
}

// inflate returns a block's rows as bytes, good until the next call.
func (z *inflater) inflate(b *Block) ([]byte, error) {
	if b.codec == "null" || b.Rows == 0 && len(b.Data) == 0 {
		return b.Data, nil
	}
	var err error
	if b.codec == "snappy" {
		err = z.unsnap(b)
	} else {
		err = z.stream(b)
	}
	if err != nil && fault.AsFile(err) == nil {
		err = fault.Filef(fault.Corrupt, "the %s data is damaged: %v", b.codec, err)
	}
	return z.out, err
}

func (z *inflater) unsnap(b *Block) error {
	end := len(b.Data) - crc32.Size
	if end < 0 {
		return errors.New("it has no checksum")
	}
	size, err := s2.DecodedLen(b.Data[:end])
	if err != nil {
		return err
	}
	if int64(size) > b.limit {
		return blockTooLarge(b.limit)
	}
	out, err := s2.Decode(slices.Grow(z.out[:0], size)[:size], b.Data[:end])
	if err != nil {
		return err
	}
	z.out = out
	if crc32.ChecksumIEEE(out) != binary.BigEndian.Uint32(b.Data[end:]) {
		return errors.New("its checksum does not match")
	}
	return nil
}

func (z *inflater) stream(b *Block) error {
	z.in.Reset(b.Data)
	defer z.in.Reset(nil)
	r, err := z.open(b.codec)
	if err != nil {
		return err
	}
	out := bytes.NewBuffer(z.out[:0])
	n, err := out.ReadFrom(io.LimitReader(r, b.limit+1))
	z.out = out.Bytes()
	if n > b.limit {
		return blockTooLarge(b.limit)
	}
	return err
}

func (z *inflater) open(c codec) (io.Reader, error) {
	switch c {
	case "deflate":
		if r, ok := z.flate.(flate.Resetter); ok {
			return z.flate, r.Reset(&z.in, nil)
		}
		z.flate = flate.NewReader(&z.in)
		return z.flate, nil
	case "zstandard":
		if z.zstd != nil {
			return z.zstd, z.zstd.Reset(&z.in)
		}
		var err error
		z.zstd, err = zstd.NewReader(&z.in, zstd.WithDecoderConcurrency(1)) // starts no goroutine, so needs no Close
		return z.zstd, err
	case "bzip2":
		return bzip2.NewReader(&z.in), nil
	default:
		return xz.NewReader(&z.in)
	}
}
