package cast_test

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/column"
	. "github.com/millrace-io/millrace/internal/data/schema"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestExplicit(t *testing.T) {
	const lost, instant = "lost", 1716202199_000000 // 2024-05-20 10:49:59 UTC
	text, micros := Of(String), Type{Kind: Timestamp, Unit: Micros}
	santiago, err := time.LoadLocation("America/Santiago")
	require.NoError(t, err)
	for _, c := range []struct {
		from      Type
		value, to string
		want      any
	}{
		{text, `" -9.5 "`, "DECIMAL(5,2)", "-9.50"},
		{text, `"1.2e2"`, "DECIMAL(5,2)", "120.00"},
		{text, `"` + strings.Repeat("9", 38) + `"`, "DECIMAL(38,0)", strings.Repeat("9", 38)},
		{text, `"1.234"`, "DECIMAL(5,2)", lost},
		{text, `"1000"`, "DECIMAL(5,2)", lost},
		{text, `"1e2000000000"`, "DECIMAL(5,2)", lost},
		{text, `""`, "INT", nil},
		{text, `"-9223372036854775808"`, "BIGINT", math.MinInt64},
		{text, `"9223372036854775808"`, "BIGINT", lost},
		{text, `"128"`, "TINYINT", lost},
		{text, `"0.1"`, "DOUBLE", 0.1},
		{text, `"9007199254740993"`, "DOUBLE", lost},
		{text, `"TRUE"`, "BOOLEAN", true},
		{Of(Double), "0.1", "DECIMAL(5,2)", "0.10"},
		{text, `"2024-05-20T12:49:59+02:00"`, "TIMESTAMP", instant},
		{text, `"2024-05-20 06:49:59"`, "TIMESTAMP", instant},
		{text, `"1716202199000"`, "TIMESTAMP", instant},
		{Of(Long), "1716202199000", "TIMESTAMP", instant},
		{Of(Long), "1716202199", "TIMESTAMP(s)", instant},
		{Of(Double), "1716202199.25", "TIMESTAMP(s)", instant + 250000},
		{Type{Kind: Timestamp, Unit: Millis, Local: true}, "1716187799000", "TIMESTAMP", instant},
		{Of(Long), "1716202199", "TIMESTAMP", lost},
		{Of(Long), "1716202199000000", "TIMESTAMP", lost},
		{Of(Long), "5", "TIMESTAMP(ms)", 5000},
		{text, `"2024-09-08 00:30"`, "TIMESTAMP", 1725769800_000000}, // which the clocks skip
		{text, `"2024-05-20T10:49:59.1234567Z"`, "TIMESTAMP", lost},
		{text, `"2024-05-20T10:49:59Z"`, "TIMESTAMP_NTZ", instant - 4*3600_000000},
		{text, `"2024-05-20"`, "DATE", 19863},
		{Of(Int), "20240520", "DATE", 19863},
		{Of(Int), "19863", "DATE", 19863},
		{Of(Int), "20241320", "DATE", lost},
		{text, `"2024-05-20 10:00"`, "DATE", lost},
		{Of(Long), "-7", "STRING", "-7"},
		{Of(Float), "0.1", "STRING", "0.1"},
		{Of(Boolean), "true", "STRING", "true"},
		{Of(Date), "19863", "STRING", "2024-05-20"},
		{micros, "1716202199500000", "STRING", "2024-05-20T10:49:59.5Z"},
		{Type{Kind: Time, Unit: Millis}, "-90061500", "STRING", "-25:01:01.5"},
	} {
		overrides, err := ParseOverrides("x " + c.to)
		require.NoError(t, err)
		from, to := Of(Struct, c.from.Named("x")), Of(Struct, overrides[0].Type.Named("x"))
		got, bad := cast.Explicit(from, to, santiago)(arrayOf(t, from, `[{"x": null}, {"x": `+c.value+`}]`))
		if c.want == lost {
			require.NotNil(t, bad, "%s as %s", c.value, c.to)
			assert.Equal(t, []any{"x", 1}, []any{bad.Column, bad.Row})
			continue
		}
		require.Nil(t, bad, "%s as %s", c.value, c.to)
		assert.Equal(t, []any{kit.Row{"x": nil}, kit.Row{"x": c.want}}, kit.Values(got), "%s as %s", c.value, c.to)
	}
}

func FuzzTextAsDecimal(f *testing.F) {
	for _, seed := range []string{"1.5", "-0", "1e-4", ".5e3", "00012.3400"} {
		f.Add(seed)
	}
	decimal := Type{Kind: Decimal, Precision: 38, Scale: 4}
	f.Fuzz(func(t *testing.T, text string) {
		for _, to := range []Type{Of(Date), Of(Double), {Kind: Timestamp, Unit: Micros}} {
			_, _ = cast.Explicit(Of(String), to, nil)(column.Repeat(text, 1))
		}
		got, bad := cast.Explicit(Of(String), decimal, nil)(column.Repeat(text, 1))
		want, isNumber := new(big.Rat).SetString(strings.TrimSpace(text))
		if bad == nil && isNumber {
			unscaled := column.Values[decimal128.Num](got)[0].BigInt()
			assert.Zero(t, want.Cmp(new(big.Rat).SetFrac(unscaled, big.NewInt(1e4))), text)
		}
	})
}
