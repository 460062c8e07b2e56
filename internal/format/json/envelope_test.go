package json_test

import (
	stdjson "encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
)

func unpack(path, text string) ([]string, error) {
	return readWith(format.Options{Schema: "id INT", Mode: format.FailFast, RecordsPath: path}, text)
}

func TestRowsComeFromAPath(t *testing.T) {
	for _, text := range []string{
		`{"a":{"b":[{"id":1},{"id":2}]}}`,
		"\ufeff{ \"x\" : [\"]}\\\"\", {}],\r\n \"A\" : { \"b\" : [\n{\"id\":1} ,\n{\"id\":2}\n] , \"y\":1 } }\n",
		`{"a":{"b":{"id":1}}}{"a":null} {"a":{"b":[]}} {"a":{"b":null}} {'a':{'b':{'id':2}}}`,
		`[{"a":[{"b":{"id":1}},{"b":[{"id":2}]}]}]`,
		`{"a.b":[{"id":1},{"id":2}]}`,
	} {
		got, err := unpack("a.b", text)
		require.NoError(t, err, text)
		assert.Equal(t, []string{"1", "2"}, got, text)
	}
}

func TestAnEnvelopeThatGivesNoRowsFailsItsFile(t *testing.T) {
	for text, want := range map[string]string{
		`{"rows":[],"n":1}`:                   `no field "a" for --records a: its fields are ["rows" "n"]`,
		`{"a":"text"}`:                        "neither an object nor an array",
		`{"a":[{"id":1},{"id":2}`:             "not closed",
		`{"a":[{"id":1} {"id":2}]}`:           "expected a comma",
		`{"a":[],"A":[]}`:                     "twice",
		"{\"a\":[\n{\"id\":1},\n{\n},\n7\n]}": "line 5: expected an object",
	} {
		_, err := unpack("a", text)
		require.NotNil(t, fault.AsFile(err), text)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnEnvelopeMayBeLargerThanARecord(t *testing.T) {
	config := format.Config{Options: format.Options{RecordsPath: "a"}, Limits: limits.Limits{RecordSize: 100}}
	const count = 60_000
	text := `{"before":"` + strings.Repeat(`\"`, 500_000) + `","a":[` + strings.Repeat(`{"id":"\"}"},`, count-1) + `{"id":"last"}]}`
	_, got := load(t, config, text)
	require.Len(t, got, count)
	assert.Equal(t, "last|(null)", got[count-1])
}

func rowsOf(message, path string) (all []string, err error) {
	err = json.EachRecord([]byte(message), path, func(record []byte) error {
		all = append(all, string(record))
		return nil
	})
	return all, err
}

func TestAMessageGivesAllOfItsRowsOrNone(t *testing.T) {
	got, err := rowsOf(`{"a":[{"id":1}, {"id":2}]}`, "$.a[*]")
	require.NoError(t, err)
	assert.Equal(t, []string{`{"id":1}`, `{"id":2}`}, got)
	got, err = rowsOf(`{"a":[{"id":1}, {"id":2`, "a")
	assert.NotNil(t, fault.AsFile(err))
	assert.Empty(t, got)
}

// FuzzEachRecord holds the rows of an envelope against the standard library's.
func FuzzEachRecord(f *testing.F) {
	for _, seed := range []string{`[{"a":"]"}, 1, "\\", [null]]`, `[{"a":1}`, `{}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := rowsOf(`{"rows":`+text+`}`, "rows")
		require.True(t, err == nil || fault.AsFile(err) != nil)
		var want []stdjson.RawMessage
		if stdjson.Unmarshal([]byte(text), &want) == nil {
			require.NoError(t, err)
			require.Len(t, got, len(want))
			for i, row := range want {
				require.Equal(t, string(row), got[i])
			}
		}
	})
}
