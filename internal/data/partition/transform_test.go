package partition_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/partition"
	. "github.com/millrace-io/millrace/internal/data/schema"
)

var cents = Type{Kind: Decimal, Precision: 9, Scale: 2}

// The hashes are those of Appendix B of Iceberg's table specification.
func TestBucketsAreIcebergs(t *testing.T) {
	for _, c := range []struct {
		typ   Type
		value string
		hash  int32
	}{
		{Of(Int), "34", 2017239379},
		{Of(Long), "34", 2017239379},
		{cents, `"14.20"`, -500754589},
		{Of(Date), `"2017-11-16"`, -653330422},
		{Type{Kind: Time, Unit: Millis}, "81068000", -662762989},
		{Type{Kind: Time, Unit: Micros}, "81068000000", -662762989},
		{millis, `"2017-11-16T14:31:08-08:00"`, -2047944441},
		{Type{Kind: Timestamp, Unit: Micros, Local: true}, `"2017-11-16T22:31:08"`, -2047944441},
		{Type{Kind: Timestamp, Unit: Micros}, `"2017-11-16T22:31:08.000001Z"`, -1207196810},
		{Type{Kind: Timestamp, Unit: Nanos}, `"2017-11-16T22:31:08.000001001Z"`, -1207196810},
		{Of(String), `"iceberg"`, 1210000089},
		{Of(Bytes), `"AAECAw=="`, -188683207},
		{Of(Bytes), `"95w+CWd8S72keT80nLeF5w=="`, 1488055340}, // a UUID
		{Of(String), `""`, 0},
	} {
		got, err := folders(t, "all=bucket(2147483647, c),few=bucket(10, c)", "Asia/Tokyo", c.typ, c.value, "null")
		require.NoError(t, err)
		positive := c.hash & math.MaxInt32
		assert.Equal(t, []string{
			fmt.Sprintf("all=%d/few=%d", positive, positive%10),
			"all=" + partition.NullValue + "/few=" + partition.NullValue,
		}, got, c.value)
	}
}

func TestValuesThatShareABucket(t *testing.T) {
	bucketOf := func(typ Type, value string) []string {
		got, err := folders(t, "k=bucket(2147483647, c)", "", typ, value)
		require.NoError(t, err)
		return got
	}
	assert.Equal(t, bucketOf(Of(Long), "-5"), bucketOf(Of(Int), "-5"))
	assert.Equal(t, bucketOf(Of(Long), "-1"), bucketOf(Type{Kind: Timestamp, Unit: Nanos}, "-1"))
	for decimal, base64 := range map[string]string{"0.00": "AA==", "-0.01": "/w==", "1.27": "fw==", "1.28": "AIA=", "-1.28": "gA==", "-1.29": "/38="} {
		assert.Equal(t, bucketOf(Of(Bytes), `"`+base64+`"`), bucketOf(cents, `"`+decimal+`"`), decimal)
	}
}

func TestTruncationsAreIcebergs(t *testing.T) {
	for _, c := range []struct {
		width       int
		typ         Type
		value, want string
	}{
		{10, Of(Int), "1", "0"},
		{10, Of(Int), "-1", "-10"},
		{10, Of(Long), "-1", "-10"},
		{10, Of(Long), "-10", "-10"},
		{10, Of(Int), "-2147483648", "-2147483650"},
		{10, Of(Long), `"-9223372036854775808"`, "-9223372036854775810"},
		{50, cents, `"10.65"`, "10.50"},
		{50, cents, `"-0.05"`, "-0.50"},
		{3, Of(String), `"iceberg"`, "ice"},
		{2, Of(String), `"é😀x"`, "é😀"},
		{9, Of(String), `"a/b"`, "a%2Fb"},
		{3, Of(String), `""`, partition.NullValue},
		{3, Of(Bytes), `"AQIDBAU="`, "AQID"},
	} {
		term := fmt.Sprintf("k=truncate(%d, c)", c.width)
		got, err := folders(t, term, "", c.typ, c.value)
		require.NoError(t, err)
		assert.Equal(t, []string{"k=" + c.want}, got)
		assert.True(t, parse(t, term).Terms[0].Suits(c.want), c.want)
	}
}

func parse(t *testing.T, terms string) partition.Spec {
	spec, err := partition.Parse([]string{terms}, "")
	require.NoError(t, err)
	return spec
}

func TestTransformsRefuse(t *testing.T) {
	for _, args := range []string{"0, c", "-1, c", "1.5, c", "2147483648, c", "c, 16", "c", "4", "4, c, ms"} {
		_, err := partition.Parse([]string{"k=bucket(" + args + ")"}, "")
		assert.ErrorContains(t, err, "write bucket(n, column), where n is a whole number from 1", args)
	}
	for term, types := range map[string][]Type{
		"k=bucket(4, c)":   {Of(Boolean), Of(Float), Of(Double)},
		"k=truncate(4, c)": {Of(Boolean), Of(Double), Of(Date), millis},
	} {
		for _, typ := range types {
			row := Of(Struct, typ.Named("c"))
			_, err := parse(t, term).Bind(row, row)
			assert.ErrorContains(t, err, `but the column "c" is `+typ.String())
		}
	}
}

func TestTransformsInATablesLayout(t *testing.T) {
	spec := parse(t, "b=BUCKET( 016,c ),t=truncate(10,c)")
	assert.Equal(t, []string{"b=bucket(16, c)", "t=truncate(10, c)"}, spec.Strings())
	assert.False(t, spec.UsesZone())
	for value, suits := range map[string]bool{"0": true, "15": true, "16": false, "07": false, "-1": false, "x": false} {
		assert.Equal(t, suits, spec.Terms[0].Suits(value), value)
	}
	assert.False(t, spec.Terms[1].Suits("longer than ten"))

	row := func(typ Type) Type { return Of(Struct, typ.Named("c")) }
	assert.False(t, spec.Respells(row(Of(Int)), row(Of(Long))))
	assert.True(t, spec.Respells(row(cents), row(Type{Kind: Decimal, Precision: 10, Scale: 3})))
}
