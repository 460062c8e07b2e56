package avro_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	batches "github.com/millrace-io/millrace/internal/data/rows"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var codecs = []string{"null", "deflate", "snappy", "zstandard", "bzip2", "xz"}

// oneTwoThree is a block of the longs 1, 2 and 3. Go has no bzip2 writer, so that one is from Python's.
func oneTwoThree(codec string) kit.Raw {
	if codec != "bzip2" {
		return kit.Block(codec, kit.Encode(1), kit.Encode(2), kit.Encode(3))
	}
	data, _ := hex.DecodeString("425a68393141592653591488b7ea0000004000150020002198198461772453850901488b7ea0")
	return kit.Encode(3, data, kit.Raw(kit.Sync))
}

func TestCodecsAndEmptyBlocks(t *testing.T) {
	for _, codec := range codecs {
		empty := kit.Block(codec)
		_, rows, err := decode(kit.Encode(kit.Header(`"long"`, codec), empty, oneTwoThree(codec), kit.Block("null"), oneTwoThree(codec), empty))
		require.NoError(t, err, codec)
		require.Len(t, rows, 6, codec)
		assert.Equal(t, kit.Row{"value": 3}, rows[5], codec)
	}
}

func TestNoRowsAndNoFields(t *testing.T) {
	_, rows, err := decode(kit.File(`"long"`))
	require.NoError(t, err)
	assert.Empty(t, rows)

	_, rows, err = decode(kit.File(kit.Record("R"), nil, nil))
	require.NoError(t, err)
	assert.Equal(t, []any{kit.Row{}, kit.Row{}}, rows)

	endless := kit.Encode(kit.Header(kit.Record("R"), "null"), 1<<60, 0, kit.Raw(kit.Sync))
	assert.Equal(t, fault.Limit, faultOf(t, endless).Kind)
}

func TestEveryTruncationIsAnError(t *testing.T) {
	for _, codec := range codecs {
		header, block := kit.Header(`"long"`, codec), oneTwoThree(codec)
		file := kit.Encode(header, block, block)
		for size := range len(file) {
			if size == len(header) || size == len(header)+len(block) {
				continue // a whole file, only with fewer blocks
			}
			f := faultOf(t, file[:size])
			assert.Equal(t, fault.Corrupt, f.Kind)
			if size > len(header)+len(block) {
				assert.Equal(t, [2]int64{2, int64(len(header) + len(block))}, [2]int64{f.Block, f.Offset})
			}
		}
	}
}

func TestEveryFlippedByteOfASnappyBlockIsAnError(t *testing.T) {
	header := kit.Header(`"long"`, "snappy")
	for i := range oneTwoThree("snappy") {
		file := kit.Encode(header, oneTwoThree("snappy"))
		file[len(header)+i] ^= 0x04
		assert.EqualValues(t, 1, faultOf(t, file).Block)
	}
}

func TestRefusals(t *testing.T) {
	for want, file := range map[string]kit.Raw{
		"before 1.3":              kit.Raw("Obj\x00 and so on"),
		`it starts with "PAR1"`:   kit.Raw("PAR1...."),
		"the file is empty":       {},
		`the codec "lzo"`:         kit.Header(`"long"`, "lzo"),
		"the header has no schem": kit.Encode(kit.Raw("Obj\x01"), 0, kit.Raw(kit.Sync)),
		"claims -1 rows":          kit.Encode(kit.Header(`"long"`, "null"), -1, 0, kit.Raw(kit.Sync)),
		"a length of -5":          kit.Encode(kit.Header(`"long"`, "null"), 1, -5, kit.Raw(kit.Sync)),
		"deflate data is damaged": kit.Encode(kit.Header(`"long"`, "deflate"), 1, []byte{}, kit.Raw(kit.Sync)),
	} {
		assert.Contains(t, faultOf(t, file).Cause, want)
	}
}

// largeBlock is 40 MB of rows, some random and some repeated, one of them larger than the decoder's window.
func largeBlock() (rows []kit.Raw, sum uint32) {
	random := rand.NewChaCha8([32]byte{})
	for i := range 20_000 {
		value := bytes.Repeat([]byte{byte(i), 1, 2}, 650)
		if i == 777 {
			value = make([]byte, 3<<20)
		}
		_, _ = random.Read(value[:len(value)/(1+i%9)/2])
		rows, sum = append(rows, kit.Encode(i, value)), crc32.Update(sum, crc32.IEEETable, value)
	}
	return rows, sum
}

func TestALargeBlockIsReadAsAStream(t *testing.T) {
	rows, want := largeBlock()
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		header := kit.Header(kit.Record("R", "i:long", "b:bytes"), codec)
		file, sum := kit.Encode(header, kit.Block(codec, rows...), kit.Block(codec)), uint32(0)
		read := func(in io.ReaderAt) error {
			_, err := decodeFrom(in, len(file), func(b batches.Batch) error {
				sum = crc32.Update(sum, crc32.IEEETable, column.StringsOf(b.Rows.Children()[1]).Data)
				return nil
			})
			return err
		}
		require.NoError(t, read(bytes.NewReader(file)), codec)
		assert.Equal(t, want, sum, codec)

		assert.ErrorIs(t, read(gap{file, len(file) / 2}), io.ErrClosedPipe, codec)
		if file[len(file)/2] ^= 1; codec == "snappy" || codec == "zstandard" {
			assert.NotNil(t, fault.AsFile(read(bytes.NewReader(file))), codec)
		}
	}
}

// gap is a store that cannot read one byte of a file.
type gap struct {
	data []byte
	at   int
}

func (g gap) ReadAt(p []byte, offset int64) (int, error) {
	if int(offset) <= g.at && g.at < int(offset)+len(p) {
		return 0, io.ErrClosedPipe
	}
	return bytes.NewReader(g.data).ReadAt(p, offset)
}

type failingReader struct {
	data []byte
	err  error
}

func (r failingReader) ReadAt(p []byte, offset int64) (int, error) {
	return copy(p, r.data[min(int(offset), len(r.data)):]), r.err
}

func TestAStoreThatFailsIsNotACorruptFile(t *testing.T) {
	file := kit.File(`"long"`, kit.Encode(1))
	for _, cause := range []error{errors.New("connection reset"), io.EOF} {
		for size := range len(file) {
			_, err := decodeFrom(failingReader{file[:size], cause}, len(file), func(batches.Batch) error { return nil })
			require.Error(t, err)
			assert.Nil(t, fault.AsFile(err))
		}
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(20) {
		shape := kit.RandomRecord(seed)
		f.Add([]byte(kit.Encode(kit.Header(shape.Schema, "null"), kit.Block("null", shape.Draw(), shape.Draw()))))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		_, err := decodeFrom(bytes.NewReader(file), len(file), func(batches.Batch) error { return nil })
		if err != nil {
			assert.NotNil(t, fault.AsFile(err), "%v", err)
		}
	})
}
