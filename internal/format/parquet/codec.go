package parquet

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/millrace-io/millrace/internal/base/parallel"
)

// Pages have a checksum of their own, so Zstandard's is left out.
var (
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true),
			zstd.WithWindowSize(1<<20), zstd.WithAllLitEntropyCompression(true)) // the options are valid
		return e
	})
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0)) // likewise
		return d
	})
)

// compressed uses the room of dst.
func compressed(codec compress.Compression, dst, src []byte) []byte {
	switch codec {
	case compress.Codecs.Uncompressed:
		return append(dst[:0], src...)
	case compress.Codecs.Zstd:
		return zstdEncoder().EncodeAll(src, dst[:0])
	case compress.Codecs.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src)
	}
	c, _ := compress.GetCodec(codec) // it is one of Codecs
	dst, _ = extend(dst[:0], int(c.CompressBound(int64(len(src)))))
	return c.Encode(dst, src)
}

var errPageSize = errors.New("it does not have the size that its header says")

// decompress fills dst exactly, and allocates no more than that whatever src holds.
func decompress(codec compress.Compression, dst, src []byte) (err error) {
	var got []byte
	switch codec {
	case compress.Codecs.Uncompressed:
		copy(dst, src)
		got = src
	case compress.Codecs.Zstd:
		got, err = zstdDecoder().DecodeAll(src, dst[:0])
	case compress.Codecs.Snappy:
		if size, err := s2.DecodedLen(src); err != nil || size != len(dst) {
			return errPageSize
		}
		got, err = s2.Decode(dst, src)
	default:
		err = parallel.Catch(func() (err error) {
			got, err = decompressByLibrary(codec, dst, src)
			return err
		})
	}
	if err == nil && len(got) != len(dst) {
		return errPageSize
	}
	return err
}

func decompressByLibrary(codec compress.Compression, dst, src []byte) ([]byte, error) {
	c, err := compress.GetCodec(codec)
	if err != nil {
		return nil, err
	}
	if codec != compress.Codecs.Gzip && codec != compress.Codecs.Brotli {
		return c.Decode(dst, src), nil
	}
	in := c.(compress.StreamingCodec).NewReader(bytes.NewReader(src))
	defer in.Close()
	if _, err := io.ReadFull(in, dst); err != nil {
		return nil, err
	}
	if more, err := io.Copy(io.Discard, io.LimitReader(in, 1)); more > 0 || err != nil { // its own checksum is at its end
		return nil, cmp.Or(err, errPageSize)
	}
	return dst, nil
}
