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
	"github.com/apache/arrow-go/v18/parquet/compress"
	library "github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/column"
)

// A merge is read back by the decoder of this package, so a mistake that it shared with the encoder would go unseen.
// Here Arrow's library reads what the one writes, and writes what the other reads.

type sample struct {
	root *pqschema.GroupNode
	leaf leaf
	chunk
}

type stored struct {
	physical parquet.Type
	logical  pqschema.LogicalType
	length   int
}

func storedTypes() []stored {
	types, none := parquet.Types, pqschema.NoLogicalType{}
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
	s.leaf = storedLeaf(pqschema.NewSchema(s.root).Column(0))
	l, mask, base, longest, nulls := &s.leaf, uint64(1)<<r.IntN(65)-1, r.Uint64(), 1<<r.IntN(7), r.IntN(3)*r.IntN(6)
	for levels := 1 + r.IntN(1<<r.IntN(13)); s.levels < levels; {
		value := bytes.Repeat(binary.LittleEndian.AppendUint64(nil, base+r.Uint64()&mask), 6)
		switch value = value[:map[bool]int{true: l.width, false: int(value[0]) % 48}[l.width > 0]]; {
		case l.physical == parquet.Types.Boolean:
			value[0] &= 1
		case l.isFloat() && l.isNaN(value):
			value[l.width-1] &^= 0x40
		}
		null := l.maxDef > 0 && r.IntN(10) < nulls
		for i := range 1 + r.IntN(longest) {
			if s.levels++; l.maxDef > 0 {
				s.def = append(s.def, map[bool]uint8{false: 1}[null])
			}
			if l.maxRep > 0 {
				s.rep = append(s.rep, map[bool]uint8{true: 1}[i > 0 && !null])
			}
			if !null {
				s.appendValue(l, value)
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
	all := make([]T, s.values)
	for i := range all {
		all[i] = append(T{}, s.value(&s.leaf, i)...)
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
	def, rep := widened(s.def), widened(s.rep)
	switch c := next.(type) {
	case *library.BooleanColumnChunkWriter:
		_, err = c.WriteBatch(column.View[bool](s.data), def, rep)
	case *library.Int32ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[int32](s.data), def, rep)
	case *library.Int64ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[int64](s.data), def, rep)
	case *library.Int96ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[parquet.Int96](s.data), def, rep)
	case *library.Float32ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[float32](s.data), def, rep)
	case *library.Float64ColumnChunkWriter:
		_, err = c.WriteBatch(column.View[float64](s.data), def, rep)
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
	values, def, rep := make([]T, s.levels), make([]int16, s.levels), make([]int16, s.levels)
	levels, count, err := read(int64(s.levels), values, def, rep)
	require.NoError(t, err)
	require.EqualValues(t, s.levels, levels)
	require.True(t, slices.Equal(widened(s.def), def[:len(s.def)]) && slices.Equal(widened(s.rep), rep[:len(s.rep)]))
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
	require.True(t, bytes.Equal(s.data, data))
}

// readAgain gives each batch to take, and checks that together they are the sample.
func (s sample) readAgain(t *testing.T, data []byte, batchSize int64, take func(*Batch)) *Footer {
	f, err := ReadFooter(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	got, want := NewChecksum(false), NewChecksum(false)
	require.NoError(t, f.Read(bytes.NewReader(data), batchSize, func(b *Batch) error {
		got.Add(b)
		take(b)
		return nil
	}))
	want.Add(&Batch{columns: []chunk{s.chunk}})
	_, gotSum := got.Sum()
	_, wantSum := want.Sum()
	require.Equal(t, wantSum, gotSum)
	return f
}

func TestTheLibraryAgreesWithTheEncoderAndTheDecoder(t *testing.T) {
	e, codecs := parquet.Encodings, slices.Sorted(maps.Values(Codecs))
	for seed := range 1500 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			s := draw(r, storedTypes()[seed%len(storedTypes())])
			theirs, ours := []parquet.Encoding{e.Plain}, []parquet.Encoding{e.Plain, e.PlainDict, e.RLEDict}
			switch l := &s.leaf; {
			case l.physical == parquet.Types.Boolean:
				theirs, ours = append(theirs, e.RLE), ours[:1]
			case l.isInteger():
				theirs, ours = append(theirs, e.DeltaBinaryPacked, e.ByteStreamSplit), append(ours, e.DeltaBinaryPacked, e.DeltaBinaryPacked)
			case l.width == 0:
				theirs = append(theirs, e.DeltaByteArray, e.DeltaLengthByteArray)
			case l.physical != parquet.Types.Int96:
				theirs = append(theirs, e.ByteStreamSplit)
			}
			written := s.byLibrary(t, parquet.WithEncoding(theirs[r.IntN(len(theirs))]), parquet.WithDictionaryDefault(r.IntN(3) == 0),
				parquet.WithDataPageVersion(parquet.DataPageVersion(r.IntN(2))), parquet.WithCompression(codecs[r.IntN(len(codecs))]),
				parquet.WithDataPageSize(16<<r.IntN(12)), parquet.WithBatchSize(8<<r.IntN(8)))

			encoding := ours[r.IntN(len(ours))]
			how := style{codecs[r.IntN(len(codecs))], e.RLEDict, 256 << r.IntN(8), 64 << r.IntN(12)}
			if encoding == e.PlainDict {
				how.indices = encoding
			}
			encoder := newEncoder(&s.leaf, &how, encoding)
			like := s.readAgain(t, written, 64<<r.IntN(10), func(b *Batch) { encoder.add(&b.columns[0]) })
			var out bytes.Buffer
			f := file{style: how, out: &out, leaves: like.leaves, schema: like.schema}
			require.NoError(t, errors.Join(f.writeGroup([]encoded{encoder.finish()}), f.Close()))

			mine := s.readAgain(t, out.Bytes(), 1<<20, func(*Batch) {})
			opened, err := library.NewParquetReader(bytes.NewReader(out.Bytes()))
			require.NoError(t, err)
			s.isWhatTheLibraryReads(t, opened)
			assert.Equal(t, like.Rows(), opened.NumRows())
			if want := like.meta.RowGroups[0].Columns[0].MetaData.Statistics; s.leaf.physical != parquet.Types.Int96 {
				got := mine.meta.RowGroups[0].Columns[0].MetaData.Statistics
				assert.Equal(t, fmt.Sprintf("%x %x", want.MinValue, want.MaxValue), fmt.Sprintf("%x %x", got.MinValue, got.MaxValue))
				assert.EqualValues(t, s.levels-s.values, got.GetNullCount())
			}
		})
	}
}

