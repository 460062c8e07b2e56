package codec

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/pierrec/lz4/v4"
)

// The library lacks the codec that Spark, Hive and Flink write when they are asked for lz4.
func init() {
	if _, err := compress.GetCodec(compress.Codecs.Lz4); err != nil {
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{})
	}
}

// hadoopLZ4 is LZ4 in Hadoop's frames: a frame's length, then blocks, each after its compressed length.
type hadoopLZ4 struct{}

// frameSize is well within the buffer that Hadoop's reader has by default.
const frameSize = 64 << 10

func (hadoopLZ4) CompressBound(size int64) int64 {
	return (size/frameSize + 1) * int64(8+lz4.CompressBlockBound(frameSize))
}

func (c hadoopLZ4) EncodeLevel(dst, src []byte, _ int) []byte { return c.Encode(dst, src) }

func (c hadoopLZ4) Encode(dst, src []byte) []byte {
	dst = slices.Grow(dst[:0], int(c.CompressBound(int64(len(src)))))
	for first := true; first || len(src) > 0; first = false {
		frame := src[:min(len(src), frameSize)]
		free := dst[len(dst):cap(dst)]
		n, _ := lz4.CompressBlock(frame, free[8:], nil) // it has room for the worst case
		binary.BigEndian.PutUint32(free, uint32(len(frame)))
		binary.BigEndian.PutUint32(free[4:], uint32(n))
		dst = dst[:len(dst)+8+n]
		src = src[len(frame):]
	}
	return dst
}

// Decode needs a dst of the page's size. It also reads the bare block that early Arrow writers put under this name.
func (hadoopLZ4) Decode(dst, src []byte) []byte {
	if unframe(dst, src) {
		return dst
	}
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil {
		panic(err) // the library's way for a codec to fail
	}
	return dst[:n]
}

func unframe(dst, src []byte) bool {
	length := func(limit int) (n int, ok bool) {
		if len(src) < 4 {
			return 0, false
		}
		n = int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return n, n <= limit
	}
	for len(dst) > 0 {
		left, ok := length(len(dst))
		for ok && left > 0 {
			var stored int
			stored, ok = length(len(src) - 4)
			if ok {
				n, err := lz4.UncompressBlock(src[:stored], dst[:left])
				ok = err == nil
				left = left - n
				dst = dst[n:]
				src = src[stored:]
			}
		}
		if !ok {
			return false
		}
	}
	return true
}
