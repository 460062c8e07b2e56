package isotime_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/isotime"
)

func TestATimeGoesForwardInAGapAndIsTheEarlierInAnOverlap(t *testing.T) {
	for _, c := range [][3]string{
		{"America/Santiago", "2024-09-08T00:30:00", "2024-09-08T01:30:00-03:00"},
		{"America/Santiago", "2024-04-06T23:30:00", "2024-04-06T23:30:00-03:00"},
		{"Europe/Berlin", "2024-03-31T02:30:00", "2024-03-31T03:30:00+02:00"},
		{"Europe/Berlin", "2024-03-31T03:00:00", "2024-03-31T03:00:00+02:00"},
		{"Europe/Berlin", "2024-10-27T02:30:00", "2024-10-27T02:30:00+02:00"},
		{"Europe/Berlin", "2024-10-27T03:00:00", "2024-10-27T03:00:00+01:00"},
		{"Australia/Lord_Howe", "2024-10-06T02:15:00", "2024-10-06T02:45:00+11:00"},
		{"Pacific/Apia", "2011-12-30T12:00:00", "2011-12-31T12:00:00+14:00"},
	} {
		zone, err := time.LoadLocation(c[0])
		require.NoError(t, err)
		wall, _ := isotime.Parse([]byte(c[1]))
		assert.Equal(t, c[2], time.Unix(isotime.Instant(wall.Wall, zone), 0).In(zone).Format(time.RFC3339), c)
	}
}
