package format_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/format"
)

func TestALimitOnBadRecordsIsACountOrAShare(t *testing.T) {
	twoOfHundred := format.Tally{Corrupt: 1, Dropped: 1, Good: 98}
	for text, allowed := range map[string]bool{"": true, "0": false, "1": false, "2": true, "0%": false, "1.9%": false, "2 %": true, "100%": true} {
		limit, err := format.ParseBadLimit(text)
		require.NoError(t, err)
		assert.Equal(t, allowed, limit.Excess(twoOfHundred) == "", text)
		assert.Empty(t, limit.Excess(format.Tally{}), text)
	}
	for _, text := range []string{"-1", "0.5", "101%", "NaN%", "%", "ten"} {
		_, err := format.ParseBadLimit(text)
		assert.Error(t, err, text)
	}
}
