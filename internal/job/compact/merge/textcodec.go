package merge

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	bzip2writer "github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

const (
	noCodec = "none"

	// The window is the history that a zstd decoder must hold. Levels up to 19 stay within the first bound, and the
	// reference decoder, which Hadoop uses, refuses what is past the second.
	usualZstdWindow   = 8 << 20
	largestZstdWindow = 128 << 20
	writtenZstdWindow = 2 << 20
)

// textCodec is a way to compress a text file. Its reader returns io.EOF only at the end of a file that is whole: were
// it to pass over damage or trailing bytes, they would be deleted with the file.
type textCodec struct {
	ending    string // Hadoop goes by the ending alone, and by its letter case
	newReader func(in io.Reader, maxWindow int64) (io.Reader, error)
	newWriter func(out io.Writer) (io.WriteCloser, error)
}

var textCodecs = map[string]textCodec{
	noCodec:   {"", newPlainReader, newPlainWriter},
	"gzip":    {".gz", newGzipReader, newGzipWriter},
	"bzip2":   {".bz2", newBzip2Reader, newBzip2Writer},
	"deflate": {".deflate", newZlibReader, newZlibWriter},
	"zstd":    {".zst", newZstdReader, newZstdWriter},
	"snappy":  {".snappy", hadoopSnappy.newReader, hadoopSnappy.newWriter},
	"lz4":     {".lz4", hadoopLZ4.newReader, hadoopLZ4.newWriter},
}

// TextCodecs names the codecs of text files, in order.
func TextCodecs() []string { return slices.Sorted(maps.Keys(textCodecs)) }

// codecOf returns the codec that a file's name shows, and the name less that codec's ending.
func codecOf(name string) (codec, stem string) {
	for codec, c := range textCodecs {
		if c.ending != "" && strings.HasSuffix(name, c.ending) {
			return codec, strings.TrimSuffix(name, c.ending)
		}
	}
	return noCodec, name
}

type plainWriter struct{ io.Writer }

func (plainWriter) Close() error { return nil }

func newPlainReader(in io.Reader, _ int64) (io.Reader, error) { return in, nil }

func newPlainWriter(out io.Writer) (io.WriteCloser, error) { return plainWriter{out}, nil }

func newGzipReader(in io.Reader, _ int64) (io.Reader, error) { return gzip.NewReader(in) }

func newGzipWriter(out io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(out), nil }

func newBzip2Reader(in io.Reader, _ int64) (io.Reader, error) { return bzip2.NewReader(in), nil }

func newBzip2Writer(out io.Writer) (io.WriteCloser, error) {
	return bzip2writer.NewWriter(out, &bzip2writer.WriterConfig{Level: bzip2writer.BestCompression})
}

// zlibReader reads zlib streams that follow each other as one, as Hadoop's DefaultCodec does.
type zlibReader struct {
	in     *bufio.Reader // an io.ByteReader, so that a stream reads nothing past its own end
	stream io.Reader
}

func newZlibReader(in io.Reader, _ int64) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	stream, err := zlib.NewReader(buffered)
	return &zlibReader{in: buffered, stream: stream}, err
}

func (z *zlibReader) Read(p []byte) (int, error) {
	for {
		n, err := z.stream.Read(p)
		if !errors.Is(err, io.EOF) {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
		if _, err := z.in.Peek(1); err != nil {
			return 0, err
		}
		// After an error here, the stream returns it from each Read.
		if err := z.stream.(zlib.Resetter).Reset(z.in, nil); err != nil {
			return 0, err
		}
	}
}

func newZlibWriter(out io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(out), nil }

type zstdReader struct {
	decoder   *zstd.Decoder
	maxWindow int64
}

func newZstdReader(in io.Reader, maxWindow int64) (io.Reader, error) {
	// With a concurrency of 1 the decoder starts no goroutine, and so needs no Close.
	decoder, err := zstd.NewReader(wholeReads{bufio.NewReader(in)},
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(uint64(maxWindow)))
	return zstdReader{decoder: decoder, maxWindow: maxWindow}, err
}

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	if !errors.Is(err, zstd.ErrWindowSizeExceeded) && !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return n, err
	}
	if z.maxWindow < largestZstdWindow {
		return n, fmt.Errorf("its zstd window is over %d MB: a larger --memory raises that limit, up to %d MB",
			z.maxWindow>>20, largestZstdWindow>>20)
	}
	return n, fmt.Errorf("its zstd window is over the limit of %d MB", largestZstdWindow>>20)
}

// wholeReads fails a read that the file ends in. The zstd decoder asks for just the bytes that it needs, but takes
// the first few of a frame for a clean end, and so a very short file of plain text for an empty one.
type wholeReads struct{ in io.Reader }

func (w wholeReads) Read(p []byte) (int, error) {
	n, err := io.ReadFull(w.in, p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, errors.New("unexpected EOF in a zstd frame")
	}
	return n, err
}

func newZstdWriter(out io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writtenZstdWindow), zstd.WithZeroFrames(true))
}
