package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format/compression"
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
	limits       *limits.Limits
	room, stored int64 // how many more bytes the block may give, and its size in the file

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
	b.left -= int64(n)
	if err != nil && b.left > 0 {
		b.err = err
		if errors.Is(err, io.EOF) {
			b.err = io.ErrUnexpectedEOF
		}
	}
	return n, err
}

func (z *inflater) start(b *Block) (err error) {
	z.codec = b.codec
	z.room = z.limits.Decompressed(b.Size)
	z.stored = b.Size
	z.in = blockBytes{from: bytes.NewReader(b.held), left: b.Size}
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
	z.out, err = z.open(b)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return z.blame(err)
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.out.Read(p)
	z.room -= int64(n)
	if z.room < 0 {
		return n, z.tooLarge()
	}
	return n, z.blame(err)
}

func (z *inflater) tooLarge() *fault.File { return z.limits.PastDecompressed("a block", z.stored) }

func (z *inflater) blame(err error) error {
	switch {
	case z.in.err != nil:
		return z.in.err
	case err == nil, err == io.EOF, fault.AsFile(err) != nil: //nolint:errorlint // io.Reader's end is this very value
		return err
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded), errors.Is(err, compression.ErrWindow):
		return z.limits.Past(limits.WindowSize, "the %s data asks for a window of more than %d bytes, or is damaged", z.codec, z.limits.WindowSize)
	default:
		return fault.Filef(fault.Corrupt, "the %s data is damaged: %v", z.codec, err)
	}
}

func (z *inflater) open(b *Block) (io.Reader, error) {
	switch b.codec {
	case "snappy":
		err := z.snappy.start(z.buf, b.Size)
		if err == nil && z.snappy.missing > z.room {
			return nil, z.tooLarge()
		}
		return &z.snappy, err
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
		window := zstd.WithDecoderMaxWindow(uint64(max(z.limits.WindowSize, zstd.MinWindowSize)))
		z.zstd, err = zstd.NewReader(z.buf, window, zstd.WithDecoderConcurrency(1)) // starts no goroutine, so needs no Close
		return z.zstd, err
	case "bzip2":
		return bzip2.NewReader(z.buf), nil
	default:
		return compression.NewXZReader(z.buf, z.limits.WindowSize)
	}
}
