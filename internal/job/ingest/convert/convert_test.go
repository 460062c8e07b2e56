package convert_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
	pq "github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// watched is a real store that counts open files and spills, and whose disk can be full.
type watched struct {
	store.Store
	open, peak, spills atomic.Int64
	room               *atomic.Int64
}

type watchedWriter struct {
	store.Writer
	s *watched
}

func (s *watched) Create(ctx context.Context, name string) (store.Writer, error) {
	for open, peak := s.open.Add(1), s.peak.Load(); open > peak && !s.peak.CompareAndSwap(peak, open); {
		peak = s.peak.Load()
	}
	w, err := s.Store.Create(ctx, name)
	return watchedWriter{w, s}, err
}

func (s *watched) Scratch(dir string) (*os.File, error) {
	s.spills.Add(1)
	return s.Store.Scratch(dir)
}

func (w watchedWriter) Write(p []byte) (int, error) {
	if w.s.room != nil && w.s.room.Add(-int64(len(p))) < 0 {
		return 0, syscall.ENOSPC
	}
	return w.Writer.Write(p)
}

func (w watchedWriter) Commit() error {
	defer w.s.open.Add(-1)
	return w.Writer.Commit()
}

func openAvro(data []byte, rules convert.Rules) (*convert.Conversion, error) {
	input, err := avro.NewReader(bytes.NewReader(data), int64(len(data)), rules.Limits)
	if err != nil {
		return nil, err
	}
	return convert.New(input, "2022/a.avro", rules)
}

type job struct {
	convert.Rules
	terms            []string
	fileSize, memory int64
	table            *watched
}

func (j *job) stage(ctx context.Context, t testing.TB, data []byte) (files []stage.DataFile, err error) {
	t.Helper()
	j.Partitions, err = partition.Parse(j.terms, "")
	require.NoError(t, err)
	j.table = cmp.Or(j.table, &watched{})
	j.table.Store = store.Open(t.TempDir())
	f, err := openAvro(data, j.Rules)
	if err != nil {
		return nil, err
	}
	return f.Stage(ctx, convert.Target{Table: j.table, ID: "id", FileSize: cmp.Or(j.fileSize, 128<<20), Memory: cmp.Or(j.memory, 128<<20)})
}

func (j *job) pathOf(f stage.DataFile) string {
	return filepath.Join(j.table.Location(), stage.Path("id", f.Staged))
}

// rows converts a file that makes one output.
func (j *job) rows(t *testing.T, data []byte) ([]kit.Row, string) {
	t.Helper()
	files, err := j.stage(t.Context(), t, data)
	require.NoError(t, err)
	require.Len(t, files, 1)
	return kit.ReadParquet(t, j.pathOf(files[0])), j.pathOf(files[0])
}

var keyed = kit.Record("R", "k:int", "seq:long", "noise:double", `tags:{"type":"array","items":"string"}`)

func keyedFile(rows int, key func(seq int) int) []byte {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]kit.Raw, rows)
	for i := range all {
		all[i] = kit.Encode(key(i), i, random.Float64(), 1, "tag", 0)
	}
	return kit.File(keyed, all...)
}

// checkKeyed checks that each partition has exactly its rows, in order.
func (j *job) checkKeyed(t *testing.T, files []stage.DataFile, rows int, key func(seq int) int) {
	t.Helper()
	want, got := map[string][]int{}, map[string][]int{}
	for i := range rows {
		folder := fmt.Sprint("k=", key(i))
		want[folder] = append(want[folder], i)
	}
	for _, f := range files {
		read := kit.ReadParquet(t, j.pathOf(f))
		require.Len(t, read, int(f.Rows))
		for _, row := range read {
			got[path.Dir(string(f.Path))] = append(got[path.Dir(string(f.Path))], row["seq"].(int))
		}
	}
	require.True(t, assert.ObjectsAreEqual(want, got), "the partitions do not hold the file's rows in order")
}

func TestManyPartitionsSpillAndMakeOneFileEach(t *testing.T) {
	const rows, partitions = 120_000, 600
	key := func(seq int) int { return seq * 7919 % partitions }
	j := job{terms: []string{"k"}, memory: 4 << 20}
	files, err := j.stage(t.Context(), t, keyedFile(rows, key))
	require.NoError(t, err)
	assert.Len(t, files, partitions)
	assert.EqualValues(t, 1, j.table.spills.Load())
	assert.Less(t, j.table.peak.Load(), int64(20))
	j.checkKeyed(t, files, rows, key)
	assert.Len(t, kit.Tree(t, j.table.Location()), partitions+1, "only the files and their manifest stay")
}

func TestLargePartitionsStreamBesideSpilledOnes(t *testing.T) {
	const rows = 300_000
	key := func(seq int) int { return seq % 12 }
	j := job{terms: []string{"k"}, memory: 1 << 20}
	files, err := j.stage(t.Context(), t, keyedFile(rows, key))
	require.NoError(t, err)
	assert.Len(t, files, 12)
	j.checkKeyed(t, files, rows, key)
}

