package compact_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// A table is looked through whole only when it is made, and the other may have been made since.
func TestARunPlansNothingThatAnotherTableCouldMergeToo(t *testing.T) {
	for _, c := range []struct{ table, other, want string }{
		{"dt=1", "", "/table --where dt=1"},
		{"sub", "", "which is a Millrace table"},
		{"", "dt=1", "holds the Millrace table dt=1"},
	} {
		root := textTable(t, filepath.Join(c.table, c.other))
		kit.Put(t, filepath.Join(root, c.other, "_millrace/log/000000000000"), 0, nil)
		in := protocol.PlanInput{Job: protocol.CompactJob{Format: protocol.Text, TargetSize: 1 << 20}}
		_, err := compact.Plan(t.Context(), store.Open(filepath.Join(root, c.table)), in, "run-1")
		assert.ErrorContains(t, err, c.want)
	}
}
