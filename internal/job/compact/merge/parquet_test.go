package merge_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/codec"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/read"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// ingested converts Avro rows as an ingest does.
func ingested(t *testing.T, schema string, rows ...kit.Raw) []byte {
	data, table := kit.File(schema, rows...), store.Open(t.TempDir())
	input, err := avro.NewReader(bytes.NewReader(data), int64(len(data)), limits.Limits{})
	require.NoError(t, err)
	f, err := convert.New(input, "a.avro", convert.Rules{})
	require.NoError(t, err)
	files, err := f.Stage(t.Context(), convert.Target{Table: table, ID: "id", FileSize: 1 << 30, Memory: 64 << 20})
	require.NoError(t, err)
	data, err = store.ReadFile(t.Context(), table, stage.Path("id", files[0].Staged))
	require.NoError(t, err)
	return data
}

func (b *bench) inputRows() (rows []kit.Row) {
	for _, in := range b.Inputs {
		rows = append(rows, kit.ReadParquet(b.t, b.path(string(in.Path)))...)
	}
	return rows
}

func footerOf(t *testing.T, path string) *metadata.FileMetaData {
	r, err := file.OpenParquetFile(path, false)
	require.NoError(t, err)
	require.NoError(t, r.Close())
	return r.MetaData()
}

func TestRandomSchemasKeepTheirRows(t *testing.T) {
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			shape, files := kit.RandomRecord(seed), [][]byte{}
			for _, n := range []int{1, 700, 33} {
				rows := make([]kit.Raw, n)
				for i := range rows {
					rows[i] = shape.Draw()
				}
				files = append(files, ingested(t, shape.Schema, rows...))
			}
			var job protocol.CompactJob
			if seed%2 == 1 { // every row is taken apart and put together, and stays where it was
				job.SortBy = []protocol.SortTerm{{Column: "absent"}}
			}
			b := newBench(t, job, "", files...)
			b.Memory = []int64{1 << 20, 64 << 20}[seed/2%2]
			_, path := b.merged()
			require.Equal(t, b.inputRows(), kit.ReadParquet(t, path))
		})
	}
}

func TestAnyEncodingAndPageLayoutIsRead(t *testing.T) {
	var files [][]byte
	plain := parquet.WithDictionaryDefault(false)
	for i, properties := range [][]parquet.WriterProperty{
		{parquet.WithDataPageSize(1), parquet.WithBatchSize(3)},
		{parquet.WithDataPageVersion(parquet.DataPageV2), parquet.WithDataPageSize(100), parquet.WithBatchSize(10)},
		{parquet.WithDictionaryPageSizeLimit(500), parquet.WithDataPageSize(100), parquet.WithBatchSize(10)},
		{parquet.WithMaxRowGroupLength(77)},
		{plain, parquet.WithEncodingFor("seq", parquet.Encodings.DeltaBinaryPacked), parquet.WithEncodingFor("name", parquet.Encodings.DeltaByteArray)},
		{plain, parquet.WithEncodingFor("seq", parquet.Encodings.ByteStreamSplit), parquet.WithEncodingFor("name", parquet.Encodings.DeltaLengthByteArray)},
	} {
		files = append(files, kit.Parquet{First: i * 3000, Rows: 3000, Properties: properties}.Bytes(t), kit.Parquet{}.Bytes(t))
	}
	for name, want := range codec.ByName {
		b := newBench(t, protocol.CompactJob{Compression: name}, "", files...)
		_, path := b.merged()
		require.Equal(t, b.inputRows(), kit.ReadParquet(t, path), name)
		chunk, err := footerOf(t, path).RowGroup(0).ColumnChunk(0)
		require.NoError(t, err)
		assert.Equal(t, want, chunk.Compression())
	}
}

func encodings(t *testing.T, path string) (all []parquet.Encoding) {
	for i := range 3 {
		chunk, err := footerOf(t, path).RowGroup(0).ColumnChunk(i)
		require.NoError(t, err)
		all = append(all, chunk.Encodings()...)
	}
	return all
}

func TestNoEncodingIsNewToTheInputsReaders(t *testing.T) {
	var job protocol.CompactJob
	merged := func(properties ...parquet.WriterProperty) []parquet.Encoding {
		_, path := newBench(t, job, "", kit.Parquet{Rows: 9000, Properties: properties}.Bytes(t),
			kit.Parquet{First: 9000, Rows: 9000, Properties: properties}.Bytes(t)).merged()
		return encodings(t, path)
	}
	e := parquet.Encodings
	assert.Subset(t, []parquet.Encoding{e.Plain, e.RLE, e.PlainDict}, merged(parquet.WithVersion(parquet.V1_0)))
	assert.Subset(t, []parquet.Encoding{e.Plain, e.RLE, e.RLEDict}, merged())
	assert.Contains(t, merged(parquet.WithDictionaryFor("seq", false), parquet.WithEncodingFor("seq", e.DeltaBinaryPacked)), e.DeltaBinaryPacked)

	job.Table.Classic = true
	assert.Subset(t, []parquet.Encoding{e.Plain, e.RLE, e.PlainDict}, merged(parquet.WithDictionaryFor("seq", false), parquet.WithEncodingFor("seq", e.DeltaBinaryPacked)))
}

