package calendar_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/calendar"
)

// The expected values are those of RebaseDateTime in Spark 4.

func TestDaysAreRebasedAsInSpark(t *testing.T) {
	for hybrid, want := range map[int32]int32{
		-800000: -799996, -719164: -719162, -682945: -682944, -354226: -354231, -171596: -171605, -171595: -171605,
		-141428: -141438, -141427: -141427, 19863: 19863,
	} {
		assert.Equal(t, want, calendar.RebaseDays(hybrid), hybrid)
	}
}

func TestTimestampsAreRebasedAsInSpark(t *testing.T) {
	hybrid := []int64{-62135683200000000, -30000000000123456, -3000000000000000, -2208988800000001, -2208988800000000}
	for name, want := range map[string][]int64{
		"UTC":                 {-62135510400000000, -30000518400123456, -3000000000000000, -2208988800000001, -2208988800000000},
		"+02:00":              {-62135510400000000, -30000518400123456, -3000000000000000, -2208988800000001, -2208988800000000},
		"America/Los_Angeles": {-62135510822000000, -30000518822123456, -3000000422000000, -2208988800000001, -2208988800000000},
		"Asia/Kolkata":        {-62135511808000000, -30000519808123456, -2999999470000000, -2208988270000001, -2208988800000000},
		"Europe/Paris":        {-62135507361000000, -30000515361123456, -2999996961000000, -2208985761000001, -2208988800000000},
		"Asia/Singapore":      {-62135506525000000, -30000514525123456, -2999996125000000, -2208984925000001, -2208988800000000},
	} {
		zone, err := calendar.WriterZone(map[string]string{calendar.ZoneKey: name}, "Asia/Tokyo")
		require.NoError(t, err)
		for i, micros := range hybrid {
			assert.Equal(t, want[i], zone.Rebase(micros, 1e6), "%s %d", name, micros)
		}
	}
	_, err := calendar.WriterZone(nil, "Mars/Olympus")
	assert.ErrorContains(t, err, "unknown time zone")
}

func TestMarkers(t *testing.T) {
	assert.False(t, calendar.IsHybrid(nil))
	assert.True(t, calendar.IsHybrid(map[string]string{calendar.VersionKey: "2.4.8"}))
	assert.False(t, calendar.IsHybrid(map[string]string{calendar.VersionKey: "3.0.1"}))
	assert.True(t, calendar.IsHybridInt96(map[string]string{calendar.VersionKey: "3.0.1"}))
	assert.True(t, calendar.IsHybrid(map[string]string{calendar.VersionKey: "3.5.0", calendar.LegacyKey: ""}))
}
