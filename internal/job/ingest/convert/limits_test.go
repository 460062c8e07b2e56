package convert_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/store"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// limited is a file of JSON if it has DDL, and else of Avro.
type limited struct {
	data  []byte
	ddl   string
	terms []string
}

func (f limited) stage(t testing.TB, l limits.Limits) (count int64, err error) {
	var input rows.Input
	if in := bytes.NewReader(f.data); f.ddl == "" {
		input, err = avro.NewReader(in, in.Size(), l)
	} else {
		options := format.Options{Schema: f.ddl, Mode: format.Permissive}
		input, err = json.Format{}.Open(in, in.Size(), format.Config{Options: options, Limits: l})
	}
	if err != nil {
		return 0, err
	}
	spec, err := partition.Parse(f.terms, "")
	require.NoError(t, err)
	file, err := convert.New(input, "a", convert.Rules{Partitions: spec, Limits: l})
	require.NoError(t, err)
	staged, err := file.Stage(t.Context(), convert.Target{Table: store.Open(t.TempDir()), ID: "id", FileSize: 128 << 20, Memory: 128 << 20})
	for _, s := range staged {
		count += s.Rows
	}
	return count, err
}

func requireRefusal(t *testing.T, err error, parts ...string) {
	t.Helper()
	require.NotNil(t, fault.AsFile(err), "got %v", err)
	assert.Equal(t, fault.Limit, fault.AsFile(err).Kind, err)
	for _, part := range parts {
		assert.ErrorContains(t, err, part)
	}
}

