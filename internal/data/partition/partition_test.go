package partition_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/partition"
	. "github.com/millrace-io/millrace/internal/data/schema"
)

var millis = Type{Kind: Timestamp, Unit: Millis}

// folders routes rows of one column, c, and returns each row's folder.
func folders(t *testing.T, terms, zone string, typ Type, values ...string) ([]string, error) {
	t.Helper()
	spec, err := partition.Parse([]string{terms}, zone)
	require.NoError(t, err)
	row := Of(Struct, typ.Named("c"))
	if _, err := spec.Mark(row); err != nil {
		return nil, err
	}
	binding, err := spec.Bind(row, row)
	require.NoError(t, err)
	text := `[{"c":` + strings.Join(values, `},{"c":`) + `}]`
	batch, _, err := array.FromJSON(memory.DefaultAllocator, row.Arrow(), strings.NewReader(text))
	require.NoError(t, err)
	groups, err := binding.Router(limits.Limits{}).Route(batch.Data(), batch.Data())
	got := make([]string, len(values))
	for _, g := range groups {
		assert.IsIncreasing(t, g.Rows)
		for _, r := range g.Rows {
			got[r] = g.Folder
		}
	}
	return got, err
}

func TestFolderNames(t *testing.T) {
	const at = "1716202199999" // 2024-05-20 10:49:59.999 UTC
	for _, c := range []struct {
		terms, zone string
		typ         Type
		value, want string
	}{
		{"y=year(c),m=month(c),d=day(c),h=hour(c)", "", millis, at, "y=2024/m=2024-05/d=2024-05-20/h=2024-05-20-10"},
		{"dt=format(c, yyyyMMdd),hour=format(c, HH)", "", millis, at, "dt=20240520/hour=10"},
		{"k=format(c, yy/M/d'T,'H:mm:ss DDD)", "", millis, at, "k=24%2F5%2F20T,10%3A49%3A59 141"},
		{"k=minutes(c, 15)", "", millis, at, "k=2024-05-20-10-45"},
		{"k=minutes(c, 360)", "Asia/Tokyo", millis, at, "k=2024-05-20-18-00"},
		{"k=hour(c)", "Asia/Kathmandu", millis, at, "k=2024-05-20-16"},
		{"k=day(c)", "Pacific/Kiritimati", millis, at, "k=2024-05-21"},
		{"k=hour(c)", "", millis, "-1", "k=1969-12-31-23"},
		{"k=hour(c)", "", millis, "null", "k=__HIVE_DEFAULT_PARTITION__"},
		{"k=hour(c)", "", Type{Kind: Timestamp, Unit: Nanos}, at + "999999", "k=2024-05-20-10"},
		{"k=hour(c)", "Asia/Tokyo", Type{Kind: Timestamp, Unit: Millis, Local: true}, at, "k=2024-05-20-10"},
		{"k=day(c)", "America/Los_Angeles", Of(Date), "19863", "k=2024-05-20"},
		{"k=hour(c)", "", Of(Long), at, "k=2024-05-20-10"},
		{"k=hour(c, s)", "", Of(Int), "1716202199", "k=2024-05-20-10"},
		{"k=hour(c, seconds)", "", Of(Double), "1716202199.5", "k=2024-05-20-10"},
		{"k=format(c, HH, us)", "", Of(Long), at + "000", "k=10"},
		{"k=hour(c)", "Europe/Berlin", Of(String), `"2024-05-20T10:49:59.123Z"`, "k=2024-05-20-12"},
		{"k=hour(c)", "", Of(String), `"2024-05-20 01:00:00+0530"`, "k=2024-05-19-19"},
		{"k=hour(c)", "", Of(String), `"2024-05-20T23:00-01:00[Atlantic/Cape_Verde]"`, "k=2024-05-21-00"},
		{"k=hour(c)", "Europe/Berlin", Of(String), `"2024-05-20T10:49"`, "k=2024-05-20-10"},
		{"k=day(c)", "Europe/Berlin", Of(String), `"20240229"`, "k=2024-02-29"},
		{"k=hour(c)", "America/Santiago", Of(String), `"2024-09-08T00:30"`, "k=2024-09-08-01"},
		{"k=hour(c)", "America/Santiago", Of(String), `"2024-09-08T04:30Z"`, "k=2024-09-08-01"},
		{"k=hour(c, yyyyMMddHHmm)", "America/Santiago", Of(Long), "202409080030", "k=2024-09-08-01"},
		{"k=hour(c)", "", Of(String), `"` + at + `"`, "k=2024-05-20-10"},
		{"k=hour(c, s)", "", Of(String), `"1716202199"`, "k=2024-05-20-10"},
		{"k=day(c, yyyyMMdd)", "America/Los_Angeles", Of(Int), "20240520", "k=2024-05-20"},
		{"k=day(c, days)", "America/Los_Angeles", Of(Int), "19863", "k=2024-05-20"},
		{"k=day(c)", "", Of(String), `""`, "k=__HIVE_DEFAULT_PARTITION__"},
		{"c", "", Of(String), `""`, "c=__HIVE_DEFAULT_PARTITION__"},
		{"c", "", Of(String), `"../../etc"`, "c=..%2F..%2Fetc"},
		{"C", "", Of(Boolean), "true", "C=true"},
		{"c", "", Of(Long), "-7", "c=-7"},
		{"c", "", Of(Double), "2", "c=2.0"},
		{"c", "", Of(Float), "0.1", "c=0.1"},
		{"c", "", Type{Kind: Decimal, Precision: 5, Scale: 2}, `"-0.50"`, "c=-0.50"},
		{"c", "", Of(Date), "19863", "c=2024-05-20"},
		{"c", "Asia/Tokyo", millis, at, "c=2024-05-20 10%3A49%3A59.999"},
		{"k=c.os", "", Of(Struct, Of(String).Named("os")), `{"os":"ios"}`, "k=ios"},
		{"k=c.os", "", Of(Struct, Of(String).Named("os")), `null`, "k=__HIVE_DEFAULT_PARTITION__"},
	} {
		got, err := folders(t, c.terms, c.zone, c.typ, c.value)
		require.NoError(t, err, c.terms)
		assert.Equal(t, []string{c.want}, got)
	}
}