func TestFilesRollAtTheirSize(t *testing.T) {
	const rows = 200_000
	key := func(int) int { return 0 }
	for _, size := range []int64{50 << 10, 400 << 10} {
		j := job{terms: []string{"k"}, fileSize: size}
		files, err := j.stage(t.Context(), t, keyedFile(rows, key))
		require.NoError(t, err)
		require.Greater(t, len(files), 3)
		for _, f := range files[:len(files)-1] {
			assert.InEpsilon(t, size, f.Size, 0.15)
		}
		j.checkKeyed(t, files, rows, key)
	}
}

func TestEncodingsSuitTheValues(t *testing.T) {
	_, name := new(job).rows(t, keyedFile(200_000, func(seq int) int { return seq * 7919 % 5 }))
	r, err := file.OpenParquetFile(name, false)
	require.NoError(t, err)
	defer r.Close()
	for i, want := range []parquet.Encoding{
		parquet.Encodings.RLEDict, parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.Plain, parquet.Encodings.RLEDict,
	} {
		chunk, err := r.MetaData().RowGroup(0).ColumnChunk(i)
		require.NoError(t, err)
		assert.Contains(t, chunk.Encodings(), want)
		assert.Equal(t, want == parquet.Encodings.RLEDict, chunk.HasDictionaryPage())
		assert.Equal(t, compress.Codecs.Zstd, chunk.Compression())
		stats, err := chunk.Statistics()
		require.NoError(t, err)
		assert.True(t, stats.HasMinMax())
	}
}

func TestTheFirstFaultInTheFileIsReportedAndNothingStays(t *testing.T) {
	header := kit.Header(kit.Record("R", "k:string", "n:long"), "null")
	good := kit.Block("null", kit.Encode(string(make([]byte, 80)), 1))
	before := kit.Encode(header, kit.Raw(bytes.Repeat(good, 9999)))
	table := schema.Of(schema.Struct, schema.Of(schema.Int).Named("n"))
	for kind, row := range map[fault.Kind]kit.Raw{
		fault.Corrupt: kit.Encode("\xff", 1), fault.Schema: kit.Encode("a", 1<<40), fault.Partition: kit.Encode(string(make([]byte, 90)), 1),
	} {
		j := job{terms: []string{"k"}, memory: 1 << 20, Rules: convert.Rules{Schema: &table}}
		_, err := j.stage(t.Context(), t, kit.Encode(before, kit.Block("null", row), kit.Raw(bytes.Repeat(good, 5000)), 99))
		f := fault.AsFile(err)
		require.NotNil(t, f)
		assert.Equal(t, []any{kind, int64(10_000), int64(len(before))}, []any{f.Kind, f.Block, f.Offset})
		assert.Empty(t, kit.Tree(t, j.table.Location()))
	}
}

func TestAFullDiskIsNotTheFilesFault(t *testing.T) {
	data := keyedFile(20_000, func(seq int) int { return seq % 3 })
	for _, room := range []int64{0, 10, 5000, 100_000} {
		j := job{terms: []string{"k"}, memory: 1 << 20, table: &watched{room: new(atomic.Int64)}}
		j.table.room.Store(room)
		_, err := j.stage(t.Context(), t, data)
		require.ErrorIs(t, err, syscall.ENOSPC)
		assert.Nil(t, fault.AsFile(err))
		assert.Empty(t, kit.Tree(t, j.table.Location()))
	}
}

func TestCancellingIsNeverAShortRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		_, err := new(job).stage(ctx, t, keyedFile(10, func(int) int { return 0 }))
		require.ErrorIs(t, err, context.Canceled)
	}
}

func TestSourceColumn(t *testing.T) {
	data := kit.File(kit.Record("R", "n:int"), kit.Encode(1), kit.Encode(2))
	rows, _ := (&job{Rules: convert.Rules{SourceColumn: "from"}}).rows(t, data)
	assert.Equal(t, []kit.Row{{"n": 1, "from": "2022/a.avro"}, {"n": 2, "from": "2022/a.avro"}}, rows)

	_, err := (&job{Rules: convert.Rules{SourceColumn: "N"}}).stage(t.Context(), t, data)
	assert.ErrorContains(t, err, "has the name of one of the file's own")
}

func TestRecordsWithNoFieldsKeepTheirRows(t *testing.T) {
	rows, _ := new(job).rows(t, kit.File(kit.Record("R"), nil, nil))
	assert.Equal(t, []kit.Row{{"_empty": nil}, {"_empty": nil}}, rows)

	rows, _ = new(job).rows(t, kit.File(`["null",`+kit.Record("R")+`]`, kit.Encode(0), kit.Encode(1)))
	assert.Equal(t, []kit.Row{{"value": nil}, {"value": kit.Row{"_empty": nil}}}, rows)
}

