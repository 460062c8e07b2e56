package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/millrace-io/millrace/internal/table/ledger"
)

func TestARepeatedBatchIsKnownAndAnotherOfItsRangeIsNot(t *testing.T) {
	batch := func(id string) Commit { return Commit{ID: id, Stream: &Advance{Stream: Stream{ID: "s", Offset: "7"}}} }
	plan := State{}.Apply([]Commit{batch("1")}).Plan([]Commit{batch("1"), batch("2")}, nil)
	assert.Equal(t, []Outcome{Committed, Taken}, outcomes(plan))
	assert.Empty(t, plan.Accepted)
}