func TestRowGroupsAreAsLargeAsMemoryAllows(t *testing.T) {
	var files [][]byte
	for i := range 40 {
		files = append(files, kit.Parquet{First: i * 5000, Rows: 5000}.Bytes(t))
	}
	b := newBench(t, protocol.CompactJob{Compression: "none"}, "", files...)
	_, path := b.merged()
	assert.Equal(t, 1, footerOf(t, path).NumRowGroups())

	b.Memory = 3 << 20
	_, path = b.merged()
	meta := footerOf(t, path)
	require.Greater(t, meta.NumRowGroups(), 2)
	first := int64(0)
	for i := range meta.NumRowGroups() {
		chunk, err := meta.RowGroup(i).ColumnChunk(0)
		require.NoError(t, err)
		stats, err := chunk.Statistics()
		require.NoError(t, err)
		bounds := stats.(*metadata.Int64Statistics)
		assert.Equal(t, []int64{first, first + chunk.NumValues() - 1}, []int64{bounds.Min(), bounds.Max()})
		assert.Less(t, meta.RowGroup(i).TotalByteSize(), b.Memory/2)
		first += chunk.NumValues()
	}
	assert.EqualValues(t, 200_000, first)
}

func TestSortingSpillsAndKeepsEqualRowsInOrder(t *testing.T) {
	job := protocol.CompactJob{SortBy: []protocol.SortTerm{{Column: "name", Descending: true}}}
	b := newBench(t, job, "", kit.Parquet{Rows: 20_000}.Bytes(t), kit.Parquet{First: 20_000, Rows: 20_000}.Bytes(t))
	b.Memory = 1 << 20
	want := b.inputRows()
	slices.SortStableFunc(want, func(a, b kit.Row) int {
		x, _ := a["name"].(string)
		y, _ := b["name"].(string)
		return bytes.Compare([]byte(y), []byte(x))
	})
	_, path := b.merged()
	assert.True(t, assert.ObjectsAreEqual(want, kit.ReadParquet(t, path)))
}

func TestEveryBitOfAFloatIsKept(t *testing.T) {
	odd := []float64{0, math.Copysign(0, -1), 1}
	for _, values := range [][]float64{odd, append(odd, math.Float64frombits(0x7ff8000000000000), math.Float64frombits(0xfff8000000000123))} {
		values = slices.Repeat(values, 100)
		rows := make([]kit.Raw, len(values))
		for i := range values {
			rows[i] = kit.Raw(column.Bytes(values[i : i+1]))
		}
		data := ingested(t, kit.Record("R", "x:double"), rows...)
		r, err := file.NewParquetReader(bytes.NewReader(newBench(t, protocol.CompactJob{}, "", data, data).bytes()))
		require.NoError(t, err)
		in, err := r.RowGroup(0).Column(0)
		require.NoError(t, err)
		got := make([]float64, 2*len(values))
		_, _, err = in.(*file.Float64ColumnChunkReader).ReadBatch(int64(len(got)), got, make([]int16, len(got)), nil)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(column.Bytes(slices.Repeat(values, 2)), column.Bytes(got)), "%x", column.View[uint64](column.Bytes(got[:5])))
	}
}

func TestTheEmptyStringIsWithinTheBounds(t *testing.T) {
	schema := kit.Record("R", "a:long", "b:long", "c:long", "s:string") // a width of its own, so that its batch is a new one
	empty := ingested(t, schema, kit.Encode(1, 1, 1, ""), kit.Encode(1, 1, 1, ""))
	b := newBench(t, protocol.CompactJob{}, "", empty, ingested(t, schema, kit.Encode(1, 1, 1, "a")))
	_, path := b.merged()
	for _, path := range []string{b.path("in0"), path} {
		chunk, err := footerOf(t, path).RowGroup(0).ColumnChunk(3)
		require.NoError(t, err)
		stats, err := chunk.Statistics()
		require.NoError(t, err)
		assert.Empty(t, stats.(*metadata.ByteArrayStatistics).Min())
	}
}

