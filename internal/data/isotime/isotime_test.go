package isotime_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

// FuzzParse holds the parser against the standard library's, which knows fewer forms.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2024-05-20", "2024-02-29T23:59:59.123456789+05:30", "20240520 1000Z", "10:00:00,5", "0000-01-01T00:00:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, ok := isotime.ParseTimeOfDay([]byte(text)); ok {
			require.True(t, got.Wall >= 0 && got.Wall < 24*3600 && got.Nanos >= 0 && got.Nanos < 1e9, "%+v", got)
		}
		got, ok := isotime.Parse([]byte(text))
		require.True(t, !ok || got.Nanos >= 0 && got.Nanos < 1e9, "%+v", got)
		want, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return
		}
		if want.UTC().Format(time.RFC3339Nano) == text {
			require.True(t, ok)
		}
		if ok {
			require.Equal(t, [2]int64{want.Unix(), int64(want.Nanosecond())}, [2]int64{got.Wall - got.Offset, got.Nanos})
		}
	})
}