func TestEscapingIsHives(t *testing.T) {
	var ascii []byte
	for c := range byte(128) {
		ascii = append(ascii, c)
	}
	value, _ := json.Marshal(string(ascii) + "é")
	got, err := folders(t, "c", "", Of(String), string(value))
	require.NoError(t, err)
	assert.Equal(t, "c=%00%01%02%03%04%05%06%07%08%09%0A%0B%0C%0D%0E%0F%10%11%12%13%14%15%16%17%18%19%1A%1B%1C%1D%1E%1F"+
		" !%22%23$%25&%27()%2A+,-.%2F0123456789%3A;<%3D>%3F@ABCDEFGHIJKLMNOPQRSTUVWXYZ%5B%5C%5D%5E_`"+
		"abcdefghijklmnopqrstuvwxyz%7B|}~%7Fé", got[0])
}

func TestClockChangesWithinOneBatch(t *testing.T) {
	got, err := folders(t, "k=hour(c)", "Europe/Berlin", millis, `"2024-03-31T00:59:59Z"`, `"2024-03-31T01:00:00Z"`,
		`"2024-10-27T00:30:00Z"`, `"2024-10-27T01:30:00Z"`, `"2024-03-31T00:00:00Z"`, `"2300-07-01T00:00:00Z"`)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"k=2024-03-31-01", "k=2024-03-31-03", "k=2024-10-27-02", "k=2024-10-27-02", "k=2024-03-31-01", "k=2300-07-01-02",
	}, got)
}

