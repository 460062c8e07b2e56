package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
	"github.com/millrace-io/millrace/internal/format/parquet/read"
	"github.com/millrace-io/millrace/internal/format/parquet/toolmeta"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// A struct of Thrift's compact protocol is its fields by their number. A list claims a count, whatever it holds.
type (
	compact map[int]any
	list    struct {
		count int
		items []any
	}
)

func listOf(items ...any) list { return list{len(items), items} }

func appendCompact(out []byte, value any) (_ []byte, kind byte) {
	switch v := value.(type) {
	case int:
		return binary.AppendVarint(out, int64(v)), 5
	case int64:
		return binary.AppendVarint(out, v), 6
	case string:
		return append(binary.AppendUvarint(out, uint64(len(v))), v...), 8
	case list:
		at := len(out)
		out = binary.AppendUvarint(append(out, 0), uint64(v.count))
		for _, item := range v.items {
			out, kind = appendCompact(out, item)
		}
		out[at] = 0xf0 | kind
		return out, 9
	}
	for id := range 16 {
		if field, ok := value.(compact)[id]; ok {
			at := len(out)
			out, kind = appendCompact(append(out, 0, byte(2*id)), field)
			out[at] = kind
		}
	}
	return append(out, 0), 12
}

func withFooter(body []byte, fields compact) []byte {
	raw, _ := appendCompact(nil, fields)
	return slices.Concat([]byte(footer.Magic), body, raw, binary.LittleEndian.AppendUint32(nil, uint32(len(raw))), []byte(footer.Magic))
}

// crafted is a file whose columns are all alike, with one data page each.
type crafted struct {
	physical   parquet.Type
	encoding   parquet.Encoding
	codec      compress.Compression
	values     int
	body       []byte
	size       int // that the page claims, if not the body's
	columns    int
	repeated   bool // all values are in one row
	dictionary []byte
	entries    int
}

func (c crafted) bytes() []byte {
	var pages []byte
	if c.dictionary != nil {
		pages, _ = appendCompact(nil, compact{1: 2, 2: len(c.dictionary), 3: len(c.dictionary), 7: compact{1: c.entries, 2: 0}})
		pages = append(pages, c.dictionary...)
	}
	if c.codec == compress.Codecs.Uncompressed && c.size == 0 {
		c.size = len(c.body)
	}
	pages, _ = appendCompact(pages, compact{1: 0, 2: c.size, 3: len(c.body), 5: compact{1: c.values, 2: int(c.encoding), 3: 3, 4: 3}})
	pages = append(pages, c.body...)
	rows := int64(c.values)
	repetition := 0
	if c.repeated {
		rows = 1
		repetition = 2
	}
	fields := []any{compact{4: "root", 5: max(c.columns, 1)}}
	chunks := []any{}
	for i := range max(c.columns, 1) {
		name := fmt.Sprint("c", i)
		size := int64(len(pages))
		fields = append(fields, compact{1: int(c.physical), 3: repetition, 4: name})
		chunks = append(chunks, compact{2: int64(4), 3: compact{
			1: int(c.physical), 2: listOf(int(c.encoding)), 3: listOf(name), 4: int(c.codec), 5: int64(c.values), 6: size, 7: size, 9: int64(4),
		}})
	}
	return withFooter(pages, compact{1: 1, 2: listOf(fields...), 3: rows, 4: listOf(compact{1: listOf(chunks...), 2: int64(0), 3: rows})})
}

func uvarints(numbers ...int) (out []byte) {
	for _, n := range numbers {
		out = binary.AppendUvarint(out, uint64(n))
	}
	return out
}

// steps is a run of deltas that are all the same.
func steps(block, count, first, step int) []byte {
	return append(uvarints(block, 1, count, 2*first), bytes.Repeat(uvarints(2*step, 0), (count+block-2)/block)...)
}

// levels is runs of one level each, given as counts and levels.
func levels(runs ...int) []byte {
	var out []byte
	for run := range slices.Chunk(runs, 2) {
		out = append(out, uvarints(2*run[0], run[1])...)
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(out))), out...)
}

