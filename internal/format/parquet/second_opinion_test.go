package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	library "github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/concat"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/read"
	"github.com/millrace-io/millrace/internal/format/parquet/write"
)

// A merge is read back by the decoder of this package, so a mistake that it shared with the encoder would go unseen.
// Here Arrow's library reads what the one writes, and writes what the other reads.

type sample struct {
	root *pqschema.GroupNode
	leaf chunk.Leaf
	chunk.Chunk
}

type stored struct {
	physical parquet.Type
	logical  pqschema.LogicalType
	length   int
}

func storedTypes() []stored {
	types := parquet.Types
	none := pqschema.NoLogicalType{}
	return []stored{
		{types.Boolean, none, -1}, {types.Int32, none, -1}, {types.Int64, none, -1}, {types.Int96, none, -1},
		{types.Float, none, -1}, {types.Double, none, -1}, {types.ByteArray, none, -1}, {types.FixedLenByteArray, none, 5},
		{types.Int32, pqschema.NewIntLogicalType(32, false), -1}, {types.Int64, pqschema.NewIntLogicalType(64, false), -1},
		{types.FixedLenByteArray, pqschema.NewDecimalLogicalType(18, 2), 8}, {types.FixedLenByteArray, pqschema.Float16LogicalType{}, 2},
	}
}

// draw makes a column with runs of any length, whose values differ in any number of bits.
func draw(r *rand.Rand, t stored) sample {
	repetition := []parquet.Repetition{parquet.Repetitions.Required, parquet.Repetitions.Optional, parquet.Repetitions.Repeated}[r.IntN(3)]
	node := pqschema.MustPrimitive(pqschema.NewPrimitiveNodeLogical("c", repetition, t.logical, t.physical, t.length, -1))
	s := sample{root: pqschema.MustGroup(pqschema.NewGroupNode("schema", parquet.Repetitions.Required, pqschema.FieldList{node}, -1))}
	s.leaf = chunk.LeafOf(pqschema.NewSchema(s.root).Column(0))
	l := &s.leaf
	mask := uint64(1)<<r.IntN(65) - 1
	base := r.Uint64()
	longest := 1 << r.IntN(7)
	nulls := r.IntN(3) * r.IntN(6)
	for levels := 1 + r.IntN(1<<r.IntN(13)); s.Levels < levels; {
		value := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, base+r.Uint64()&mask), 6)
		value = value[:map[bool]int{true: l.Width, false: int(value[0]) % 48}[l.Width > 0]]
		switch {
		case l.Physical == parquet.Types.Boolean:
			value[0] &= 1
		case l.IsFloat() && l.IsNaN(value):
			value[l.Width-1] &^= 0x40
		}
		null := l.MaxDef > 0 && r.IntN(10) < nulls
		for i := range 1 + r.IntN(longest) {
			s.Levels++
			if l.MaxDef > 0 {
				s.Def = append(s.Def, map[bool]uint8{false: 1}[null])
			}
			if l.MaxRep > 0 {
				s.Rep = append(s.Rep, map[bool]uint8{true: 1}[i > 0 && !null])
			}
			if !null {
				s.AppendValue(l, value)
			}
		}
	}
	return s
}

func widened(levels []uint8) (wide []int16) {
	for _, level := range levels {
		wide = append(wide, int16(level))
	}
	return wide
}

func arraysOf[T ~[]byte](s sample) []T {
	all := make([]T, s.Values)
	for i := range all {
		all[i] = append(T{}, s.Value(&s.leaf, i)...)
	}
	return all
}

func (s sample) byLibrary(t testing.TB, options ...parquet.WriterProperty) []byte {
	var out bytes.Buffer
	w := library.NewParquetWriter(&out, s.root, library.WithWriterProps(parquet.NewWriterProperties(options...)))
	group, err := w.AppendRowGroupChecked()
	require.NoError(t, err)
	next, err := group.NextColumn()
	require.NoError(t, err)
	def := widened(s.Def)
	rep := widened(s.Rep)
	switch c := next.(type) {
	case *library.BooleanColumnChunkWriter:
		_, err = c.WriteBatch(column.View[bool](s.Data), def, rep)
	case *library.Int32ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[int32](s.Data), def, rep)
	case *library.Int64ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[int64](s.Data), def, rep)
	case *library.Int96ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[parquet.Int96](s.Data), def, rep)
	case *library.Float32ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[float32](s.Data), def, rep)
	case *library.Float64ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[float64](s.Data), def, rep)
	case *library.ByteArrayColumnChunkWriter:
		_, err = c.WriteBatch(arraysOf[parquet.ByteArray](s), def, rep)
	case *library.FixedLenByteArrayColumnChunkWriter:
		_, err = c.WriteBatch(arraysOf[parquet.FixedLenByteArray](s), def, rep)
	}
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return out.Bytes()
}

func readColumn[T any](t *testing.T, s sample, read func(int64, []T, []int16, []int16) (int64, int, error)) []T {
	values := make([]T, s.Levels)
	def := make([]int16, s.Levels)
	rep := make([]int16, s.Levels)
	levels, count, err := read(int64(s.Levels), values, def, rep)
	require.NoError(t, err)
	require.EqualValues(t, s.Levels, levels)
	require.True(t, slices.Equal(widened(s.Def), def[:len(s.Def)]) && slices.Equal(widened(s.Rep), rep[:len(s.Rep)]))
	return values[:count]
}