func TestManyFoldersKeepTheirRows(t *testing.T) {
	var values, want []string
	for i := range 5000 {
		a, b := i*7919%61, i*104729%53
		values, want = append(values, fmt.Sprintf(`{"a":%d,"b":%d}`, a, b)), append(want, fmt.Sprintf("a=%d/b=%d", a, b))
	}
	got, err := folders(t, "a=c.a,b=c.b", "", Of(Struct, Of(Int).Named("a"), Of(Int).Named("b")), values...)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestRowsThatNameNoFolder(t *testing.T) {
	for _, c := range []struct {
		terms       string
		typ         Type
		value, want string
	}{
		{"k=nope", Of(Struct, Of(Int).Named("a"), Of(Int).Named("b")), "null", `no column "nope" to partition by; the columns are: c.a, c.b`},
		{"c", Of(List, Of(Int)), "null", "not a single value"},
		{"k=day(c)", Of(Boolean), "true", "needs a time"},
		{"c=day(c)", millis, "0", `would hide the column "c"`},
		{"c", Of(String), `"` + strings.Repeat("/", 85) + `"`, "too long for a folder name"},
		{"c", Of(Bytes), `"/w=="`, "is not text"},
		{"k=day(c)", Of(Long), "1716202199999000", "as in day(c, us)"},
		{"k=day(c, yyyyMMdd)", Of(Int), "20230229", "no time in the form yyyyMMdd"},
		{"k=day(c)", Of(String), `"1716202199"`, "not an ISO 8601"},
		{"k=day(c)", Of(Double), `"NaN"`, "outside the years"},
		{"k=day(c)", Of(String), `"2023-02-29"`, "not an ISO 8601"},
		{"k=day(c)", Of(String), `"05/20/2024"`, "not an ISO 8601"},
		{"k=day(c)", Of(String), `"2024-05-20T10:00 PST"`, "not an ISO 8601"},
	} {
		_, err := folders(t, c.terms, "", c.typ, c.value)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, fault.Partition, fault.AsFile(err).Kind)
	}
}

func TestOnlyAColumnWithTheKeysNameLeavesTheFile(t *testing.T) {
	spec, err := partition.Parse([]string{"region", "sensor=name"}, "")
	require.NoError(t, err)
	row, err := spec.Mark(Of(Struct, Of(String).Named("name"), Of(String).Named("region")))
	require.NoError(t, err)
	assert.False(t, row.Fields[0].InFolder)
	assert.True(t, row.Fields[1].InFolder)
}

func TestParse(t *testing.T) {
	spec, err := partition.Parse([]string{" a = a ,dt=FORMAT(ts", "yyyyMMdd)", "h=hour( ts , ms )", "m=minutes(ts,5,s)"}, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "dt=format(ts, yyyyMMdd)", "h=hour(ts)", "m=minutes(ts, 5, seconds)"}, spec.Strings())

	for terms, want := range map[string]string{
		"hour(ts)":               "needs a key",
		"k=week(ts)":             `unknown function "week"`,
		"k=hour(ts":              `lacks its ")"`,
		"k=hour(ts, weeks)":      "not a unit",
		"k=minutes(ts, 7)":       "divides a day",
		"k=format(ts)":           "write minutes",
		"k=format(ts, YYYY)":     "holds YYYY",
		"k=format(ts, 'yyyyMM')": "without quotes",
		"a,A=b":                  "given twice",
		"_k=a":                   "readers ignore",
		"../k=a":                 "readers ignore",
		"a/b=c":                  "cannot be a folder's key",
		"a.b":                    "as in key=a.b",
		"a,":                     "write column",
	} {
		_, err := partition.Parse([]string{terms}, "")
		assert.ErrorContains(t, err, want, terms)
	}
	for _, zone := range []string{"Local", "Mars/Olympus", "../etc"} {
		_, err := partition.Parse(nil, zone)
		assert.ErrorContains(t, err, "unknown time zone")
	}
}
