package runs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/pipeline"
)

// status, forget and the workers find a table's schedules and queues by the lists in package protocol.
func TestEveryScheduleIsOneThatIsPolledAndWatched(t *testing.T) {
	all, err := Schedules(t.Context(), []pipeline.Table{{
		Location: "/no/t",
		Ingest:   &pipeline.Ingest{Source: "/no/landing"},
		Stream:   &pipeline.Stream{Source: "list"},
		Compact:  &pipeline.Compact{},
	}})
	require.NoError(t, err)
	require.Len(t, all, len(sections))
	var ids []string
	for _, s := range all {
		ids = append(ids, s.ScheduleID)
		assert.Equal(t, protocol.QueueOf("t", s.ScheduleID), s.Queue)
		assert.Contains(t, protocol.TaskQueues("t"), s.Queue)
	}
	assert.Equal(t, protocol.ScheduleIDs("t"), ids)
}