func readAll(data []byte, take func(*chunk.Batch) error) error {
	f, err := footer.Read(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		err = f.Tools.CheckCopy()
	}
	if err != nil {
		return err
	}
	return read.Batches(f, bytes.NewReader(data), 1<<20, take)
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

var types, encodings = parquet.Types, parquet.Encodings

func TestDeltasWithinTheLimitsAreRead(t *testing.T) {
	for _, c := range []crafted{
		{physical: types.Int64, encoding: encodings.DeltaBinaryPacked, values: 3, body: steps(1<<20, 3, 1, 1)},
		{physical: types.ByteArray, encoding: encodings.DeltaLengthByteArray, values: 3, body: append(steps(128, 3, 1, 0), "abc"...)},
		{physical: types.ByteArray, encoding: encodings.DeltaByteArray, values: 3, body: slices.Concat(steps(128, 3, 0, 1), steps(128, 3, 1, 0), []byte("abc"))},
	} {
		var got string
		require.NoError(t, readAll(c.bytes(), func(b *chunk.Batch) error {
			b.Flatten()
			got = strings.ReplaceAll(string(b.Columns[0].Data), "\x00", "")
			return nil
		}))
		assert.Equal(t, map[parquet.Encoding]string{
			encodings.DeltaBinaryPacked: "\x01\x02\x03", encodings.DeltaLengthByteArray: "abc", encodings.DeltaByteArray: "aababc",
		}[c.encoding], got)
	}
}

type claim struct {
	data []byte
	want string
}

// falseClaims are files of a few bytes, each of which claims gigabytes.
func falseClaims() map[string]claim {
	const huge, many = 1 << 31, 1<<31 - 1
	page := func(physical parquet.Type, encoding parquet.Encoding, values int, body ...[]byte) []byte {
		return crafted{physical: physical, encoding: encoding, values: values, body: slices.Concat(body...)}.bytes()
	}
	packed := func(codec compress.Compression, size int, body []byte) []byte {
		return crafted{physical: types.Int32, codec: codec, values: 1, size: size, body: body}.bytes()
	}
	footer := func(fields ...any) []byte {
		return withFooter(nil, compact{1: 1, 2: listOf(fields...), 3: int64(0), 4: listOf(compact{1: listOf(compact{2: int64(4)}), 2: int64(0), 3: int64(0)})})
	}
	leaf := compact{1: 1, 3: 0, 4: "a"}
	zeros := make([]byte, 1<<20)
	return map[string]claim{
		"miniblock":        {page(types.Int64, encodings.DeltaBinaryPacked, 2, steps(huge, 2, 0, 0)), "page 1 is damaged"},
		"miniblocks":       {page(types.Int32, encodings.DeltaBinaryPacked, 2, uvarints(huge, huge/32, 2, 0, 0)), "page 1 is damaged"},
		"length miniblock": {page(types.ByteArray, encodings.DeltaLengthByteArray, 2, steps(huge, 2, 0, 0)), "page 1 is damaged"},
		"prefix miniblock": {page(types.ByteArray, encodings.DeltaByteArray, 2, steps(huge, 2, 0, 0), steps(128, 2, 0, 0)), "page 1 is damaged"},
		"suffix miniblock": {page(types.ByteArray, encodings.DeltaByteArray, 2, steps(128, 2, 0, 0), steps(huge, 2, 0, 0)), "page 1 is damaged"},
		"after levels": {
			crafted{physical: types.Int64, encoding: encodings.DeltaBinaryPacked, values: 2, repeated: true,
				body: slices.Concat(levels(1, 0, 1, 1), levels(2, 1), steps(huge, 2, 0, 0))}.bytes(), "page 1 is damaged",
		},
		"lengths":    {page(types.ByteArray, encodings.DeltaLengthByteArray, many, uvarints(128, 4, many, 0)), "page 1 is damaged"},
		"prefixes":   {page(types.ByteArray, encodings.DeltaByteArray, many, uvarints(128, 4, many, 0)), "page 1 is damaged"},
		"dictionary": {crafted{physical: types.Int64, values: 1, dictionary: []byte{0}, entries: many}.bytes(), "header of page 1"},
		"page size":  {packed(compress.Codecs.Snappy, many, []byte{0}), "over 256 MB"},
		"snappy":     {packed(compress.Codecs.Snappy, 4, uvarints(many)), "size that its header says"},
		"zstd":       {packed(compress.Codecs.Zstd, 4, kit.Bomb("zstandard", nil, zeros, 2000)), "page 1 is damaged"},
		"gzip":       {packed(compress.Codecs.Gzip, 0, kit.Bomb("gzip", nil, zeros, 1000)), "size that its header says"},
		"children":   {footer(compact{4: "root", 5: many}, leaf), "a group claims 2147483647 fields"},
		"nesting":    {footer(append(slices.Repeat([]any{compact{3: 0, 4: "g", 5: 1}}, 50_000), leaf)...), "nested more than"},
		"paths": {
			footer(append([]any{compact{4: "root", 5: 1}, compact{3: 0, 4: string(zeros), 5: 5000}}, slices.Repeat([]any{leaf}, 5000)...)...), "paths of its columns",
		},
		"list": {withFooter(nil, compact{2: listOf(leaf), 4: list{5_000_000, []any{strings.Repeat("x", 5_000_000)}}}), "claim more than 4000000 items"},
	}
}

func TestFalseClaimsCostLittle(t *testing.T) {
	for name, c := range falseClaims() {
		var err error
		cost := allocated(func() { err = readAll(c.data, func(*chunk.Batch) error { return nil }) })
		assert.ErrorContains(t, err, c.want, name)
		assert.Less(t, cost, uint64(32<<20), name)
	}
}

// Each of these is valid, and would hold gigabytes at once.
func TestFilesThatExpandTooFarAreRefused(t *testing.T) {
	const megabyte, count = 1 << 20, 200_000
	entries := slices.Concat(binary.LittleEndian.AppendUint32(nil, megabyte), make([]byte, megabyte+4*count))
	for name, c := range map[string]crafted{
		"pages": {physical: types.Int64, codec: compress.Codecs.Zstd, values: 1, columns: 500, size: 8 * megabyte, body: kit.Bomb("zstandard", nil, make([]byte, megabyte), 8)},
		"row": {physical: types.ByteArray, encoding: encodings.RLEDict, values: 5000, repeated: true, dictionary: entries, entries: count,
			body: slices.Concat(levels(1, 0, 4999, 1), levels(5000, 1), uvarints(1, 2*5000, 0))},
		"prefixes": {physical: types.ByteArray, encoding: encodings.DeltaByteArray, values: count, repeated: true,
			body: slices.Concat(levels(1, 0, count-1, 1), levels(count, 1), steps(128, count, 0, 1), steps(128, count, 1, 0), make([]byte, count))},
	} {
		err := readAll(c.bytes(), func(*chunk.Batch) error { return nil })
		assert.ErrorContains(t, err, "would take more than 256 MB", name)
	}
}

func arrowSchema(t testing.TB) []byte {
	fields := []arrow.Field{
		{Name: "t", Type: &arrow.TimestampType{TimeZone: "UTC"}, Metadata: arrow.MetadataFrom(map[string]string{"k": "v"})},
		{Name: "l", Type: arrow.LargeListOf(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String})},
	}
	var out bytes.Buffer
	require.NoError(t, ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close())
	return out.Bytes()
}

