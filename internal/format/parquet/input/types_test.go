package input_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/calendar"
	"github.com/millrace-io/millrace/internal/format"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func int32s(logical pqschema.LogicalType, values ...int32) crafted {
	return single(leaf("c", required, types.Int32, logical), values)
}

func int64s(logical pqschema.LogicalType, values ...int64) crafted {
	return single(leaf("c", required, types.Int64, logical), values)
}

func texts(logical pqschema.LogicalType, values ...string) crafted {
	return single(leaf("c", required, types.ByteArray, logical), values)
}

func fixeds(logical pqschema.LogicalType, values ...string) crafted {
	return single(fixed(len(values[0]), logical), values)
}

// int96s takes pairs of a day since 1970 and a nanosecond of it.
func int96s(pairs ...[2]int64) crafted {
	values := make([]parquet.Int96, len(pairs))
	for i, pair := range pairs {
		binary.LittleEndian.PutUint64(values[i][:], uint64(pair[1]))
		binary.LittleEndian.PutUint32(values[i][8:], uint32(pair[0]+2_440_588))
	}
	return single(leaf("c", required, types.Int96, nil), values)
}

func (c crafted) with(keys map[string]string) crafted {
	c.keys = keys
	return c
}

var (
	integer = pqschema.NewIntLogicalType
	decimal = pqschema.NewDecimalLogicalType
	stamp   = pqschema.NewTimestampLogicalType
)

func micros(year int, month time.Month, day int) int {
	return int(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMicro())
}

func TestTypes(t *testing.T) {
	ones := strings.Repeat("\xff", 20)
	for _, c := range []struct {
		file   crafted
		typ    string
		want   []any
		notice string
	}{
		{int32s(integer(8, true), -128, 127), "int", []any{-128, 127}, "read as INT"},
		{int32s(integer(16, false), 65535), "int", []any{65535}, "read as INT"},
		{int32s(integer(32, true), -1), "int", []any{-1}, ""},
		{int32s(integer(32, false), -1), "long", []any{math.MaxUint32}, "read as BIGINT"},
		{int64s(integer(64, false), -1), "decimal(20,0)", []any{"18446744073709551615"}, "DECIMAL(20,0)"},
		{int32s(decimal(4, 2), -9999), "decimal(4,2)", []any{"-99.99"}, ""},
		{int64s(decimal(18, 1), 15), "decimal(18,1)", []any{"1.5"}, ""},
		{texts(decimal(38, 0), "\x80", "\x01"+strings.Repeat("\x00", 8), ones), "decimal(38,0)", []any{"-128", "18446744073709551616", "-1"}, ""},
		{fixeds(decimal(20, 2), ones[:9]), "decimal(20,2)", []any{"-0.01"}, ""},
		{fixeds(decimal(45, 3), ones, "\x01"+ones[1:]), "string", []any{"-0.001", "11417981541647679048466287755595961091061972.991"}, "exact STRING"},
		{
			fixeds(pqschema.Float16LogicalType{}, "\x00\x3c", "\x01\x80", "\xff\x7b", "\x00\xfc", "\x00\x7e"),
			"float", []any{1.0, -0x1p-24, 65504.0, math.Inf(-1), "NaN"}, "FLOAT16",
		},
		{fixeds(pqschema.UUIDLogicalType{}, "0123456789abcdef"), "string", []any{"30313233-3435-3637-3839-616263646566"}, "UUID"},
		{texts(pqschema.EnumLogicalType{}, "A"), "string", []any{"A"}, "ENUM"},
		{texts(pqschema.JSONLogicalType{}, "{}"), "string", []any{"{}"}, "JSON"},
		{texts(pqschema.BSONLogicalType{}, "\xff"), "bytes", []any{[]byte{0xff}}, "BSON"},
		{texts(nil, "\xff", ""), "bytes", []any{[]byte{0xff}, []byte{}}, ""},
		{fixeds(nil, "ab", "cd"), "bytes", []any{[]byte("ab"), []byte("cd")}, ""},
		{int32s(pqschema.DateLogicalType{}, -719162), "date", []any{-719162}, ""},
		{int32s(pqschema.NewTimeLogicalType(true, pqschema.TimeUnitMillis), 5), "time-millis", []any{5}, "millis since midnight"},
		{int64s(pqschema.NewTimeLogicalType(false, pqschema.TimeUnitNanos), 5), "time-nanos", []any{5}, "nanos since midnight"},
		{int64s(stamp(true, pqschema.TimeUnitMillis), -1), "timestamp-millis", []any{-1}, ""},
		{int64s(stamp(false, pqschema.TimeUnitMicros), 1), "local-timestamp-micros", []any{1}, ""},
		{int64s(stamp(true, pqschema.TimeUnitNanos), 1), "timestamp-nanos", []any{1}, "as BIGINT"},
		{
			int96s([2]int64{-719162, 0}, [2]int64{2932896, 1000}, [2]int64{0, -1000}),
			"timestamp-micros", []any{micros(1, 1, 1), micros(9999, 12, 31) + 1, -1}, "INT96",
		},
		{
			fixeds(pqschema.IntervalLogicalType{}, "\x01\x00\x00\x00\x02\x00\x00\x00\xff\xff\xff\xff"),
			"struct<months: long, days: long, milliseconds: long>", []any{kit.Row{"months": 1, "days": 2, "milliseconds": math.MaxUint32}}, "INTERVAL",
		},
		{
			crafted{fields: []pqschema.Node{leaf("c", optional, types.Int32, pqschema.NullLogicalType{})}, columns: []stored{{[]int32{}, []int16{0}, nil}}},
			"null", []any{nil}, "",
		},
	} {
		got := mustRead(t, c.file.bytes(t), format.Config{})
		assert.Equal(t, "struct<c: "+c.typ+">", got.schema)
		assert.Equal(t, c.want, got.valuesOf(), c.typ)
		assert.Equal(t, c.notice == "", len(got.tally.Notices) == 0, c.typ)
		assert.Contains(t, strings.Join(got.tally.Notices, "\n"), c.notice)
	}
}

