package csv_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// columnOf returns a file with the single column v.
func columnOf(values ...string) string { return "v\n\"" + strings.Join(values, "\"\n\"") + "\"\n" }

func TestValuesOfAGivenType(t *testing.T) {
	const misfit = ""
	for typ, cases := range map[string]map[string]string{
		"BIGINT": {
			"-12": "-12", " 007 ": "7", "+5": "5", "12.0": "12", "1e3": "1000", "1,234,567": "1234567", "12,34,567": "1234567",
			"1.234.567": "1234567", "1'234": "1234", "\u22123": "-3", "9223372036854775807": "9223372036854775807",
			"9223372036854775808": misfit, "1.5": misfit, "1,23,4": misfit, "-": misfit, "1 2": misfit, "12 kg": misfit, "": "∅",
		},
		"TINYINT": {"-128": "-128", "128": misfit},
		"DOUBLE": {
			"1,234.5": "1234.5", "1.234,5": "1234.5", "1\u00a0234,5": "1234.5", "0,125": "0.125", "1.234": "1.234", ",5": "0.5",
			"1,5E3": "1500", "(1,234.5)": "-1234.5", "3,5-": "-3.5", "(-3)": misfit, "()": misfit,
			"NaN": "NaN", "-inf": "-Inf", "1e999": misfit, "1,2.3": misfit, "1.2.3": misfit, "--1": misfit,
		},
		"DECIMAL(6,2)": {"1.234,50": "1234.5", "1.005": misfit, "12345": misfit},
		"BOOLEAN":      {"TRUE": "true", "f": "false", "Yes": "true", "0": "false", "2": misfit},
		"DATE": {
			"2024-01-31": "2024-01-31", "31/01/2024": "2024-01-31", "1/31/2024": "2024-01-31", "01.02.2024": "2024-02-01",
			"2024/1/31": "2024-01-31", "31-JAN-2024": "2024-01-31", "Wednesday, January 31st, 2024": "2024-01-31",
			"20240131": "2024-01-31", "2/2/2024": "2024-02-02", "2024-01-31 00:00:00": "2024-01-31", "3 Sept. 2024": "2024-09-03",
			"2024-01-31 10:00": misfit, "30/02/2024": misfit, "31/01/24": misfit, "45322": misfit, "31/01-2024": misfit,
		},
		"TIMESTAMP": {
			"2024-01-31T10:15:00.5+01:00": "2024-01-31T09:15:00.5Z", "1/31/2024 12:05 AM": "2024-01-31T00:05:00Z",
			"31.01.2024 9:05:30": "2024-01-31T09:05:30Z", "Jan 31, 2024, 1:05:30 PM": "2024-01-31T13:05:30Z",
			"Wed, 31 Jan 2024 10:15:00 GMT": "2024-01-31T10:15:00Z", "31/Jan/2024:10:15:00 -0500": "2024-01-31T15:15:00Z",
			"20240131101500": "2024-01-31T10:15:00Z", "1706696100": "2024-01-31T10:15:00Z", "1706696100500": "2024-01-31T10:15:00.5Z",
			"2024-01-31 10:15 EST": misfit, "1/31/2024 13:05 PM": misfit, "45322.5": misfit,
		},
	} {
		for text, want := range cases {
			o := options{Schema: "v " + typ}
			if want == misfit {
				requireFault(t, columnOf(text), o, fault.Corrupt, `line 2: column "v"`, "--")
			} else {
				assert.Equal(t, []string{want}, mustLoad(t, columnOf(text), o).rows, "%q as %s", text, typ)
			}
		}
	}
}

func TestAmbiguousValuesNameTheFlag(t *testing.T) {
	requireFault(t, columnOf("5", "1,234"), options{}, fault.Schema, "line 3", `"1,234"`, "--decimal-comma")
	requireFault(t, "a;b\nx;1.234\n", options{}, fault.Schema, `"1.234"`, "--decimal-comma")
	requireFault(t, columnOf("1,5", "2.5", "1,234"), options{Schema: "v DOUBLE"}, fault.Schema, "--decimal-comma")
	requireFault(t, columnOf("01/02/2024"), options{}, fault.Schema, `"01/02/2024"`, "--date-format")
	requireFault(t, columnOf("01/02/2024 10:00"), options{Schema: "v TIMESTAMP"}, fault.Schema, "--timestamp-format")
	requireFault(t, "a,b,c\n13/01/2024,01/13/2024,01/02/2024\n", options{}, fault.Schema, "other columns have both")
}

