package pq

import (
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// boundedCodecs is added to the number of each codec in a footer that was read. The library's own codecs decompress
// whatever a page's body holds before they compare it with the header, and replacing those would change them for the
// program that Millrace is part of.
const boundedCodecs = 1 << 20

func init() {
	for _, id := range Codecs {
		compress.RegisterCodec(id+boundedCodecs, boundedCodec{id: id})
	}
}

// boundedCodec decompresses no more than a page's header says. It is only for reading.
type boundedCodec struct {
	compress.Codec
	id compress.Compression
}

var errOverfull = errors.New("it holds more than its header says")

var zstdPages = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) })

// DecodeWithError needs a dst of the page's size.
func (c boundedCodec) DecodeWithError(dst, src []byte) ([]byte, error) {
	if dst == nil {
		dst = []byte{} // or gzip and brotli would read on to the end
	}
	switch c.id {
	case compress.Codecs.Snappy:
		if size, err := snappy.DecodedLen(src); err == nil && size > len(dst) {
			return nil, errOverfull
		}
	case compress.Codecs.Zstd:
		decoder, err := zstdPages()
		if err != nil {
			return nil, err
		}
		if dst, err = decoder.DecodeAll(src, dst[:0]); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
			err = errOverfull
		}
		return dst, err
	}
	own, err := compress.GetCodec(c.id)
	if err != nil {
		return nil, err
	}
	return compress.Decode(own, dst, src)
}