// hintsIn counts the fields of [arrowSchema] that are found in some bytes.
func hintsIn(data []byte) (count int) {
	row := schema.Of(schema.Struct, schema.Of(schema.Long).Named("t"), schema.Of(schema.Long).Named("l"))
	toolmeta.ReadHints(row, []toolmeta.KeyValue{{Key: "ARROW:schema", Value: new(base64.StdEncoding.EncodeToString(data))}})
	for _, field := range row.Fields {
		if field.Hint != nil {
			count++
		}
	}
	return count
}

func TestNoCountInAnArrowSchemaIsTakenOnTrust(t *testing.T) {
	whole := arrowSchema(t)
	require.Equal(t, 2, hintsIn(whole))
	for at := 0; at < len(whole); at += 4 {
		damaged := slices.Clone(whole)
		binary.LittleEndian.PutUint32(damaged[at:], 1<<24)
		assert.Less(t, allocated(func() { hintsIn(damaged) }), uint64(1<<20), at)
	}
}

func TestALongValueThatMostRowsHaveStillComesInSmallBatches(t *testing.T) {
	const long, rows, short = 8 << 10, 60_000, 1000
	data := crafted{
		physical: types.ByteArray, encoding: encodings.RLEDict, values: rows, body: uvarints(1, 2*rows, 0), entries: 1 + short,
		dictionary: append(binary.LittleEndian.AppendUint32(nil, long), make([]byte, long+4*short)...),
	}.bytes()
	total := 0
	require.NoError(t, readAll(data, func(b *chunk.Batch) error {
		b.Flatten()
		assert.Less(t, b.Size(), int64(2<<20))
		total += b.Rows
		return nil
	}))
	assert.Equal(t, rows, total)
}