func (s sample) isWhatTheLibraryReads(t *testing.T, r *library.Reader) {
	next, err := r.RowGroup(0).Column(0)
	require.NoError(t, err)
	var data []byte
	switch c := next.(type) {
	case *library.BooleanColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.Int32ColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.Int64ColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.Int96ColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.Float32ColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.Float64ColumnChunkReader:
		data = column.Bytes(readColumn(t, s, c.ReadBatch))
	case *library.FixedLenByteArrayColumnChunkReader:
		data = slices.Concat(readColumn(t, s, c.ReadBatch)...)
	case *library.ByteArrayColumnChunkReader:
		all := readColumn(t, s, c.ReadBatch)
		require.True(t, slices.EqualFunc(arraysOf[[]byte](s), all, func(a []byte, b parquet.ByteArray) bool { return bytes.Equal(a, b) }))
		return
	}
	require.True(t, bytes.Equal(s.Data, data))
}

// readAgain gives each batch to take, and checks that together they are the sample.
func (s sample) readAgain(t *testing.T, data []byte, batchSize int64, take func(*chunk.Batch)) *footer.Footer {
	f, err := footer.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	got := concat.NewChecksum(false)
	want := concat.NewChecksum(false)
	require.NoError(t, read.Batches(f, bytes.NewReader(data), batchSize, func(b *chunk.Batch) error {
		got.Add(b)
		take(b)
		return nil
	}))
	want.Add(&chunk.Batch{Columns: []chunk.Chunk{s.Chunk}})
	_, gotSum := got.Sum()
	_, wantSum := want.Sum()
	require.Equal(t, wantSum, gotSum)
	return f
}

func TestTheLibraryAgreesWithTheEncoderAndTheDecoder(t *testing.T) {
	e := parquet.Encodings
	codecs := slices.Sorted(maps.Values(codec.ByName))
	for seed := range 1500 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			s := draw(r, storedTypes()[seed%len(storedTypes())])
			theirs := []parquet.Encoding{e.Plain}
			ours := []parquet.Encoding{e.Plain, e.PlainDict, e.RLEDict}
			switch l := &s.leaf; {
			case l.Physical == parquet.Types.Boolean:
				theirs = append(theirs, e.RLE)
				ours = ours[:1]
			case l.IsInteger():
				theirs = append(theirs, e.DeltaBinaryPacked, e.ByteStreamSplit)
				ours = append(ours, e.DeltaBinaryPacked, e.DeltaBinaryPacked)
			case l.Width == 0:
				theirs = append(theirs, e.DeltaByteArray, e.DeltaLengthByteArray)
			case l.Physical != parquet.Types.Int96:
				theirs = append(theirs, e.ByteStreamSplit)
			}
			written := s.byLibrary(t, parquet.WithEncoding(theirs[r.IntN(len(theirs))]), parquet.WithDictionaryDefault(r.IntN(3) == 0),
				parquet.WithDataPageVersion(parquet.DataPageVersion(r.IntN(2))), parquet.WithCompression(codecs[r.IntN(len(codecs))]),
				parquet.WithDataPageSize(16<<r.IntN(12)), parquet.WithBatchSize(8<<r.IntN(8)))

			encoding := ours[r.IntN(len(ours))]
			how := write.Style{Codec: codecs[r.IntN(len(codecs))], Indices: e.RLEDict, PageSize: 256 << r.IntN(8), DictionarySize: 64 << r.IntN(12)}
			if encoding == e.PlainDict {
				how.Indices = encoding
			}
			encoder := write.NewEncoder(&s.leaf, &how, encoding)
			like := s.readAgain(t, written, 64<<r.IntN(10), func(b *chunk.Batch) { encoder.Add(&b.Columns[0]) })
			var out bytes.Buffer
			f := write.File{Style: how, Out: &out, Leaves: like.Leaves, Schema: like.Schema}
			require.NoError(t, errors.Join(f.WriteGroup([]write.EncodedChunk{encoder.Finish()}), f.Close()))

			mine := s.readAgain(t, out.Bytes(), 1<<20, func(*chunk.Batch) {})
			opened, err := library.NewParquetReader(bytes.NewReader(out.Bytes()))
			require.NoError(t, err)
			s.isWhatTheLibraryReads(t, opened)
			assert.Equal(t, like.Rows(), opened.NumRows())
			if want := like.Meta.RowGroups[0].Columns[0].MetaData.Statistics; s.leaf.Physical != parquet.Types.Int96 {
				got := mine.Meta.RowGroups[0].Columns[0].MetaData.Statistics
				assert.Equal(t, fmt.Sprintf("%x %x", want.MinValue, want.MaxValue), fmt.Sprintf("%x %x", got.MinValue, got.MaxValue))
				assert.EqualValues(t, s.Levels-s.Values, got.GetNullCount())
			}
		})
	}
}

// FuzzPages holds that damage is an error of the decoder's own, and never a panic.
func FuzzPages(f *testing.F) {
	e := parquet.Encodings
	for i, encoding := range []parquet.Encoding{e.RLE, e.DeltaBinaryPacked, e.DeltaBinaryPacked, e.Plain, e.ByteStreamSplit, e.Plain, e.DeltaByteArray, e.Plain} {
		for seed := uint64(0); ; seed++ {
			if s := draw(rand.New(rand.NewPCG(seed, uint64(i))), storedTypes()[i]); s.Levels > 40 && s.Levels < 200 {
				f.Add(s.byLibrary(f, parquet.WithEncoding(encoding), parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(parquet.DataPageV2)))
				f.Add(s.byLibrary(f))
				break
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if opened, err := footer.Read(bytes.NewReader(data), int64(len(data))); err == nil && opened.Rows() < 1e6 {
			err = read.Batches(opened, bytes.NewReader(data), 1<<16, func(*chunk.Batch) error { return nil })
			require.NotErrorAs(t, err, new(*parallel.Panic))
		}
	})
}
