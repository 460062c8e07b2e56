package compression

import (
	"bufio"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

// zlibReader reads zlib streams that follow each other as one, as Hadoop's DefaultCodec does.
type zlibReader struct {
	in     *bufio.Reader // an io.ByteReader, so that a stream reads nothing past its own end
	stream io.Reader
}

// NewZlibReader decompresses zlib streams.
func NewZlibReader(in io.Reader, _ int64) (io.Reader, error) {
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
