package parquet

import (
	"bytes"
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/concat"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// readSome reads a file's first batches, since a few bytes can be billions of valid rows.
func readSome(t *testing.T, data []byte) {
	batches := 0
	checksum := concat.NewChecksum(true)
	cost := allocated(func() {
		_, _ = ReadSchema(bytes.NewReader(data), int64(len(data))) // any error will do
		_ = readAll(data, func(b *chunk.Batch) error {
			require.NoError(t, parallel.Catch(func() error { // it walks each row by its levels
				checksum.Take(b)
				return nil
			}))
			batches++
			if batches > 2 {
				return errors.New("enough")
			}
			return nil
		})
	})
	require.Less(t, cost, uint64(2<<30)) // in all, with what growing slices leave behind
}

func FuzzFile(f *testing.F) {
	plain := parquet.WithDictionaryDefault(false)
	for _, properties := range [][]parquet.WriterProperty{
		{},
		{parquet.WithDataPageVersion(parquet.DataPageV2)},
		{plain, parquet.WithEncodingFor("seq", encodings.DeltaBinaryPacked), parquet.WithEncodingFor("name", encodings.DeltaByteArray)},
		{plain, parquet.WithEncodingFor("seq", encodings.ByteStreamSplit), parquet.WithEncodingFor("name", encodings.DeltaLengthByteArray)},
	} {
		f.Add(kit.Parquet{Rows: 9, Properties: append(properties, parquet.WithCompression(compress.Codecs.Uncompressed))}.Bytes(f))
	}
	for _, c := range falseClaims() {
		if len(c.data) < 1000 {
			f.Add(c.data)
		}
	}
	f.Fuzz(readSome)
}

// FuzzPage keeps the footer and the header whole, so that each input gets to the decoders.
func FuzzPage(f *testing.F) {
	f.Add(uint8(types.Int64), uint8(encodings.DeltaBinaryPacked), uint8(0), uint16(3), false, steps(128, 3, 1, 1))
	f.Add(uint8(types.ByteArray), uint8(encodings.DeltaByteArray), uint8(0), uint16(2), false, append(append(steps(128, 2, 0, 1), steps(128, 2, 1, 0)...), "ab"...))
	f.Add(uint8(types.Int32), uint8(encodings.Plain), uint8(0), uint16(2), true, append(append(levels(1, 0, 1, 1), levels(2, 1)...), "12345678"...))
	f.Fuzz(func(t *testing.T, physical, encoding, codec uint8, values uint16, repeated bool, body []byte) {
		readSome(t, crafted{
			physical: parquet.Type(physical % 7), encoding: parquet.Encoding(encoding % 11), codec: compress.Compression(codec % 8),
			values: int(values), repeated: repeated, body: body, size: len(body),
		}.bytes())
	})
}

func FuzzArrowSchema(f *testing.F) {
	f.Add(arrowSchema(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		require.Less(t, allocated(func() { hintsIn(data) }), uint64(1<<20+1000*len(data)))
	})
}
