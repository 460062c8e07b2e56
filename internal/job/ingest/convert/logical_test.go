package convert_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func debezium(primitive, name string) string {
	return fmt.Sprintf(`{"type":%q,"connect.name":"io.debezium.time.%s"}`, primitive, name)
}

func connectDecimal(parameters string) string {
	return `{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{` + parameters + `}}`
}

var variableScale = record("io.debezium.data.VariableScaleDecimal", fields(field("scale", "int"), field("value", "bytes")))

func TestConnectTypes(t *testing.T) {
	for _, c := range []struct {
		avro    string
		encoded kit.Raw
		stored  string
		want    any
		notice  string
	}{
		{debezium("int", "Date"), kit.Encode(mayDay), "date", mayDay, ""},
		{kit.Array(`["null",` + debezium("int", "Date") + "]"), kit.Encode(2, 0, 1, 5, 0), "list<date>", []any{nil, 5}, ""},
		{debezium("int", "Time"), kit.Encode(1500), "time-micros", 1500000, ""},
		{debezium("long", "NanoTime"), kit.Encode(7), "time-nanos", 7, ""},
		{debezium("int", "Year"), kit.Encode(2024), "int", 2024, ""},
		{debezium("long", "Timestamp"), kit.Encode(mayMillis), "local-timestamp-micros", mayMicros, ""},
		{debezium("long", "Timestamp"), kit.Encode(9223372036825200000), "local-timestamp-micros", 9223372036825200000, ""},
		{debezium("string", "ZonedTimestamp"), kit.Encode("2024-05-20T12:49:59.123+02:00"), "timestamp-micros", mayMicros, ""},
		{`{"type":"long","connect.name":"org.apache.kafka.connect.data.Timestamp"}`, kit.Encode(mayMillis), "timestamp-micros", mayMicros, ""},
		{connectDecimal(`"scale":"2","connect.decimal.precision":"10"`), kit.Encode(nineFifty), "decimal(10,2)", "9.50", ""},
		{connectDecimal(`"scale":"2"`), kit.Encode([]byte{0xff}), "decimal(38,2)", "-0.01", ""},
		{connectDecimal(`"scale":"2","connect.decimal.precision":"65"`), kit.Encode(nineFifty), "string", "9.50", "65 digits"},
		{decimalType(64, 2), kit.Encode(nineFifty), "string", "9.50", "--types 'v DECIMAL(38,2)'"},
		{variableScale, kit.Encode(2, nineFifty), "string", "9.50", "no fixed scale"},
		{kit.Logical("bytes", "big-decimal"), kit.Encode([]byte(kit.Encode(nineFifty, 2))), "string", "9.50", "no fixed scale"},
		{decimalType(1, 2), kit.Encode(nineFifty), "bytes", nineFifty, "stored as bytes"},
	} {
		f := newFeed(t, "")
		f.loads(field("v", c.avro), c.encoded, kit.Row{"v": c.want})
		assert.Equal(t, c.stored, f.Schema.Fields[0].String())
		assert.Contains(t, f.notices, c.notice)
		assert.Equal(t, c.notice == "", f.notices == "", f.notices)
		if c.notice == "" {
			continue
		}
		f = newFeed(t, "").withTypes("v DECIMAL(12,3)")
		f.loads(field("v", c.avro), c.encoded, kit.Row{"v": "9.500"})
		assert.Empty(t, f.notices)
		f.withTypes("").loads(field("v", c.avro), c.encoded, kit.Row{"v": "9.500"})
	}
}

func TestDebeziumsUnitsShareAColumnAndItsFolders(t *testing.T) {
	f := newFeed(t, "", "dt=day(t)")
	f.loads(field("t", debezium("long", "Timestamp")), kit.Encode(mayMillis), kit.Row{"t": mayMicros, "/": "dt=2024-05-20"})
	f.loads(field("t", debezium("long", "MicroTimestamp")), kit.Encode(mayMicros+1), kit.Row{"t": mayMicros + 1, "/": "dt=2024-05-20"})
	f.refuses(field("t", debezium("long", "NanoTimestamp")), kit.Encode(mayMicros*1000+1), "cannot hold")
}

func TestATableOfTheFirstReleaseKeepsItsPlainTypes(t *testing.T) {
	const stored = `{"type":"struct","fields":[{"name":"d","type":"int"},{"name":"z","type":"string"},{"name":"n","type":"bytes"},` +
		`{"name":"v","type":"struct","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}]}`
	f := newFeed(t, stored, "dt=day(d)")
	before := f.Schema.Arrow()
	f.loads(fields(field("d", debezium("int", "Date")), field("z", debezium("string", "ZonedTimestamp")),
		field("n", connectDecimal(`"scale":"2"`)), field("v", variableScale)),
		kit.Encode(mayDay, "2024-05-20T10:00:00Z", nineFifty, 2, nineFifty),
		kit.Row{"d": mayDay, "z": "2024-05-20T10:00:00Z", "n": nineFifty, "v": kit.Row{"scale": 2, "value": nineFifty}, "/": "dt=1970-01-01"})
	assert.Equal(t, before, f.Schema.Arrow())
	assert.Equal(t, 4, strings.Count(f.notices, "a new table would have"), f.notices)
	f.refuses(field("d", debezium("int", "Time")), kit.Encode(5), "a column has one unit")
}