func TestEachLimitAdmitsUpToItsValueAndNoMore(t *testing.T) {
	type limit struct {
		flag limits.Flag
		of   func(n int64) limits.Limits
	}
	var (
		block      = limit{limits.BlockSize, func(n int64) limits.Limits { return limits.Limits{BlockSize: n} }}
		unpacked   = limit{limits.DecompressedSize, func(n int64) limits.Limits { return limits.Limits{DecompressedSize: n} }}
		window     = limit{limits.WindowSize, func(n int64) limits.Limits { return limits.Limits{WindowSize: n} }}
		line       = limit{limits.RecordSize, func(n int64) limits.Limits { return limits.Limits{RecordSize: n} }}
		row        = limit{limits.RowSize, func(n int64) limits.Limits { return limits.Limits{RowSize: n} }}
		value      = limit{limits.ValueSize, func(n int64) limits.Limits { return limits.Limits{ValueSize: n} }}
		items      = limit{limits.Items, func(n int64) limits.Limits { return limits.Limits{Items: n} }}
		size       = limit{limits.SchemaSize, func(n int64) limits.Limits { return limits.Limits{SchemaSize: n} }}
		depth      = limit{limits.SchemaDepth, func(n int64) limits.Limits { return limits.Limits{SchemaDepth: n} }}
		partitions = limit{limits.Partitions, func(n int64) limits.Limits { return limits.Limits{Partitions: n} }}
	)
	one := func(schema string, row ...any) limited { return limited{data: kit.File(schema, kit.Encode(row...))} }
	stored := func(codec string, data []byte) limited { return limited{data: kit.OneBlock(`"int"`, codec, 1, data)} }
	json := func(ddl, text string) limited { return limited{data: []byte("{}\n" + text + "\n"), ddl: ddl} }
	x := func(n int) string { return strings.Repeat("x", n) }
	keys := func(count, padding int) limited {
		file := kit.Header(kit.Record("R", "k:int", "s:string"), "null")
		for i := range count {
			file = append(file, kit.Block("null", kit.Encode(i, x(padding)))...)
		}
		return limited{data: file, terms: []string{"k"}}
	}
	type example struct {
		limit
		file        limited
		needs, rows int64
		found       string
	}
	long := kit.Encode(x(3_000_000))
	all := map[string]example{
		"block":              {block, limited{data: kit.OneBlock(`"string"`, "null", 1, long)}, 3_000_004, 1, "stored in 3000004 bytes"},
		"xz window":          {window, stored("xz", kit.XzWithWindow(kit.Encode(1), 24)), 16 << 20, 1, "window of more than 16777215 bytes"},
		"second xz window":   {window, stored("xz", slices.Concat(kit.XzWithWindow(kit.Encode(1), 0), make([]byte, 4), kit.XzWithWindow(nil, 25))), 24 << 20, 1, "window of more than 25165823"},
		"zstandard window":   {window, stored("zstandard", kit.ZstdWithWindow(kit.Encode(1), 24)), 16 << 20, 1, "window of more than"},
		"string":             {value, one(`"string"`, x(100)), 100, 1, `column "value": a value has 100 bytes`},
		"long string":        {value, one(`"string"`, long), 3_000_000, 1, "a value has 3000000 bytes"},
		"fixed":              {value, one(`{"type":"fixed","name":"F","size":9}`, kit.Raw(x(9))), 9, 1, "a value has 9 bytes"},
		"nulls in two parts": {items, one(kit.Array(`"null"`), 600, -400, 0, 0), 1000, 1, "has 1000 items"},
		"recursive items":    {items, one(kit.Record("R", "a:"+kit.Array(`"R"`)), 1, 2, 0, 0, 1, 0, 0, 0), 3, 1, "has 3 items"},
		"empty rows":         {items, limited{data: kit.OneBlock(kit.Record("E"), "null", 5000, nil)}, 5000, 5000, "5000 rows of no bytes"},
		"nested nulls":       {row, one(kit.Array(kit.Array(`"null"`)), 2, 50, 0, 50, 0, 0), 8*102 + 6, 1, "the row takes 822 bytes"},
		"large row":          {row, one(kit.Array(`"string"`), 7, kit.Raw(bytes.Repeat(long, 7)), 0), 7*(8+3_000_004) + 2, 1, "the row takes 21000086 bytes"},
		"schema text":        {size, one(`{"type":"int","doc":"`+x(977)+`"}`, 1), 1000, 1, "the schema has 1000 bytes"},
		"depth":              {depth, one(kit.Nested(124), 0), 125, 1, "nested more than 124 deep"},
		"partitions":         {partitions, keys(9, 0), 9, 9, "more than 8 partitions"},
		"partitions, spread": {partitions, keys(9, 300_000), 9, 9, "more than 8 partitions"},
		"JSON line":          {line, json("s STRING", `{"s":"`+x(92)+`"}`), 100, 2, "line 2: a record has 100 bytes"},
		"long JSON line":     {line, json("s STRING", `{"s":"`+x(2_999_992)+`"}`), 3_000_000, 2, "a record has 3000000 bytes"},
		"JSON string":        {value, json("s STRING", `{"s":"\n`+x(99)+`"}`), 100, 2, `line 2: field "s": a value has 100 bytes`},
		"JSON key":           {value, json("m MAP<STRING,INT>", `{"m":{"`+x(100)+`":1}}`), 100, 2, "a value has 100 bytes"},
		"JSON union":         {value, json(kit.Record("R", `u:["int","string"]`), `{"u":"`+x(100)+`"}`), 100, 2, "a value has 100 bytes"},
		"JSON items":         {items, json("a ARRAY<INT>", `{"a":[null,null,null]}`), 3, 2, "has 3 items"},
		"JSON row":           {row, json("a ARRAY<INT>", `{"a":[1,2,3]}`), 13 + 8*6, 2, "the row takes 61 bytes"},
		"gzip":               {unpacked, limited{data: kit.Bomb("gzip", nil, []byte(`{"a":100}`+"\n"), 100), ddl: "a INT"}, 1000, 100, "the file decompresses to more than 999"},
	}
	for _, codec := range []string{"null", "snappy", "deflate", "zstandard", "bzip2", "xz"} {
		file := kit.Encode(kit.Header(`"string"`, codec), kit.Block(codec, long))
		if codec == "bzip2" {
			file = kit.OneBlock(`"string"`, codec, 1, kit.Bomb(codec, long, nil, 0))
		}
		all[codec] = example{unpacked, limited{data: file}, 3_000_004, 1, "a block decompresses to more than 3000003"}
	}
	for name, c := range all {
		t.Run(name, func(t *testing.T) {
			_, err := c.file.stage(t, c.of(c.needs-1))
			requireRefusal(t, err, c.found, fmt.Sprint("the limit is ", c.needs-1), "--"+string(c.flag))
			count, err := c.file.stage(t, c.of(c.needs))
			require.NoError(t, err)
			assert.Equal(t, c.rows, count)
		})
	}
}

func TestASchemaCountsAsItIsSpeltOut(t *testing.T) {
	schema := kit.Doubling(6, strings.Repeat("n", 100))
	file := limited{data: kit.File(schema, nil)}
	_, err := file.stage(t, limits.Limits{SchemaSize: int64(10 * len(schema))})
	requireRefusal(t, err, "once spelt out", "--max-schema-size")
	count, err := file.stage(t, limits.Limits{SchemaSize: int64(100 * len(schema))})
	require.NoError(t, err)
	assert.EqualValues(t, 1, count)
}

func TestABlockThatExpandsTooFarIsTakenOnceThatIsAllowed(t *testing.T) {
	const count = 520
	stored := kit.Bomb("zstandard", nil, kit.Encode(make([]byte, 1<<20)), count)
	file := limited{data: kit.OneBlock(`"bytes"`, "zstandard", count, stored)}
	ratio := int64(count * (1<<20 + 4) / len(stored))
	_, err := file.stage(t, limits.Limits{Expansion: ratio})
	requireRefusal(t, err, fmt.Sprintf("more than %d times", ratio), "--max-expansion")
	got, err := file.stage(t, limits.Limits{Expansion: ratio + 1})
	require.NoError(t, err)
	assert.EqualValues(t, count, got)
}
