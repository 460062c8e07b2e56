package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
)

func lines(count int, line func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

// word spells a number in letters, so that it does not look like data.
func word(i int) string {
	return strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(i))
}

func withKnown(t *testing.T, ddl string) format.Config {
	known, err := schema.ParseDDL(ddl)
	require.NoError(t, err)
	return format.Config{Known: &known}
}

func TestInferredTypesKeepEveryValue(t *testing.T) {
	for values, want := range map[string]string{
		`1|-2|null`: "long", `"00123"`: "string", `"12"`: "string", `007`: "string", `true|false`: "boolean",
		`1|2.5|NaN`: "double", `0.30000000000000004|0.10000000000000001|1e300`: "double",
		`12345678901234567890|1`: "decimal(38,0)", `9007199254740993|0.5`: "decimal(38,18)", `0.1234567890123456789012`: "decimal(38,22)",
		`1e400`: "string", strings.Repeat("9", 39): "string", `1|"a"`: "string", `{"a":1}|[1]`: "string", `1|true`: "string",
		`"2024-05-20"`: "date", `"20240520"`: "string", `"2024-05-20"|"2024-05-20T10:00:00Z"`: "string", `"2024-05-20"|""`: "string",
		`"2024-05-20T10:00:00Z"|"2024-05-20 10:00:00.123456 UTC"|"2024-05-20T12:00+02:00"`: "timestamp-micros",
		`"2024-05-20T10:00:00"`: "local-timestamp-micros", `"2024-05-20T10:00:00"|"2024-05-20T10:00:00Z"`: "string",
		`"2024-05-20T10:00:00.123456789Z"`: "string", `"2016-12-31T23:59:60Z"`: "string", `"2024-05-20T10:00:00+02:00[Europe/Oslo]"`: "string",
		`[]`: "list<string>", `[]|[[1],null]`: "list<list<long>>", `{}`: "map<string, string>", `{}|{"a":1,"b":null}`: "struct<a: long>",
		`{"a":null}`: "struct<a: string>", `{"a":1}|{"A":2.5}`: "struct<a: double>", `{"e":"x","E":1}`: "struct<e: string, E_2: long>",
		`{"2024-05-20":1,"2024-05-21":2.5}`: "map<string, double>", `{"a@b.org":{"n":1}}`: "map<string, string>",
	} {
		each := strings.Split(values, "|")
		f, _ := load(t, format.Config{}, lines(len(each), func(i int) string { return `{"id":1,"v":` + each[i] + "}" }))
		assert.Equal(t, want, f.Schema().Fields[1].String(), values)
		assert.Zero(t, f.Tally().Rescued, values)
	}
}

func TestAwkwardNames(t *testing.T) {
	f, got := load(t, format.Config{}, `{"p":1,"P":2,"":3,"_rescued":4,"a.b":5,"never":null} {"P":6,"p":7,"P_2":8}`)
	assert.Equal(t, []string{"p", "a.b", "P_2", "P_2_2", "_rescued"}, f.Schema().Paths())
	assert.Equal(t, []string{`1|5|2|(null)|{"[\"\"]":3,"_rescued":4}`, "7|(null)|6|8|(null)"}, got)
}

func TestKnownColumnsKeepTheirTypesAndChangeNoValue(t *testing.T) {
	config := withKnown(t, "n BIGINT, d DOUBLE, t TIMESTAMP, day DATE, s STRING")
	misfits := `{"n":"007","d":9007199254740993,"t":"2024-05-20T10:00:00.0000001Z","day":"2024-05-20T10:00:00"}`
	f, got := load(t, config, misfits+`{"n":"7","d":2,"t":1716199200,"day":"2024-05-20","s":[1]}`)
	assert.Equal(t, []string{"(null)|(null)|(null)|(null)|(null)|" + misfits, "7|2|2024-05-20T10:00:00Z|2024-05-20|[1]|(null)"}, got)
	assert.Len(t, f.Tally().Notices, 1)
}

func TestKnownColumnsOfOtherFormats(t *testing.T) {
	known := schema.Of(schema.Struct,
		schema.Type{Name: "u", Kind: schema.Int, Storage: schema.Unsigned, Size: 1},
		schema.Type{Name: "f", Kind: schema.Bytes, Storage: schema.Fixed, Size: 2},
		schema.Of(schema.Map, schema.Of(schema.Int), schema.Of(schema.Boolean)).Named("m"),
		schema.Of(schema.Null).Named("n"),
	)
	_, got := load(t, format.Config{Known: &known}, `{"u":255,"f":"AAE=","m":{"5":true},"n":1.5} {"u":-1,"f":"AA==","m":{"x":true}}`)
	assert.Equal(t, []string{
		`255|AAE=|[{"key":5,"value":true}]|1.5|(null)`, `(null)|(null)|(null)|(null)|{"u":-1,"f":"AA==","m":{"x":true}}`,
	}, got)
}