func TestAPlainColumnKeepsTheUnitThatItsFilesShow(t *testing.T) {
	f := newFeed(t, `{"type":"struct","fields":[{"name":"t","type":"long"}]}`, "dt=day(t)")
	want := kit.Row{"t": mayMillis, "/": "dt=2024-05-20"}
	f.loads(field("t", "long"), kit.Encode(mayMillis), want)
	micros := field("t", debezium("long", "MicroTimestamp"))
	f.refuses(micros, kit.Encode(mayMicros+1), "a column has one unit")
	f.loads(micros, kit.Encode(mayMicros), want)
	f.loads(field("t", debezium("long", "Timestamp")), kit.Encode(mayMillis), want)

	_, err := f.withTypes("t TIMESTAMP").try(micros, kit.Encode(mayMicros))
	assert.True(t, fault.IsSettings(err), err)
}

func TestTypes(t *testing.T) {
	f := newFeed(t, "", "dt=day(at)").withTypes("at TIMESTAMP(s), items.price DECIMAL(5,2), ID STRING, d STRING, z STRING, nope INT")
	f.loads(fields(field("id", "long"), field("at", "long"), field("items", kit.Array(record("I", field("price", "string")))),
		field("d", debezium("int", "Date")), field("z", debezium("string", "ZonedTimestamp"))),
		kit.Encode(7, 1716202199, 1, "9.5", 0, mayDay, "as it is"),
		kit.Row{"id": "7", "at": 1716202199_000000, "items": []any{kit.Row{"price": "9.50"}}, "d": "2024-05-20", "z": "as it is", "/": "dt=2024-05-20"})
	assert.Equal(t, `--types names "nope", which some input does not have`, f.notices)
}

func TestAValueThatDoesNotFitItsTypeIsNamedByRow(t *testing.T) {
	good := kit.Block("null", slices.Repeat([]kit.Raw{kit.Encode("1")}, 1000)...)
	data := kit.Encode(kit.Header(kit.Record("R", "n:string"), "null"), kit.Raw(bytes.Repeat(good, 300)), kit.Block("null", kit.Encode("2"), kit.Encode("x")))
	j := job{Rules: newFeed(t, "").withTypes("n INT").Rules}
	_, err := j.stage(t.Context(), t, data)
	assert.ErrorContains(t, err, `row 300002, column "n": "x" is no exact int`)
}

func TestANewTablesMistakenTermNamesOneThatWorks(t *testing.T) {
	quoted := regexp.MustCompile(`--partition-by "(.*)", or "(.*)" if`)
	for _, c := range []struct {
		term   string
		number int
		want   string
	}{
		{"dt=day(t)", mayMillis / 1000, "dt=day(t, seconds)"},
		{"dt=day(t)", mayMicros, "dt=day(t, micros)"},
		{"dt=day(t, us)", mayMillis, "dt=day(t)"},
		{"dt=day(t)", 20240520, "dt=day(t, yyyyMMdd)"},
		{"dt=day(t, s)", 2024052010, ""},
		{"dt=format(t, yyyy-MM-dd)", mayDay, "dt=format(t, yyyy-MM-dd, days)"},
		{"dt=day(t)", 160_000_000_000, ""}, // 1975
	} {
		_, err := newFeed(t, "", c.term).try(field("t", "long"), kit.Encode(0), kit.Encode(c.number))
		if c.want == "" {
			assert.NoError(t, err)
			continue
		}
		require.True(t, fault.IsSettings(err), err)
		advice := quoted.FindStringSubmatch(err.Error())
		assert.Equal(t, c.want, advice[1])
		newFeed(t, "", advice[1]).loads(field("t", "long"), kit.Encode(c.number), kit.Row{"t": c.number, "/": "dt=2024-05-20"})
		_, err = newFeed(t, "", advice[2]).try(field("t", "long"), kit.Encode(c.number))
		assert.False(t, fault.IsSettings(err), err)

		rules := convert.Rules{Partitions: newFeed(t, "", c.term).Partitions, NewTable: true}
		conversion, err := openAvro(kit.File(kit.Record("R", "t:long"), kit.Encode(c.number)), rules)
		require.NoError(t, err)
		_, err = conversion.Preview(0)
		assert.True(t, fault.IsSettings(err), err)
	}
}