func TestFlagsOrOtherValuesSettleAnAmbiguousOne(t *testing.T) {
	for _, c := range []struct {
		text, want string
		options
	}{
		{columnOf("1,234"), "1.234|∅", options{DecimalComma: new(true)}},
		{columnOf("1,234"), "1234|∅", options{DecimalComma: new(false)}},
		{columnOf("1,234", "2,5"), "1.234|∅", options{}},
		{columnOf("1,234", "2.5"), "1234|∅", options{}},
		{"a;b\n1.234;2,5\n", "1234|2.5|∅", options{}},
		{columnOf("01/02/2024", "13/02/2024"), "2024-02-01|∅", options{}},
		{columnOf("01/02/2024", "02/13/2024"), "2024-01-02|∅", options{}},
		{"a,b\n01/02/2024,02/13/2024 10:00\n", "2024-01-02|2024-02-13T10:00:00Z|∅", options{}},
		{"a,b\n1/2/2024,01/02/2024 10:00\n", "2024-02-01|2024-02-01T10:00:00Z|∅", options{DateFormat: "dd/MM/yyyy"}},
		{columnOf("010224"), "2024-01-02|∅", options{DateFormat: "MMddyy"}},
		{columnOf("2024-01-02"), "2024-02-01|∅", options{DateFormat: "yyyy-dd-MM"}},
		{columnOf("1.2.24 10h05 +01"), "2024-02-01T09:05:00Z|∅", options{TimestampFormat: "d.M.yy HH'h'mm X"}},
		{columnOf("01/02/2024", "soon"), "01/02/2024|∅", options{}},
	} {
		assert.Equal(t, c.want, mustLoad(t, c.text, c.options).rows[0], c.text)
	}
}

func TestAColumnHasOneReadingThroughALongFile(t *testing.T) {
	filler := strings.Repeat("7;2024-05-05\n", 25_000)
	o := options{Schema: "n DOUBLE, d DATE", Mode: format.DropMalformed}
	for _, start := range []string{"n;d\n", "n;d\n" + filler} {
		text := start + "1.234;01/02/2024\n" + filler
		requireFault(t, text, o, fault.Schema, "is ambiguous")

		r := mustLoad(t, text+"2,5;01/13/2024\n2.5;\n1;13/01/2024\n", o)
		assert.Contains(t, r.rows, "1234|2024-01-02")
		assert.Equal(t, "2.5|2024-01-13", r.rows[len(r.rows)-1])
		assert.EqualValues(t, 2, r.tally.Dropped)
	}
}

func TestNulls(t *testing.T) {
	r := mustLoad(t, "n,s\nNA,\\N\n\"\",\"\"\n1,\n", options{Null: []string{"NA", `\N`}})
	assert.Equal(t, "struct<n: long, s: string, _rescued: string>", r.schema.String())
	assert.Equal(t, []string{"∅|∅|∅", "∅||∅", "1|∅|∅"}, r.rows)
}

func TestTimesWithNoOffsetAreInTheZone(t *testing.T) {
	config := format.Config{Options: options{Schema: "v TIMESTAMP"}, Zone: "America/Santiago"}
	r, err := load(columnOf("2024-09-08 00:30:00"), config) // which its clocks skip
	require.NoError(t, err)
	assert.Equal(t, []string{"2024-09-08T04:30:00Z"}, r.rows)
	assert.True(t, r.tally.UsedZone)

	r, err = load(columnOf("2024-09-08T00:30:00Z"), config)
	require.NoError(t, err)
	assert.False(t, r.tally.UsedZone)
}

func TestNumbersAsTimestampsHaveOneUnit(t *testing.T) {
	text := columnOf("157766400000", "1706696100000", "1706696100")
	r := mustLoad(t, text, options{Types: "v TIMESTAMP"})
	assert.Equal(t, []string{"1975-01-01T00:00:00Z|∅", "2024-01-31T10:15:00Z|∅", `∅|{"v":"1706696100"}`}, r.rows)
	assert.Equal(t, schema.Millis, r.schema.Fields[0].Epoch)

	r = mustLoad(t, columnOf("86400"), options{Schema: "v TIMESTAMP", Epoch: schema.Seconds})
	assert.Equal(t, []string{"1970-01-02T00:00:00Z"}, r.rows)
}

func TestISOTimesAreThoseOfTheStandardLibrary(t *testing.T) {
	var want []string
	const step = 13*24*time.Hour + 3723*time.Second + 1001*time.Microsecond
	for at := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC); at.Year() < 2102; at = at.Add(step) {
		want = append(want, at.Format(time.RFC3339Nano))
	}
	o := options{Schema: "v TIMESTAMP"}
	assert.Equal(t, want, mustLoad(t, columnOf(want...), o).rows)
	for _, text := range []string{"2023-02-29", "2024-04-31", "2024-01-31T24:00:00", "2024-01-31T10:15:00.Z", "2x24-01-31"} {
		requireFault(t, columnOf(text), o, fault.Corrupt, text)
	}
}
