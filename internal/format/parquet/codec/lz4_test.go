package codec

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/require"
)

func FuzzHadoopLZ4(f *testing.F) {
	f.Add(hadoopLZ4{}.Encode(nil, bytes.Repeat([]byte("abc"), 100)), uint16(300))
	f.Add([]byte{0, 0, 0, 1, 0, 0, 0, 0}, uint16(1))
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		codec := hadoopLZ4{}
		require.True(t, bytes.Equal(data, codec.Decode(make([]byte, len(data)), codec.Encode(nil, data))))
		out, err := compress.Decode(codec, make([]byte, size), data)
		require.LessOrEqual(t, len(out), int(size))
		if err != nil {
			require.NotContains(t, err.Error(), "runtime error")
		}
	})
}
