package partition_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/partition"
)

// FuzzTerms checks that terms mean the same once spelt, since a table keeps them in that form.
func FuzzTerms(f *testing.F) {
	for _, seed := range []string{"a", "k=a.b, dt=day(ts, s)", "m=minutes(ts, 15)", "b=bucket(16, a.b),t=truncate(4, s)", "dt=format(ts, yyyy-MM-dd'T'HH),h=hour(ts)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := partition.Parse([]string{text}, "")
		if err != nil {
			return
		}
		again, err := partition.Parse(spec.Strings(), "")
		require.NoError(t, err, spec.Strings())
		require.Equal(t, spec.Strings(), again.Strings())
		for i, term := range spec.Terms {
			require.Equal(t, [2]string{term.Key, term.Column}, [2]string{again.Terms[i].Key, again.Terms[i].Column})
		}
	})
}

func FuzzDatePattern(f *testing.F) {
	for _, seed := range []string{"yyyy/MM/dd", "'dt='yyyyMMdd/HH", "yyyy"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if folders, err := partition.Recent(text, time.Date(2024, 3, 1, 0, 30, 0, 0, time.UTC), time.Hour); err == nil {
			require.NotEmpty(t, folders)
		}
	})
}
