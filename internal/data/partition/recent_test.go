package partition_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/partition"
)

func TestRecent(t *testing.T) {
	berlin, err := partition.LoadZone("Europe/Berlin")
	require.NoError(t, err)
	now := time.Date(2024, 4, 1, 0, 30, 0, 0, berlin) // the day before had 23 hours
	for _, c := range []struct {
		pattern  string
		lookBack time.Duration
		want     []string
	}{
		{"yyyy/MM/dd", 24 * time.Hour, []string{"2024/03/30", "2024/03/31", "2024/04/01", "2024/04/02"}},
		{"yyyy/M", 24 * time.Hour, []string{"2024/3", "2024/4"}},
		{"dt=yyyyMMdd/hour=HH", time.Hour, []string{"dt=20240331/hour=23", "dt=20240401/hour=00", "dt=20240401/hour=01"}},
		{"'raw'/*/yyyy", 0, []string{"raw/*/2024"}},
	} {
		got, err := partition.Recent(c.pattern, now, c.lookBack)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	for _, pattern := range []string{"YYYY/MM", "yyyy/mm/dd", "yyyy//dd", "../yyyy", "raw/yyyy", "'raw'", "a*/yyyy", "yyyy/MM/dd/HH/mm"} {
		_, err := partition.Recent(pattern, now, 48*time.Hour)
		assert.Error(t, err, pattern)
	}
}
