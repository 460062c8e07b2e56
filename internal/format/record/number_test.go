package record_test

import (
	"math/big"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/format/record"
)

func TestWhichNumbersADoubleKeeps(t *testing.T) {
	for text, want := range map[string]bool{
		"0": true, "-0.0": true, "0.1": true, "1e308": true, "5e-324": true, "0.10000000000000001": true, "9007199254740992": true,
		"0.0012345678901234567": true, "0.000000000000000000000": true,
		"9007199254740993": false, "0.10000000000000003999": false, "1e309": false, "1e-400": false, "12345678901234567000": false,
	} {
		n, ok := record.ParseNumber([]byte(text))
		require.True(t, ok, text)
		assert.Equal(t, want, n.FitsFloat(64), text)
	}
}

// FuzzNumber holds the conversions against exact fractions.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"+007", "-.5", "5.", "1.5E3", "-9223372036854775808", "12345678901234567890.125", "1e", "-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		n, ok := record.ParseNumber([]byte(text))
		want, isSmall := new(big.Rat).SetString(text)
		if !ok || !isSmall {
			return
		}
		whole, ok := n.Int(64)
		require.Equal(t, want.IsInt() && want.Num().IsInt64(), ok)
		require.True(t, !ok || whole == want.Num().Int64())

		want.Mul(want, big.NewRat(1000, 1))
		decimal, ok := n.Decimal(38, 3)
		limit := new(big.Int).Exp(big.NewInt(10), big.NewInt(38), nil)
		require.Equal(t, want.IsInt() && want.Num().CmpAbs(limit) < 0, ok)
		require.True(t, !ok || decimal.BigInt().Cmp(want.Num()) == 0)

		double, ok := n.Float(64)
		wantDouble, err := strconv.ParseFloat(text, 64)
		require.Equal(t, err == nil, ok)
		require.Equal(t, wantDouble, double)
	})
}
