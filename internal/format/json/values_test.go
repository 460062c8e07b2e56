package json_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
)

func withSchema(text string) format.Config {
	return format.Config{Options: format.Options{Schema: text}}
}

func TestAColumnHasOneEpochUnit(t *testing.T) {
	config := withSchema("t TIMESTAMP")
	config.Mode = format.DropMalformed
	text := `{"t":86400} {"t":946684800} {"t":-631152000} {"t":946684800000} {"t":157766400000}`
	f, got := load(t, config, text)
	assert.Equal(t, []string{"1970-01-02T00:00:00Z", "2000-01-01T00:00:00Z", "1950-01-01T00:00:00Z"}, got)
	assert.Equal(t, schema.Seconds, f.Schema().Fields[0].Epoch)
	assert.Contains(t, f.Tally().Example.Cause, "--epoch-unit")

	_, err := readAt(config, strings.NewReader(text), len(text))
	require.ErrorIs(t, err, format.ErrMustInfer)

	config.Known = f.Schema()
	_, got = load(t, config, `{"t":946684800000} {"t":946684800001} {"t":60}`)
	assert.Equal(t, []string{"1970-01-01T00:01:00Z"}, got, "the table's unit stays")

	config.Epoch = schema.Millis
	_, got = load(t, config, `{"t":946684800} {"t":-0.0005}`)
	assert.Equal(t, []string{"1970-01-11T22:58:04.8Z", "1969-12-31T23:59:59.999999Z"}, got, "the flag wins")
}

func TestNumbersThatShowNoUnitAreNotGuessedAt(t *testing.T) {
	for _, text := range []string{`{"t":157766400}`, `{"t":157766400000} {"t":126230400000} {"t":946684800}`} {
		f, err := open(withSchema("t TIMESTAMP"), text)
		require.NoError(t, err)
		assert.Empty(t, f.Schema().Fields[0].Epoch)
		_, err = readAll(f)
		assert.ErrorContains(t, err, "say which with --epoch-unit")
	}
}

func TestALaterNumberMayShowTheUnit(t *testing.T) {
	sample, err := json.NewSample(withSchema("t TIMESTAMP"))
	require.NoError(t, err)
	sample.AddRecord([]byte(`{"t":86400}`))
	config := withSchema("t TIMESTAMP")
	config.Known = sample.Columns()
	text := `{"t":86400} {"t":946684800}`
	_, err = readAt(config, strings.NewReader(text), len(text))
	require.ErrorIs(t, err, format.ErrMustInfer)
	_, got := load(t, config, text)
	assert.Equal(t, []string{"1970-01-02T00:00:00Z", "2000-01-01T00:00:00Z"}, got)
}

func TestTimesThatTheClocksSkipOrRepeat(t *testing.T) {
	config := withSchema("t TIMESTAMP")
	config.Zone = "America/New_York"
	_, got := load(t, config, `{"t":"2023-03-12 02:30:00"} {"t":"2023-11-05 01:30:00"} {"t":"2023-07-01 12:00:00 Europe/Berlin"}`)
	assert.Equal(t, []string{"2023-03-12T07:30:00Z", "2023-11-05T05:30:00Z", "2023-07-01T10:00:00Z"}, got)
}

func TestALeftOutFieldSpoilsNoRecord(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for _, field := range []string{
		`"x":"\ud83d"`, "\"x\":\"\xff\t\"", `"x":"\q\\"`, "\"\xff\":1", `"x":007`, `"x":1e99999999999`, `"x":` + deep, `"x":1,"x":2`, `"ID":"text"`,
	} {
		f, got := load(t, withSchema("id INT"), `{`+field+`,"id":1}`+"\n")
		assert.Equal(t, []string{"1"}, got, "%.40s", field)
		assert.Zero(t, f.Tally().Repaired)
	}
}

func TestWhatIsNoticedIsCountedOnceARecord(t *testing.T) {
	f, _ := load(t, withSchema("s STRING, a ARRAY<STRUCT<k INT>>"), `{"s":"\ud83d\ud83d","a":[{"x":1},{"x":2,"xx":3},{"x":4}]} {"a":[{"x":1}]} {"z":1}`)
	tally := f.Tally()
	assert.Equal(t, map[string]int64{"a[].x": 2, "a[].xx": 1, "z": 1}, tally.Unknown)
	assert.EqualValues(t, 1, tally.Repaired)
	assert.EqualValues(t, 1, tally.Foreign)
}

func TestAnAvroSchemaGivesDefaultsAliasesAndWrappedUnions(t *testing.T) {
	config := withSchema(`{"type":"record","name":"Order","namespace":"shop","fields":[
		{"name":"unit","type":"string","default":"kg"},
		{"name":"note","type":["null","string"],"aliases":["remark"]},
		{"name":"to","type":["null",{"type":"record","name":"Place","fields":[{"name":"zip","type":["null","int"],"default":7}]}]},
		{"name":"from","type":["null","Place"]},
		{"name":"u","type":["null","int","string"]},
		{"name":"price","type":["null",{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}],"default":"\u00ff"}]}`)
	_, got := load(t, config, `{"remark":"old","to":{},"u":"5"}
		{"unit":null,"remark":"old","note":{"string":"new"},"to":{"shop.Place":{"zip":{"int":1}}},"u":{"string":"5"},"price":{"bytes":"\u0001\u0000"}}
		{"unit":{"string":"x"},"from":{"Place":{"zip":2}},"to":{"other":{"zip":3}},"u":{"int":5},"price":"1.5"}`)
	assert.Equal(t, []string{
		`kg|old|{"zip":7}|(null)|{"member0":null,"member1":"5"}|-0.01`,
		`(null)|new|{"zip":1}|(null)|{"member0":null,"member1":"5"}|2.56`,
		`{"string":"x"}|(null)|{"zip":7}|{"zip":2}|{"member0":5,"member1":null}|1.5`,
	}, got)
}

func TestRescueKeepsTheRestOfTheRow(t *testing.T) {
	config := withSchema("id INT, a ARRAY<STRUCT<n INT>>, m MAP<STRING, INT>, _rescued STRING")
	config.Rescue = true
	f, got := load(t, config, `{"id":1} {"id":"x","a":[{"n":1},{"n":[2],"b.c":'y'}],"m":{"k":true},"new":NaN} {"id":3,"id":4,"m":{"k":"x","k":2}}`)
	assert.Equal(t, []string{
		"1|(null)|(null)|(null)",
		`(null)|[{"n":1},{"n":null}]|[{"key":"k","value":null}]|{"id":"x","a[1].n":[2],"a[1][\"b.c\"]":"y","m.k":true,"new":"NaN"}`,
		`3|(null)|(null)|{"id":4,"m":{"k":"x","k":2}}`,
	}, got)
	assert.EqualValues(t, 2, f.Tally().Rescued)
	assert.Empty(t, f.Tally().Unknown)
}
