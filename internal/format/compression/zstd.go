package compression

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

type zstdReader struct{ decoder *zstd.Decoder }

// NewZstdReader decompresses zstd frames. One whose window is larger than maxWindow gives [ErrWindow].
func NewZstdReader(in io.Reader, maxWindow int64) (io.Reader, error) {
	window := uint64(max(maxWindow, zstd.MinWindowSize))
	// With a concurrency of 1 the decoder starts no goroutine, and so needs no Close.
	decoder, err := zstd.NewReader(wholeReads{bufio.NewReader(in)},
		zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(window))
	return zstdReader{decoder}, err
}

func (z zstdReader) Read(p []byte) (int, error) {
	n, err := z.decoder.Read(p)
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return n, ErrWindow
	}
	return n, err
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
