package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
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

// inflater reads the rows of one block after another, as bytes. Its errors are final: io.EOF, the store's own, or a
// fault of the file.
type inflater struct {
	codec codec
	in    blockBytes
	buf   *bufio.Reader // over in
	out   io.Reader

	snappy snappyReader
	flate  io.ReadCloser
	zstd   *zstd.Decoder
}

// blockBytes remembers the store's error, which a codec would pass off as damage.
type blockBytes struct {
	from io.Reader
	left int64
	err  error
}

func (b *blockBytes) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if b.left -= int64(n); err != nil && b.left > 0 {
		if b.err = err; errors.Is(err, io.EOF) {
			b.err = io.ErrUnexpectedEOF
		}
	}
	return n, err
}

func (z *inflater) start(b *Block) (err error) {
	z.codec, z.in = b.codec, blockBytes{from: bytes.NewReader(b.held), left: b.Size}
	if b.left != nil {
		z.in.from = io.NewSectionReader(b.left, 0, b.Size)
	}
	if b.codec == "null" || b.Rows == 0 && b.Size == 0 {
		z.out = &z.in
		return nil
	}
	if z.buf == nil {
		z.buf = bufio.NewReaderSize(nil, 64<<10)
	}
	z.buf.Reset(&z.in)
	if z.out, err = z.open(b); errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return z.blame(err)
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.out.Read(p)
	return n, z.blame(err)
}

func (z *inflater) blame(err error) error {
	switch {
	case z.in.err != nil:
		return z.in.err
	case err == nil, err == io.EOF, fault.AsFile(err) != nil: //nolint:errorlint // io.Reader's end is this very value
		return err
	default:
		return fault.Filef(fault.Corrupt, "the %s data is damaged: %v", z.codec, err)
	}
}

func (z *inflater) open(b *Block) (io.Reader, error) {
	switch b.codec {
	case "snappy":
		return &z.snappy, z.snappy.start(z.buf, b.Size)
	case "deflate":
		if r, ok := z.flate.(flate.Resetter); ok {
			return z.flate, r.Reset(z.buf, nil)
		}
		z.flate = flate.NewReader(z.buf)
		return z.flate, nil
	case "zstandard":
		if z.zstd != nil {
			return z.zstd, z.zstd.Reset(z.buf)
		}
		var err error
		z.zstd, err = zstd.NewReader(z.buf, zstd.WithDecoderConcurrency(1)) // starts no goroutine, so needs no Close
		return z.zstd, err
	case "bzip2":
		return bzip2.NewReader(z.buf), nil
	default:
		return xz.NewReader(z.buf)
	}
}
