// Package codec turns the numbers and bytes of a page into what a file stores, and back: run lengths, bit packing, deltas
// and compression. It knows nothing of columns or types. Its inner loops are tuned, so measure any change to them.
package codec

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

// Compress returns src compressed, in the memory of dst if that is enough.
func Compress(codec compress.Compression, dst, src []byte) []byte {
	switch codec {
	case compress.Codecs.Uncompressed:
		return append(dst[:0], src...)
	case compress.Codecs.Zstd:
		return zstdEncoder().EncodeAll(src, dst[:0])
	case compress.Codecs.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src)
	}
	c, _ := compress.GetCodec(codec) // it is one of ByName
	dst, _ = Extend(dst[:0], int(c.CompressBound(int64(len(src)))))
	return c.Encode(dst, src)
}

var errPageSize = errors.New("it does not have the size that its header says")

// Decompress fills dst exactly, and allocates no more than that whatever src holds.
func Decompress(codec compress.Compression, dst, src []byte) (err error) {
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

// ByName has the codecs that a merge can be told to write.
var ByName = map[string]compress.Compression{
	"none": compress.Codecs.Uncompressed, "snappy": compress.Codecs.Snappy, "gzip": compress.Codecs.Gzip,
	"zstd": compress.Codecs.Zstd, "brotli": compress.Codecs.Brotli, "lz4": compress.Codecs.Lz4, "lz4_raw": compress.Codecs.Lz4Raw,
}
