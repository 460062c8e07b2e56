package json_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
)

// readAt returns each row as Arrow spells it in JSON.
func readAt(config format.Config, in io.ReaderAt, size int) ([]string, error) {
	f, err := json.Format{}.Open(in, int64(size), config)
	if err != nil {
		return nil, err
	}
	return readAll(f)
}

func readAll(f format.File) (all []string, err error) {
	for err == nil {
		var c rows.Chunk
		c, err = f.Chunk()
		failure := c.Decode(100, func(b rows.Batch) error {
			batch := array.NewStructData(b.Rows)
			for i := range batch.Len() {
				var values []string
				for k := range batch.NumField() {
					values = append(values, batch.Field(k).ValueStr(i))
				}
				all = append(all, strings.Join(values, "|"))
			}
			return nil
		})
		if failure != nil {
			return nil, failure
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return all, f.Verdict()
}

// open opens a text as a job does, after a sample of all of it.
func open(config format.Config, text string) (format.File, error) {
	sample, err := json.NewSample(config)
	if err != nil {
		return nil, err
	}
	if err := sample.AddFile(strings.NewReader(text), int64(len(text)), math.MaxInt64); err != nil {
		return nil, err
	}
	config.Known = sample.Columns()
	return json.Format{}.Open(strings.NewReader(text), int64(len(text)), config)
}

// load reads a text that must be good.
func load(t *testing.T, config format.Config, text string) (format.File, []string) {
	t.Helper()
	config.Mode = cmp.Or(config.Mode, format.FailFast)
	f, err := open(config, text)
	require.NoError(t, err)
	got, err := readAll(f)
	require.NoError(t, err)
	return f, got
}

func readWith(options format.Options, text string) ([]string, error) {
	f, err := open(format.Config{Options: options}, text)
	if err != nil {
		return nil, err
	}
	return readAll(f)
}

func read(ddl, mode, text string) ([]string, error) {
	return readWith(format.Options{Schema: ddl, Mode: mode}, text)
}

func TestValues(t *testing.T) {
	const bad = "bad"
	for typ, cases := range map[string]map[string]string{
		"BIGINT": {
			"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808", "9007199254740993": "9007199254740993",
			"9223372036854775808": bad, "18446744073709551617": bad, "1.0": "1", "12e2": "1200", "1.000000000000000000000000": "1", "-0": "0",
			"1.5": bad, "1e-30": bad, "0e999": "0", `"1"`: "1", `" 007"`: "7", `'-5'`: "-5", `""`: "(null)", `"1.5"`: bad, `"1,000"`: bad,
			"true": bad, "01": bad, "1.": bad, "+1": bad, "null": "(null)", "[1]": bad, "": bad,
		},
		"INT":     {"2147483647": "2147483647", "2147483648": bad},
		"TINYINT": {"-128": "-128", "128": bad},
		"DOUBLE":  {"0.1": "0.1", "-1e-7": "-1e-07", "1e999": bad, "NaN": "NaN", `"-Infinity"`: "-Inf", `"1.5"`: "1.5", "+INF": "+Inf", `"x"`: bad, "-0.0": "-0"},
		"FLOAT":   {"16777217": "1.6777216e+07", "1e39": bad},
		"BOOLEAN": {"false": "false", "true": "true", "1": bad, `"TRUE"`: "true", `"no"`: bad, "True": bad},
		"DECIMAL(38,10)": {
			"1234567890123456789012345678.0123456789": "1234567890123456789012345678.0123456789", `"-0.5"`: "-0.5",
			"0.00000000001": bad, "1e28": bad, "1e100": bad, "1.50000000000000": "1.5", `"1x"`: bad,
		},
		"DECIMAL(4,2)": {"99.99": "99.99", "100": bad},
		"STRING": {
			`"a\"\\\/\n\u00e9\ud83d\ude00日"`: "a\"\\/\né😀日", `""`: "", `"\ud83d\u0041\ude00"`: "\ufffdA\ufffd", "\"\xff\"": bad, `"\x"`: bad, "\"\t\"": bad,
			"1.50": "1.50", "true": "true", `'it\'s "a"'`: `it's "a"`, `{ 'k' : [1e3, NaN, "a b\n", null] }`: `{"k":[1e3,"NaN","a b\n",null]}`, "{": bad,
		},
		"BINARY": {`"AAE="`: "AAE=", `"!"`: bad},
		"DATE": {
			`"2024-05-20"`: "2024-05-20", "19863": "2024-05-20", `"2024-02-30"`: bad, "20240520": bad,
			`"1969-05-20T01:00"`: "1969-05-20", `"2024-5-2"`: "2024-05-02", `"2024"`: "2024-01-01", `"240520"`: bad,
		},
		"TIMESTAMP": {
			`"2024-05-20T10:00:00.123456789Z"`: "2024-05-20T10:00:00.123456Z", `"2024-05-20 12:00:00+02:00"`: "2024-05-20T10:00:00Z",
			"1716199200": "2024-05-20T10:00:00Z", "1716199200.25": "2024-05-20T10:00:00.25Z", "1716199200001": "2024-05-20T10:00:00.001Z",
			"1716199200000001": "2024-05-20T10:00:00.000001Z", "1716199200000001999": "2024-05-20T10:00:00.000001Z",
			`"1716199200"`: "2024-05-20T10:00:00Z", `"1.7161992E9"`: "2024-05-20T10:00:00Z", `"2024-05-20 10:00:00.5 UTC"`: "2024-05-20T10:00:00.5Z",
			`"2024-5-20 9:5:0 GMT-1"`: "2024-05-20T10:05:00Z", `"20240520"`: "2024-05-20T00:00:00Z", `""`: "(null)", "0": "1970-01-01T00:00:00Z",
			"-1000": bad, "1e30": bad, `"20/05/2024"`: bad, "true": bad,
		},
		"ARRAY<INT>":       {"[1, null ,2]": "[1,null,2]", "[]": "[]", "[1,]": bad, `[1,"x"]`: bad, "1": bad},
		"MAP<STRING, INT>": {`{"a":1,"A":null}`: `[{"key":"a","value":1},{"key":"A","value":null}]`, `{"a":1,"a":2}`: bad},
		"STRUCT<a: INT, b: ARRAY<BOOLEAN>>": {
			`{"B":[true],"a":1}`: `{"a":1,"b":[true]}`, "{}": `{"a":null,"b":null}`, `{"A":"x","a":1}`: `{"a":1,"b":null}`,
			`{"a":1,"a":1}`: bad, `{"x":nope}`: bad,
		},
	} {
		for text, want := range cases {
			got, err := read("v "+typ, format.FailFast, `{"v":`+text+"}")
			if want == bad {
				assert.NotNil(t, fault.AsFile(err), "%s as %s gave %v", text, typ, got)
			} else if assert.NoError(t, err, "%s as %s", text, typ) {
				assert.Equal(t, []string{want}, got, "%s as %s", text, typ)
			}
		}
	}
}

func TestAnAvroSchemaGivesUnitsAndUnions(t *testing.T) {
	r := format.Config{Zone: "Europe/Berlin", Options: format.Options{Mode: format.FailFast, Schema: `{"type":"record","name":"r","fields":[
		{"name":"t","type":{"type":"long","logicalType":"timestamp-millis"}}, {"name":"u","type":["null","long","string"]}]}`}}
	text := `{"t":1716199200,"u":"x"} {"t":"2024-05-20 12:00:00","u":5}`
	got, err := readAt(r, strings.NewReader(text), len(text))
	require.NoError(t, err)
	assert.Equal(t, []string{`1970-01-20T20:43:19.2Z|{"member0":null,"member1":"x"}`, `2024-05-20T10:00:00Z|{"member0":5,"member1":null}`}, got)
	r.Epoch = schema.Seconds
	got, err = readAt(r, strings.NewReader(text), len(text))
	require.NoError(t, err)
	assert.Contains(t, got[0], "2024-05-20T10:00:00Z")
}

func zipped(text string) string {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return packed.String()
}

const twoLines = "{\"id\":1,\"s\":\"é}\\\"\"}\n{\"id\":2,\"s\":\"[\"}\n"

func TestFilesAsPeopleSaveThemGiveTheSameRows(t *testing.T) {
	array := "[" + strings.Replace(twoLines, "\n", ",", 1) + "]"
	var pretty bytes.Buffer
	require.NoError(t, stdjson.Indent(&pretty, []byte(array), "", "  "))
	forms := []string{
		twoLines, strings.TrimSpace(twoLines), "\ufeff" + twoLines, strings.ReplaceAll(twoLines, "\n", "\r\n\r\n"), strings.ReplaceAll(twoLines, "\n", "\r"),
		strings.ReplaceAll(twoLines, "\n", ""), strings.ReplaceAll(twoLines, "\n", "\n\ufeff"), strings.ReplaceAll(twoLines, `"id"`, ` "ID" `),
		`{'id':1,'s':'é}"'} {'id':2,'s':'['}`, array, pretty.String(), strings.ReplaceAll(strings.Trim(pretty.String(), "[]"), "},", "}"), zipped(twoLines), zipped(twoLines[:9]) + zipped(twoLines[9:]),
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, mark := range []unicode.BOMPolicy{unicode.UseBOM, unicode.IgnoreBOM} {
			wide, err := unicode.UTF16(order, mark).NewEncoder().String(pretty.String())
			require.NoError(t, err)
			forms = append(forms, wide, zipped(wide))
		}
	}
	for _, text := range forms {
		got, err := read("id INT, s STRING", format.FailFast, text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, []string{`1|é}"`, "2|["}, got, "%q", text)
	}
	for _, text := range []string{"", "\n \n", "[]", "\ufeff"} {
		got, err := read("id INT", format.FailFast, text)
		require.NoError(t, err, "%q", text)
		assert.Empty(t, got)
	}
}

func TestABadRecordSpoilsNoOther(t *testing.T) {
	for _, broken := range []string{
		`{"id":7,`, `{"id":`, `{"id":7,"s":"x`, `{"id":7,"a":[`, `{"id":7,"a":[true,`, `{"id":"x"}`, `{"a":[true,false,1],"id":7}`, "[INFO] started", "null", `{"id":7]`,
		"{\n  \"id\": 7,\n  \"a\": [\n    {\n", "{\n  \"id\" 7\n}",
	} {
		text := "{\"id\":1,\"a\":[true]}\n" + broken + "\n{\"id\":2,\"a\":[false]}\n{\"id\":3}\n"
		got, err := read("id INT, a ARRAY<BOOLEAN>", format.Permissive, text)
		require.NoError(t, err)
		assert.Equal(t, []string{"1|[true]|(null)", "(null)|(null)|" + strings.TrimSpace(broken), "2|[false]|(null)", "3|(null)|(null)"}, got)
		got, err = read("id INT, a ARRAY<BOOLEAN>", format.DropMalformed, text)
		require.NoError(t, err)
		assert.Equal(t, []string{"1|[true]", "2|[false]", "3|(null)"}, got)
		_, err = read("id INT, a ARRAY<BOOLEAN>", format.FailFast, text)
		assert.ErrorContains(t, err, "line 2: ")
	}
}

func TestWhereABrokenRecordEnds(t *testing.T) {
	for text, want := range map[string][]string{
		"{\"a\":1\r{\"a\":2}\r{\"a\":3}": {"2", "3"}, "{\"a\":\"\r{\"a\":2}": {"2"}, "{\"a\":1\n {\"a\":2}\n {\"a\":3}": {"2", "3"},
		",{\"a\":1\n,{\"a\":2}\n,{\"a\":3}": {"2", "3"}, "x{\n  \"k\":[\n    {\"a\":77}\n  ]\n}\n{\"a\":2}": {"2"},
		strings.Repeat("{\"a\":\n", 20_000) + "{\"a\":2}": {"2"},
	} {
		got, err := read("a INT", format.DropMalformed, text)
		require.NoError(t, err)
		assert.Equal(t, want, got, "%.60q", text)
	}
}

func TestAUnionKeepsAllOfAValue(t *testing.T) {
	got, err := read(`{"type":"record","name":"r","fields":[{"name":"u","type":{"type":"array","items":["double","long",
		{"type":"record","name":"A","fields":[{"name":"a","type":"int"}]}, {"type":"record","name":"B","fields":[{"name":"b","type":"int"}]}]}}]}`,
		format.FailFast, `{"u":[9007199254740993, {"b":7}`+strings.Repeat(",0.5", 30_000)+`]}`)
	require.NoError(t, err)
	for _, want := range []string{`"member1":9007199254740993`, `"member3":{"b":7}`, `"member0":0.5`} {
		assert.Contains(t, got[0][:400], want)
	}
}

func TestSomeFilesFailInAnyMode(t *testing.T) {
	for text, want := range map[string]string{
		"id,s\n1,a\n": "line 1: expected an object", `{"id":"x"}`: `field "id"`, `[{"id":1},{"id":2}`: "array is not closed", zipped(twoLines)[:30]: "gzip",
		"\x1f\x8b\x08\x08\x00\x00\x00\x00\x00\x03name": "gzip",
	} {
		for _, mode := range []string{format.Permissive, format.DropMalformed} {
			_, err := read("id INT", mode, text)
			require.NotNil(t, fault.AsFile(err), text)
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestWhatDoesNotFitIsCounted(t *testing.T) {
	r := format.Config{Options: format.Options{Schema: "id INT, o STRUCT<a INT>, _corrupt_record STRING", Mode: format.Permissive}}
	text := strings.Repeat(`{"id":1,"new":{"x":[1]},"o":{"b":2}}`+"\n", 3000) + "\xff!\n"
	f, err := json.Format{}.Open(strings.NewReader(text), int64(len(text)), r)
	require.NoError(t, err)
	got, err := readAll(f)
	require.NoError(t, err)
	assert.Equal(t, `(null)|(null)|\xff!`, got[3000])
	tally := f.Tally()
	assert.Equal(t, map[string]int64{"new": 3000, "o.b": 3000}, tally.Unknown)
	assert.EqualValues(t, []int64{1, 3000, 3001}, []int64{tally.Corrupt, tally.WithUnknown, tally.Example.Line})
}

func TestAStoreThatEndsEarlyIsNotTheFilesFault(t *testing.T) {
	for _, text := range []string{strings.Repeat(twoLines, 500), zipped(twoLines)} {
		_, err := readAt(format.Config{Options: format.Options{Schema: "id INT"}}, strings.NewReader(text[:len(text)/2]), len(text))
		require.Error(t, err)
		assert.Nil(t, fault.AsFile(err))
	}
}

func TestHalfARecordFromAStoreThatEndsEarlyIsNoBadRecord(t *testing.T) {
	text := strings.Repeat(twoLines, 500)
	config := format.Config{Options: format.Options{Schema: "id INT", Mode: format.FailFast}}
	_, err := readAt(config, strings.NewReader(text[:len(text)-5]), len(text))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Nil(t, fault.AsFile(err))
}

func split(in io.Reader) (all []string) {
	for s := json.NewSplitter(in, limits.Limits{}); ; {
		text, line, err := s.Next()
		if all = append(all, fmt.Sprint(line, string(text), err)); err != nil {
			return all
		}
	}
}

func TestRecordsMayLieAcrossReads(t *testing.T) {
	tail := "\ufeff[ {\"a\":\"\\\"\"},\n1 ]\n{\"a\":\n{}\n{}\nx"
	want := split(strings.NewReader("\n" + tail))
	for pad := 256<<10 - len(tail) - 1; pad <= 256<<10; pad++ {
		require.Equal(t, want, split(iotest.HalfReader(strings.NewReader(strings.Repeat(" ", pad)+"\n"+tail))))
	}
}

// FuzzJSON holds the decoder against the standard library's.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{twoLines, `{"d":1.5e3,"x":[{"y":null}]}`, `[{"s":"\ud83d\ude00"},{"m":{"a":[1]}}]`, `{"d":0.30000000000000004}`, "{\n{\n["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := read("id INT, s STRING, d DOUBLE, m MAP<STRING, ARRAY<DECIMAL(20,2)>>, t TIMESTAMP, b BOOLEAN", format.Permissive, text)
		require.True(t, err == nil || fault.AsFile(err) != nil)
		got, err := read("d DOUBLE", format.FailFast, `{"d":`+text+`}`)
		if want, parseErr := strconv.ParseFloat(text, 64); parseErr == nil && stdjson.Valid([]byte(text)) && err == nil {
			value, _ := strconv.ParseFloat(got[0], 64)
			require.Equal(t, math.Float64bits(want), math.Float64bits(value))
		}
		if stdjson.Valid([]byte(text)) {
			d := json.NewDecoder(json.Rules{Schema: schema.Of(schema.Struct)})
			_, err := d.Append([]byte(`{"leftOut":` + text + `}`))
			require.NoError(t, err)
		}
	})
}
