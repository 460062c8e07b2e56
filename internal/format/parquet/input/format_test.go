package input_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/formattest"
	"github.com/millrace-io/millrace/internal/format/parquet/input"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var noDictionary = parquet.WithDictionaryDefault(false)

func TestConformance(t *testing.T) {
	fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "name", Type: arrow.BinaryTypes.String, Nullable: true}}
	for name, properties := range map[string][]parquet.WriterProperty{
		"one row group":    {noDictionary},
		"small row groups": {parquet.WithMaxRowGroupLength(1000), parquet.WithCompression(compress.Codecs.Gzip)},
	} {
		write := func(rows []formattest.Row) []byte {
			objects := []map[string]any{}
			for _, row := range rows {
				objects = append(objects, map[string]any{"id": fmt.Sprint(row.ID), "name": row.Name})
			}
			text, err := json.Marshal(objects)
			require.NoError(t, err)
			data, _ := fromJSON(t, fields, string(text), properties...)
			return data
		}
		t.Run(name, func(t *testing.T) {
			formattest.Run(t, formattest.Subject{Format: input.Format{}, Ending: ".parquet", Write: write})
		})
	}
}

func TestEndingsAndOptions(t *testing.T) {
	assert.True(t, input.Format{}.Match("a.parq"))
	assert.True(t, input.Format{}.Match("a.snappy.PQ"))
	assert.NoError(t, input.Format{}.Check(format.Options{Types: "a INT"}))
	assert.True(t, fault.IsSettings(input.Format{}.Check(format.Options{Schema: "a INT"})))
}

func numbers(names ...string) (c crafted) {
	for i, name := range names {
		c.fields = append(c.fields, number(name, required))
		c.columns = append(c.columns, stored{values: []int32{int32(i)}})
	}
	return c
}

func TestOnlyWantedColumnsAreRead(t *testing.T) {
	c := numbers("a", "b", "id", "ID", "z")
	c.fields = slices.Replace(c.fields, 0, 2, pqschema.Node(group("s", required, plain, c.fields[0], c.fields[1])))
	got := mustRead(t, c.bytes(t), format.Config{Wanted: func(name string) bool { return name == "z" || name == "ID_2" }})
	assert.Equal(t, []any{kit.Row{"id": 2, "ID": 3, "z": 4}}, got.rows)
	assert.Contains(t, got.tally.Notices[0], `columns "id", "ID": of names that differ only in letter case`)

	got = mustRead(t, numbers("a").bytes(t), format.Config{Wanted: func(string) bool { return false }})
	assert.Equal(t, []any{kit.Row{}}, got.rows)
}

func TestAFileWithNoColumnsHasNoRows(t *testing.T) {
	assert.Equal(t, result{schema: "struct<>"}, mustRead(t, crafted{}.bytes(t), format.Config{}))
}

func TestWhatCannotBeReadIsRefusedWithTheReason(t *testing.T) {
	requireRefusal(t, numbers("a", "a").bytes(t), format.Config{}, fault.Unsupported, `two columns are named "a"`)
	requireRefusal(t, numbers("\xff").bytes(t), format.Config{}, fault.Corrupt, "is not UTF-8")
	for _, options := range [][]parquet.EncryptOption{nil, {parquet.WithPlaintextFooter()}} {
		encrypted := parquet.WithEncryptionProperties(parquet.NewFileEncryptionProperties("0123456789abcdef", options...))
		requireRefusal(t, numbers("a").bytes(t, encrypted), format.Config{}, fault.Unsupported, "it is encrypted")
	}
}

func TestLimits(t *testing.T) {
	list := crafted{fields: []pqschema.Node{group("s", required, plain, number("c", repeated))}, columns: []stored{{
		values: make([]int32, 1001), def: slices.Repeat([]int16{1}, 1001), rep: append([]int16{0, 0}, slices.Repeat([]int16{1}, 999)...),
	}}}.bytes(t)
	for cause, l := range map[string]limits.Limits{
		`row 2: column "s.c": a list or a map has 1000 items`: {Items: 999},
		"--max-row-size":          {RowSize: 11_999},
		"--max-block-size":        {BlockSize: 10},
		"--max-decompressed-size": {DecompressedSize: 10},
		"--max-schema-size":       {SchemaSize: 10},
		"--max-schema-depth":      {SchemaDepth: 2},
	} {
		requireRefusal(t, list, format.Config{Limits: l}, fault.Limit, cause)
	}
	assert.Len(t, mustRead(t, list, format.Config{Limits: limits.Limits{Items: 1000, RowSize: 12_000, SchemaDepth: 3}}).rows, 2)

	constant := single(number("c", required), make([]int32, 10_000)).bytes(t)
	requireRefusal(t, constant, format.Config{Limits: limits.Limits{Items: 9999}}, fault.Limit, "has 10000 rows")
}

type countingReader struct {
	*bytes.Reader
	reads, bytes atomic.Int64
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.reads.Add(1)
	r.bytes.Add(int64(len(p)))
	return r.Reader.ReadAt(p, offset)
}

func TestALargeRowGroupComesInSmallChunksFromFewReads(t *testing.T) {
	const count = 1 << 20
	ids := make([]int64, count)
	for i := range ids {
		ids[i] = int64(i)
	}
	var c crafted
	for _, name := range []string{"a", "b", "c"} {
		c.fields = append(c.fields, leaf(name, required, types.Int64, nil))
		c.columns = append(c.columns, stored{values: ids})
	}
	data := c.bytes(t, noDictionary, parquet.WithDataPageSize(20<<10))
	in := &countingReader{Reader: bytes.NewReader(data)}
	f, err := input.Format{}.Open(in, int64(len(data)), format.Config{Wanted: func(name string) bool { return name != "b" }})
	require.NoError(t, err)
	var got []int64
	require.NoError(t, eachChunk(f, func(c rows.Chunk) error {
		assert.Less(t, c.Size(), int64(2<<20))
		return c.Decode(1<<20, func(b rows.Batch) error {
			got = append(got, column.Values[int64](b.Rows.Children()[1])...)
			return nil
		})
	}))
	assert.True(t, slices.Equal(ids, got))
	assert.Less(t, in.reads.Load(), int64(10))
	assert.Less(t, in.bytes.Load(), int64(len(data))*7/10)
}

func TestLargeValuesAfterSmallOnesStillComeInSmallChunks(t *testing.T) {
	texts := append(slices.Repeat([]string{"a"}, 50_000), slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 4000)...)
	c := crafted{
		fields:  []pqschema.Node{number("n", required), leaf("c", required, types.ByteArray, nil)},
		columns: []stored{{values: make([]int32, len(texts))}, {values: texts}},
	}
	data := c.bytes(t, parquet.WithStats(false))
	f, err := input.Format{}.Open(bytes.NewReader(data), int64(len(data)), format.Config{})
	require.NoError(t, err)
	count := 0
	require.NoError(t, eachChunk(f, func(c rows.Chunk) error {
		assert.Less(t, c.Size(), int64(48<<20))
		return c.Decode(1<<20, func(b rows.Batch) error {
			count += b.Rows.Len()
			return nil
		})
	}))
	assert.Equal(t, len(texts), count)
}