func TestAZeroBoundCoversBothZeros(t *testing.T) {
	l := &leaf{physical: parquet.Types.Float, width: 4, order: pqschema.SortSIGNED}
	var b bounds
	b.add(l, &chunk{values: 1, data: make([]byte, 4)})
	low, high := b.stored(l)
	assert.Equal(t, []string{"\x00\x00\x00\x80", "\x00\x00\x00\x00"}, []string{low, high})
}

func TestDecimalsOfAnyLengthAreBoundedByTheirValue(t *testing.T) {
	l := &leaf{physical: parquet.Types.ByteArray, order: pqschema.SortSIGNED}
	var c chunk
	for _, value := range []string{"\x7f", "\x80", "\x00\x80", "\xff\x7f", "\xff\xff\xff", "\x00\x00\x01"} {
		c.appendValue(l, []byte(value))
	}
	var b bounds
	b.add(l, &c)
	low, high := b.stored(l)
	assert.Equal(t, []string{"\xff\x7f", "\x00\x80"}, []string{low, high})
}

// FuzzPages holds that damage is an error of the decoder's own, and never a panic.
func FuzzPages(f *testing.F) {
	e := parquet.Encodings
	for i, encoding := range []parquet.Encoding{e.RLE, e.DeltaBinaryPacked, e.DeltaBinaryPacked, e.Plain, e.ByteStreamSplit, e.Plain, e.DeltaByteArray, e.Plain} {
		for seed := uint64(0); ; seed++ {
			if s := draw(rand.New(rand.NewPCG(seed, uint64(i))), storedTypes()[i]); s.levels > 40 && s.levels < 200 {
				f.Add(s.byLibrary(f, parquet.WithEncoding(encoding), parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(parquet.DataPageV2)))
				f.Add(s.byLibrary(f))
				break
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if footer, err := ReadFooter(bytes.NewReader(data), int64(len(data))); err == nil && footer.Rows() < 1e6 {
			err = footer.Read(bytes.NewReader(data), 1<<16, func(*Batch) error { return nil })
			require.NotErrorAs(t, err, new(*parallel.Panic))
		}
	})
}

func TestNumbersThatComeRoundAgainStaySmall(t *testing.T) {
	l := &leaf{physical: parquet.Types.Int64, width: 8}
	stored := func(period int) int64 {
		e := newEncoder(l, &style{compress.Codecs.Zstd, parquet.Encodings.RLEDict, maxPageSize, 0}, parquet.Encodings.Plain)
		for from := 0; from < 1_000_000; from += 1000 {
			numbers := make([]int64, 1000)
			for i := range numbers {
				numbers[i] = int64((from + i) % period)
			}
			e.add(&chunk{levels: len(numbers), values: len(numbers), data: column.Bytes(numbers)})
		}
		require.Equal(t, period > 1_000_000, e.strided)
		return e.finish().stored
	}
	assert.Less(t, 10*stored(5000), stored(2_000_000))
}