func TestLaterFieldsBecomeColumnsAtAnyDepth(t *testing.T) {
	config := withKnown(t, "a ARRAY<STRUCT<n INT>>")
	text := `{"a":[{"n":1,"s":"x"}]}`
	_, err := readAt(config, strings.NewReader(text), len(text))
	require.ErrorIs(t, err, format.ErrMustInfer)
	f, _ := load(t, config, text)
	assert.Equal(t, "list<struct<n: int, s: string>>", f.Schema().Fields[0].String())

	config.Wanted = func(column string) bool { return column == "a" }
	text = `{"a":[],"unused":1}`
	got, err := readAt(config, strings.NewReader(text), len(text))
	require.NoError(t, err)
	assert.Equal(t, []string{"[]|(null)"}, got)
}

func TestEverNewKeysBecomeAMap(t *testing.T) {
	for _, count := range []int{20, 5000} {
		f, _ := load(t, format.Config{}, lines(count, func(i int) string { return `{"m":{"` + word(i) + `":1}}` }))
		assert.Equal(t, "map<string, long>", f.Schema().Fields[0].String())
	}
}

func TestTheSchemaStaysSmallWhenKeysComeFileByFile(t *testing.T) {
	for name, spell := range map[string]func(key string) string{
		"at the top":  func(key string) string { return `{"` + key + `":1}` },
		"in a struct": func(key string) string { return `{"m":{"` + key + `":1}}` },
		"long names":  func(key string) string { return `{"` + key + strings.Repeat("<", 200) + `":{"x":1}}` },
	} {
		config := withKnown(t, "m STRUCT<a INT>")
		var rescued int64
		for file := range 12 {
			f, _ := load(t, config, lines(100, func(i int) string { return spell(word(100*file + i)) }))
			config.Known = f.Schema()
			rescued += f.Tally().Rescued
		}
		assert.Less(t, config.Known.EncodedSize(), schema.MaxEncodedSize*6/10, name)
		assert.Positive(t, rescued, name)
	}
}

func TestTypesOverrideAndAddColumns(t *testing.T) {
	config := format.Config{Options: format.Options{Types: "extra INT, items.price DECIMAL(5,2), at TIMESTAMP, zip INT"}}
	text := `{"id":1,"zip":"00123","items":[{"sku":"a","price":1.5}],"at":1716199200000}`
	f, got := load(t, config, text)
	assert.Equal(t, "struct<id: long, zip: int, items: list<struct<sku: string, price: decimal(5,2)>>, at: timestamp-micros, "+
		"extra: int, _rescued: string>", f.Schema().String())
	assert.Equal(t, []string{`1|123|[{"price":"1.5","sku":"a"}]|2024-05-20T10:00:00Z|(null)|(null)`}, got)

	config.Options = format.Options{Schema: "id INT, zip INT", Types: "ZIP STRING, at TIMESTAMP"}
	_, got = load(t, config, text)
	assert.Equal(t, []string{"1|00123|2024-05-20T10:00:00Z"}, got)

	config.Types = "id.part INT"
	_, err := json.NewSample(config)
	assert.True(t, fault.IsSettings(err), err)
}

func TestEnvelopesAreNotTakenForRowsUnlessMeant(t *testing.T) {
	for text, want := range map[string]string{
		`{"Records":[{"id":1}]}`:                          "--records Records",
		`{"data":[{"id":1}],"next_page":null,"total":1}`:  "--records data",
		`{"schema":{"type":"struct"},"payload":{"id":1}}`: "--records payload",
	} {
		_, err := readWith(format.Options{}, text)
		assert.True(t, fault.IsSettings(err), text)
		assert.ErrorContains(t, err, want)
		got, err := readWith(format.Options{RecordsPath: "."}, text)
		require.NoError(t, err)
		assert.Len(t, got, 1)
	}
	_, got := load(t, format.Config{}, `{"order":1,"items":[{"id":1}]}`)
	assert.Len(t, got, 1)
}

// FuzzSample checks that a sample settles all that a decoder would ask about, and that what is rescued is JSON.
func FuzzSample(f *testing.F) {
	f.Add(`{"a":1,"t":"2024-05-20T10:00:00Z","o":{"x":[]}}`, `{"A":{},"a":'x',"t":"17","o":{"X":1,"x":[{"y":NaN}]}} {"new":1,`)
	f.Add(`{"m":{"1":1}} {"l":[{"a":null}]}`, `{"m":{"1":"\ud83d","1":2},"l":[{"A":1},{"b":{"":007}}],"":1}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		config := format.Config{Options: format.Options{Mode: format.DropMalformed, RecordsPath: "."}}
		for _, text := range []string{first, second} {
			file, err := open(config, text)
			if err != nil {
				require.NotNil(t, fault.AsFile(err), err)
				return
			}
			rows, err := readAll(file)
			require.True(t, err == nil || fault.AsFile(err) != nil, err)
			for _, row := range rows {
				if !strings.Contains(text, "|") && !strings.Contains(text, `\u`) && !strings.HasSuffix(row, "(null)") {
					require.True(t, stdjson.Valid([]byte(row[strings.LastIndex(row, "|")+1:])), row)
				}
			}
			config.Known = file.Schema()
		}
	})
}