func TestAnotherToolsStoredTypesAreKept(t *testing.T) {
	const decimal = `{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`
	stored := func(name string, storage schema.Storage, size int) schema.Type {
		return schema.Type{Name: name, Kind: schema.Decimal, Precision: 5, Scale: 2, Storage: storage, Size: size}
	}
	table := schema.Of(schema.Struct,
		schema.Type{Name: "at", Kind: schema.Timestamp, Unit: schema.Micros, Storage: schema.Int96},
		schema.Type{Name: "small", Kind: schema.Int, Storage: schema.Narrow, Size: 2},
		schema.Type{Name: "id", Kind: schema.Bytes, Storage: schema.Fixed, Size: 2},
		stored("a", schema.Fixed, 3), stored("b", schema.Fixed, 16), stored("c", schema.Variable, 0), stored("d", schema.Int64, 0))
	minus := []byte{0x85}
	rows, name := (&job{Rules: convert.Rules{Schema: &table}}).rows(t, kit.File(
		kit.Record("R", "at:"+kit.Logical("long", "timestamp-millis"), "small:int", "id:bytes", "a:"+decimal, "b:"+decimal, "c:"+decimal, "d:"+decimal),
		kit.Encode(-1, -300, []byte{1, 2}, minus, minus, minus, minus)))
	assert.Equal(t, []kit.Row{{"at": -1_000_000, "small": -300, "id": []byte{1, 2}, "a": "-1.23", "b": "-1.23", "c": "-1.23", "d": "-1.23"}}, rows)

	data, err := os.ReadFile(name)
	require.NoError(t, err)
	footer, err := pq.ReadSchema(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	assert.Equal(t, table, footer)
}

// after is a job for a table whose schema is that of a file.
func after(t *testing.T, first string, terms ...string) *job {
	t.Helper()
	spec, err := partition.Parse(terms, "")
	require.NoError(t, err)
	f, err := openAvro(kit.File(first), convert.Rules{Partitions: spec})
	require.NoError(t, err)
	return &job{terms: terms, Rules: convert.Rules{Schema: &f.Schema}}
}

func TestAUnionsMembersKeepTheirBranches(t *testing.T) {
	created, updated, deleted := kit.Record("Created", "id:int"), kit.Record("Updated", "id:int"), kit.Record("Deleted", "id:int")
	three := kit.File("["+created+","+updated+","+deleted+"]", kit.Encode(1, 10), kit.Encode(2, 20))
	rows, _ := after(t, "["+created+","+deleted+"]").rows(t, three)
	assert.Equal(t, []kit.Row{
		{"value": kit.Row{"member0": nil, "member1": nil, "member2": kit.Row{"id": 10}}},
		{"value": kit.Row{"member0": nil, "member1": kit.Row{"id": 20}, "member2": nil}},
	}, rows)

	_, err := after(t, `["null",`+created+"]").stage(t.Context(), t, three)
	assert.ErrorContains(t, err, "in the file but struct<id: int> in the table")
}

func TestNamesThatDifferOnlyInCaseStayApart(t *testing.T) {
	rows, _ := after(t, kit.Record("R", "id:int", "ID:int")).rows(t, kit.File(kit.Record("R", "ID:int", "id:int"), kit.Encode(1, 2)))
	assert.Equal(t, []kit.Row{{"id": 2, "ID_2": 1}}, rows)
}

func TestAPartitionColumnKeepsItsType(t *testing.T) {
	j := after(t, kit.Record("R", "k:int", "n:int"), "k")
	files, err := j.stage(t.Context(), t, kit.File(kit.Record("R", "k:double", "n:int"), kit.Encode(1.0, 2)))
	require.NoError(t, err)
	assert.Equal(t, "k=1", path.Dir(string(files[0].Path)))
	assert.Equal(t, []kit.Row{{"n": 2}}, kit.ReadParquet(t, j.pathOf(files[0])))

	_, err = j.stage(t.Context(), t, kit.File(kit.Record("R", "k:string"), kit.Encode("abc")))
	assert.ErrorContains(t, err, `column "k" is string in the file but int in the table`)
}

func TestAColumnWithNaNHasNoStatisticsToPruneItBy(t *testing.T) {
	rows := slices.Repeat([]kit.Raw{kit.Encode(1.0)}, 100_000)
	rows[70_000] = kit.Encode(math.NaN())
	j := job{memory: 1 << 20}
	files, err := j.stage(t.Context(), t, kit.File(`"double"`, rows...))
	require.NoError(t, err)
	require.Len(t, files, 1)
	assert.Len(t, kit.ReadParquet(t, j.pathOf(files[0])), len(rows))
	r, err := file.OpenParquetFile(j.pathOf(files[0]), false)
	require.NoError(t, err)
	defer r.Close()
	require.Greater(t, r.NumRowGroups(), 2)
	for i := range r.NumRowGroups() {
		chunk, _ := r.MetaData().RowGroup(i).ColumnChunk(0)
		stats, err := chunk.Statistics()
		require.NoError(t, err)
		assert.False(t, stats.HasMinMax())
	}
}
