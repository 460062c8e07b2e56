package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// small keeps each input quick.
var small = limits.Limits{RowSize: 1 << 16, Items: 1 << 12, DecompressedSize: 1 << 20, SchemaSize: 1 << 16, WindowSize: 8 << 20}

func FuzzSchema(f *testing.F) {
	for seed := range uint64(10) {
		f.Add(kit.RandomRecord(seed).Schema)
	}
	f.Add(kit.Doubling(3, ""))
	f.Add(kit.Record("a.R", `next:["null","R"]`, `u:[]`, `f:{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`))
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Compile([]byte(text), small)
		if err != nil {
			require.NotNil(t, fault.AsFile(err), "%v", err)
			return
		}
		d := p.Decoder()
		d.Root().AppendNull()
		require.Equal(t, 1, d.Root().Array().Len())
	})
}

// FuzzValue also checks that a value that fails leaves nothing behind.
func FuzzValue(f *testing.F) {
	for seed := range uint8(20) {
		f.Add(seed, []byte(kit.RandomRecord(uint64(seed)).Draw()))
	}
	f.Fuzz(func(t *testing.T, seed uint8, value []byte) {
		shape := kit.RandomRecord(uint64(seed))
		p, err := Compile([]byte(shape.Schema), small)
		require.NoError(t, err)
		good, d := shape.Draw(), p.Decoder()
		for _, data := range [][]byte{good, value, good} {
			before := d.Root().N
			if _, err := d.Append(data); err != nil {
				require.NotNil(t, fault.AsFile(err), "%v", err)
				d.Root().Truncate(before)
			}
		}
		if all := kit.Values(d.Root().Array()); len(all) > 1 {
			require.Equal(t, all[0], all[len(all)-1])
		}
	})
}

func FuzzBlock(f *testing.F) {
	codecs := []codec{"null", "deflate", "snappy", "zstandard", "bzip2", "xz"}
	for i, name := range codecs {
		switch row := kit.Encode("a row"); name {
		case "null":
			f.Add(uint8(i), []byte(row))
		case "snappy":
			f.Add(uint8(i), binary.BigEndian.AppendUint32(snappy.Encode(nil, row), crc32.ChecksumIEEE(row)))
		default:
			f.Add(uint8(i), kit.Bomb(string(name), row, nil, 0))
		}
	}
	f.Add(uint8(5), kit.XzWithWindow(nil, 40))
	p, err := Compile([]byte(`"string"`), small)
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, i uint8, stored []byte) {
		d, count := p.Decoder(), 0
		defer d.Release()
		block := Block{Rows: 1, Size: int64(len(stored)), codec: codecs[int(i)%len(codecs)], held: stored}
		err := d.Decode([]Block{block}, 256, func(b rows.Batch) error {
			count += b.Rows.Len()
			return nil
		})
		require.True(t, err == nil && count == 1 || fault.AsFile(err) != nil, "%v", err)
	})
}

// FuzzSnappy holds the decoder of large blocks against the library's.
func FuzzSnappy(f *testing.F) {
	f.Add(snappy.Encode(nil, bytes.Repeat([]byte("abcabcd"), 100)))
	f.Add([]byte{9, 0, 'a', 7<<2 | 3, 1, 0, 0, 0})
	f.Add([]byte{2, 61 << 2, 1, 0, 'a', 'b'})
	f.Fuzz(func(t *testing.T, block []byte) {
		length, n := binary.Uvarint(block)
		if n <= 0 || n > binary.MaxVarintLen32 || length == 0 || length > 1<<20 {
			return
		}
		want, wantErr := snappy.DecodeStrict(nil, block)
		stored := binary.BigEndian.AppendUint32(bytes.Clone(block[n:]), crc32.ChecksumIEEE(want))
		got, err := io.ReadAll(&snappyReader{in: bufio.NewReader(bytes.NewReader(stored)), missing: int64(length)})
		require.Equal(t, wantErr == nil, err == nil, "%v and %v", wantErr, err)
		if err == nil {
			require.Equal(t, want, got)
		}
	})
}
