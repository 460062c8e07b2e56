package protocol_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/protocol"
)

func TestNoTwoTablesOrOneOffRunsShareATaskQueue(t *testing.T) {
	var queues []string
	for _, table := range []string{"a", "b"} {
		queues = append(queues, protocol.TaskQueues(table)...)
		queues = append(queues, protocol.NewID(table, protocol.OneOff), protocol.NewID(table, protocol.OneOff))
	}
	assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(queues))), queues)
}