func TestLargeValuesAfterSmallOnesStillComeInSmallBatches(t *testing.T) {
	rows := slices.Repeat([]kit.Raw{kit.Encode("x")}, 100)
	data := ingested(t, kit.Record("R", "s:string"), append(rows, slices.Repeat([]kit.Raw{kit.Encode(strings.Repeat("y", 100_000))}, 200)...)...)
	f, err := footer.Read(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	seen := 0
	require.NoError(t, read.Batches(f, bytes.NewReader(data), 1<<20, func(b *chunk.Batch) error {
		seen += b.Rows
		assert.Less(t, b.Size(), int64(4<<20))
		return nil
	}))
	assert.Equal(t, 300, seen)
}

func TestAFooterThatCountsTooFewIsDamage(t *testing.T) {
	whole := kit.Parquet{Rows: 10}.Bytes(t)
	length := int(binary.LittleEndian.Uint32(whole[len(whole)-8:]))
	for _, damage := range []func(*metadata.FileMetaData){
		func(m *metadata.FileMetaData) { m.RowGroups[0].NumRows = 0 },
		func(m *metadata.FileMetaData) { m.RowGroups[0].NumRows-- },
		func(m *metadata.FileMetaData) { m.RowGroups[0].Columns[2].MetaData.NumValues-- },
	} {
		meta, err := metadata.NewFileMetaData(whole[len(whole)-8-length:], nil)
		require.NoError(t, err)
		damage(meta)
		spelt, err := meta.Serialize(t.Context())
		require.NoError(t, err)
		damaged := slices.Concat(whole[:len(whole)-8-length], binary.LittleEndian.AppendUint32(spelt, uint32(len(spelt))), []byte("PAR1"))
		result, _ := newBench(t, protocol.CompactJob{}, "", whole, damaged, whole).merged()
		assert.Equal(t, 1, result.Left.Count)
	}
}

func TestMarkersKeepFilesApartAndOtherKeysStayIfAllAgree(t *testing.T) {
	with := func(keys map[string]string) []byte { return kit.Parquet{Rows: 1, Keys: keys}.Bytes(t) }
	const legacy = "org.apache.spark.legacyDateTime"
	b := newBench(t, protocol.CompactJob{}, "", with(map[string]string{legacy: "", "job": "x", "batch": "1"}),
		with(map[string]string{legacy: "", "job": "x", "batch": "2"}), with(nil))
	assert.Equal(t, b.traits(0).Kind, b.traits(1).Kind)
	assert.NotEqual(t, b.traits(0).Kind, b.traits(2).Kind)
	_, err := b.try()
	require.ErrorContains(t, err, "not of the kind")

	b.Inputs = b.Inputs[:2]
	_, path := b.merged()
	assert.ElementsMatch(t, []string{legacy, "job"}, footerOf(t, path).KeyValueMetadata().Keys())
}

func TestWhatIsNoWholeParquetFileIsNamed(t *testing.T) {
	whole := kit.Parquet{Rows: 100}.Bytes(t)
	deltas := kit.Parquet{Rows: 100, Properties: []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Uncompressed), parquet.WithDictionaryDefault(false),
		parquet.WithEncodingFor("seq", parquet.Encodings.DeltaBinaryPacked),
	}}.Bytes(t)
	copy(deltas[bytes.Index(deltas, []byte{0x80, 1, 4, 100}):], []byte{0x80, 0x80, 0x80, 0x80, 8, 1, 100, 0})
	for want, data := range map[string][]byte{
		"page 1 is damaged":  deltas,
		"it is empty":        {},
		"--format text":      []byte("1\x01a\n"),
		"it has no footer":   whole[:len(whole)-1],
		"it is encrypted":    append(slices.Clone(whole[:len(whole)-1]), 'E'),
		"footer is damaged":  []byte("PAR1\xff\xff\xff\x7fPAR1"),
		`column "seq": the `: slices.Concat(whole[:4], bytes.Repeat([]byte{0xff}, 20), whole[24:]),
	} {
		result, _ := newBench(t, protocol.CompactJob{}, "", whole, data, whole).merged()
		assert.Equal(t, 2, result.Inputs.Files)
		require.Len(t, result.Left.Named, 1)
		assert.EqualValues(t, "in1", result.Left.Named[0].Path)
		assert.Contains(t, result.Left.Named[0].Cause, want)
	}
}

// A file with no checksums can be damaged and still be read. It must never fail the merge, or crash it.
func TestDamageAnywhereEndsInAReasonOrAMerge(t *testing.T) {
	properties := []parquet.WriterProperty{parquet.WithCompression(compress.Codecs.Uncompressed)}
	whole, random := kit.Parquet{Rows: 40, Properties: properties}.Bytes(t), rand.New(rand.NewPCG(3, 4))
	for range 300 {
		damaged := slices.Clone(whole)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
		b := newBench(t, protocol.CompactJob{}, "", damaged, damaged)
		result, err := b.try()
		require.NoError(t, err)
		if result.ID == "" {
			require.Equal(t, 2, result.Left.Count)
		} else {
			require.Equal(t, 2, result.Inputs.Files)
		}
		after, err := os.ReadFile(b.path("in0"))
		require.NoError(t, err)
		require.Equal(t, damaged, after)
	}
}