func TestNoValueIsChangedToFit(t *testing.T) {
	text := pqschema.StringLogicalType{}
	for cause, c := range map[string]crafted{
		`row 2: column "c": 256 is outside`:       int32s(integer(8, false), 255, 256),
		`row 1: column "c": a decimal has more`:   int32s(decimal(2, 0), -100),
		"more than the 38 digits":                 texts(decimal(38, 0), "\x00"+strings.Repeat("\xff", 16)),
		`row 2: column "c": the string "\xff" is`: texts(text, "a", "\xff"),
		`the string "\xc3" is not UTF-8`:          texts(text, "\xc3", "\xa9"),
		"nanoseconds into its day":                int96s([2]int64{0, 1 << 60}),
	} {
		requireRefusal(t, c.bytes(t), format.Config{}, fault.Corrupt, cause)
	}
	requireRefusal(t, int96s([2]int64{0, 1}).bytes(t), format.Config{}, fault.Schema, "if --types makes the column BIGINT")
	requireRefusal(t, int96s([2]int64{1 << 30, 0}).bytes(t), format.Config{}, fault.Schema, "64 bits of micros cannot hold")
	requireRefusal(t, int96s([2]int64{-719162, 0}).bytes(t), withTypes("c BIGINT"), fault.Schema, "64 bits of nanos cannot hold")
}

func TestTypesKeepsWhatWouldBeRefused(t *testing.T) {
	assert.Equal(t, []any{86_400_000_000_001}, mustRead(t, int96s([2]int64{1, 1}).bytes(t), withTypes("C BIGINT")).valuesOf())

	list := group("c", required, plain, leaf("names", repeated, types.ByteArray, pqschema.StringLogicalType{}))
	data := crafted{fields: []pqschema.Node{list}, columns: []stored{{[]string{"\xff"}, []int16{1}, []int16{0}}}}.bytes(t)
	assert.Equal(t, []any{kit.Row{"names": []any{[]byte{0xff}}}}, mustRead(t, data, withTypes("c.names ARRAY<BINARY>")).valuesOf())
}

func TestAnUnknownLogicalTypeIsReadAsItIsStored(t *testing.T) {
	data := fixeds(pqschema.Float16LogicalType{}, "ab").bytes(t)
	const float16, future = "\x01c\x6c\xfc\x00\x00", "\x01c\x6c\x9c\x00\x00" // the name, and member 15 or 9 of the union
	require.Contains(t, string(data), float16)
	got := mustRead(t, bytes.Replace(data, []byte(float16), []byte(future), 1), format.Config{})
	assert.Equal(t, []any{[]byte("ab")}, got.valuesOf())
	assert.Contains(t, got.tally.Notices[0], `column "c": a logical type that Millrace does not know`)
}

func TestSparksLegacyCalendarIsUndone(t *testing.T) {
	const julianYearOne, yearOne, microsPerDay = -719164, -719162, 86_400_000_000
	legacy := map[string]string{calendar.VersionKey: "3.5.0", calendar.LegacyKey: "", calendar.ZoneKey: "UTC"}
	old := map[string]string{calendar.VersionKey: "2.4.8"}
	date := int32s(pqschema.DateLogicalType{}, julianYearOne, 0)
	int96 := int96s([2]int64{julianYearOne, 0})
	unmoved := []any{julianYearOne * microsPerDay}
	for name, c := range map[string]struct {
		file     crafted
		want     []any
		usedZone bool
	}{
		"a marked date":        {date.with(legacy), []any{yearOne, 0}, false},
		"a date of Spark 2":    {date.with(old), []any{yearOne, 0}, false},
		"a date of Spark 3":    {date.with(map[string]string{calendar.VersionKey: "3.5.0"}), []any{julianYearOne, 0}, false},
		"a marked timestamp":   {int64s(stamp(true, pqschema.TimeUnitMillis), julianYearOne*86_400_000).with(legacy), []any{micros(1, 1, 1) / 1000}, false},
		"one with no zone":     {int64s(stamp(false, pqschema.TimeUnitMicros), julianYearOne*microsPerDay).with(legacy), unmoved, false},
		"INT96 of Spark 2":     {int96.with(old), []any{micros(1, 1, 1)}, true},
		"INT96 with no marker": {int96.with(legacy), unmoved, false},
	} {
		got := mustRead(t, c.file.bytes(t), format.Config{})
		assert.Equal(t, c.want, got.valuesOf(), name)
		assert.Equal(t, c.usedZone, got.tally.UsedZone, name)
	}
	assert.Contains(t, mustRead(t, date.with(old).bytes(t), format.Config{}).tally.Notices[0], "Spark's legacy calendar")

	nowhere := map[string]string{calendar.VersionKey: "2.4.8", calendar.ZoneKey: "Nowhere"}
	requireRefusal(t, int96.with(nowhere).bytes(t), format.Config{}, fault.Unsupported, `unknown time zone "Nowhere"`)
	assert.Equal(t, []any{0}, mustRead(t, int96s([2]int64{0, 0}).with(nowhere).bytes(t), format.Config{}).valuesOf())
}
