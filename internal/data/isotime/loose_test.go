package isotime_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

func TestLooseSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"2024":                              "2024-01-01T00:00:00Z",
		"2024-5":                            "2024-05-01T00:00:00Z",
		"2024/05/02":                        "2024-05-02T00:00:00Z",
		"2024-5-2T":                         "2024-05-02T00:00:00Z",
		"2024-5-2 1:2:3.25":                 "2024-05-02T01:02:03.25Z",
		"2024-05-02 10:00:00 GMT":           "2024-05-02T10:00:00Z",
		"2024-05-02 10:00:00UTC+5:30":       "2024-05-02T04:30:00Z",
		"2024-05-02 10:00:00-1":             "2024-05-02T11:00:00Z",
		"2024-05-02 10:00:00 Europe/Berlin": "2024-05-02T08:00:00Z",
		"2024-05-02 10:00:00 CST":           "",
		"2024-05-02 10:00:00 PM":            "",
		"2024-05-02 10:00:00+25":            "",
		"2024-2-30":                         "",
	} {
		got, ok := isotime.ParseLoose([]byte(text))
		if assert.Equal(t, want != "", ok, text) && ok {
			assert.Equal(t, want, time.Unix(got.Wall-got.Offset, got.Nanos).UTC().Format(time.RFC3339Nano))
		}
	}
}

// FuzzSpellings checks that the parsers agree wherever several take a text.
func FuzzSpellings(f *testing.F) {
	for _, seed := range []string{"2024-05-20", "2024-5-2 1:2:3.25 GMT+1", "2024-02-29T23:59:59.123456789-05:30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, isISO := isotime.Parse([]byte(text))
		if got, ok := isotime.ParseLoose([]byte(text)); ok && isISO {
			require.Equal(t, want, got)
		}
		if got, ok := isotime.ParsePlain([]byte(text)); ok {
			require.Equal(t, want, got)
		}
	})
}
