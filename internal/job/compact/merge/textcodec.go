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

	"github.com/millrace-io/millrace/internal/format/compression"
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
	"deflate": {".deflate", compression.NewZlibReader, newZlibWriter},
	"zstd":    {".zst", newZstdReader, newZstdWriter},
	"snappy":  hadoopCodec(".snappy", compression.HadoopSnappy),
	"lz4":     hadoopCodec(".lz4", compression.HadoopLZ4),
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

func newZlibWriter(out io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(out), nil }

// zstdReader says what raises the limit on windows in a merge.
type zstdReader struct {
	decoded   io.Reader
	maxWindow int64
}

func newZstdReader(in io.Reader, maxWindow int64) (io.Reader, error) {
	decoded, err := compression.NewZstdReader(in, maxWindow)
	return zstdReader{decoded: decoded, maxWindow: maxWindow}, err
}

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoded.Read(p)
	if !errors.Is(err, compression.ErrWindow) {
		return n, err
	}
	if z.maxWindow < largestZstdWindow {
		return n, fmt.Errorf("its zstd window is over %d MB: a larger --memory raises that limit, up to %d MB",
			z.maxWindow>>20, largestZstdWindow>>20)
	}
	return n, fmt.Errorf("its zstd window is over the limit of %d MB", largestZstdWindow>>20)
}

func newZstdWriter(out io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(writtenZstdWindow), zstd.WithZeroFrames(true))
}

// hadoopCodec refuses the other framings that share Hadoop's endings. Their readers could not read a merged file.
func hadoopCodec(ending string, codec compression.BlockCodec) textCodec {
	newReader := func(in io.Reader, _ int64) (io.Reader, error) {
		buffered := bufio.NewReader(in)
		head, _ := buffered.Peek(compression.MagicSize) // a shorter file has no such magic, and a failed read fails again
		if framing := compression.OtherFraming(head); framing != "" {
			return nil, fmt.Errorf("it has %s, and Millrace merges only Hadoop's block framing", framing)
		}
		return codec.NewReader(buffered), nil
	}
	return textCodec{ending: ending, newReader: newReader, newWriter: codec.NewWriter}
}
