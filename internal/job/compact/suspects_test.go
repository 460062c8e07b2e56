package compact_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// mergingTable is a text table that is compacted as a run does it, with no Temporal.
type mergingTable struct {
	*table.Table
	t   *testing.T
	job protocol.CompactJob
}

func newMergingTable(t *testing.T, partitions ...string) mergingTable {
	files, in := planInput(t, textTable(t, partitions...))
	in.Job.Files = 1 // so that a merged file is merged again with any other
	return mergingTable{Table: table.In(files), t: t, job: in.Job}
}

func (m mergingTable) path(name string) string { return filepath.Join(m.Store.Location(), name) }

func (m mergingTable) state() ledger.State {
	state, err := m.Log.CatchUp(m.t.Context())
	require.NoError(m.t, err)
	return state
}

// compact plans one page in a run of its own, and commits each merge in a receipt of its own.
func (m mergingTable) compact(run string) protocol.PlanResult {
	ctx := m.t.Context()
	page, err := compact.Plan(ctx, m.Store, protocol.PlanInput{Job: m.job}, stage.NewID(run))
	require.NoError(m.t, err)
	for _, task := range page.Tasks {
		merged, err := compact.Stage(ctx, m.Store, protocol.MergeInput{Job: m.job, Task: task, Memory: 16 << 20}, stage.NewID(run))
		require.NoError(m.t, err)
		state := m.state()
		plan := state.Plan([]ledger.Commit{{ID: merged.ID, Merged: merged.Merged}}, nil)
		require.Len(m.t, plan.Accepted, 1)
		refused, err := m.Log.Publish(ctx, state, plan.Accepted, plan.Rechecks)
		require.NoError(m.t, err)
		require.Empty(m.t, refused)
	}
	return page
}

// contents returns the text of each file in a partition.
func (m mergingTable) contents(partition string) (texts []string) {
	entries, err := m.Store.List(m.t.Context(), partition)
	require.NoError(m.t, err)
	for _, e := range entries {
		text, err := store.ReadFile(m.t.Context(), m.Store, e.Path)
		require.NoError(m.t, err)
		texts = append(texts, string(text))
	}
	return texts
}

// Hive names the files of each insert alike.
func TestANewFileWithTheNameOfAMergedInputIsMerged(t *testing.T) {
	for name, text := range map[string]string{"the same size": "new\n", "another size": "newer\n"} {
		t.Run(name, func(t *testing.T) {
			m := newMergingTable(t, "k=1")
			m.compact("0000000a")
			kit.Put(t, m.path("k=1/000000_0"), 60, []byte(text)) // a minute after the first

			page := m.compact("0000000b")

			assert.Zero(t, page.Found.Left.Count)
			contents := m.contents("k=1")
			require.Len(t, contents, 1)
			assert.ElementsMatch(t, []string{"row", "row", strings.TrimSpace(text)}, strings.Fields(contents[0]))
		})
	}
}

func TestARestoredInputIsLeftAloneAfterItsReceiptWasArchived(t *testing.T) {
	m := newMergingTable(t, "k=1", "k=2", "k=3") // the log keeps its last receipt, so that must be another partition's
	m.compact("0000000a")
	receipt := m.path("_millrace/log/000000000001")
	require.FileExists(t, receipt)
	require.NoError(t, m.Log.Fold(t.Context(), m.state()))
	require.NoFileExists(t, receipt)

	// A copy has the input's bytes, and a version of its own.
	restored := m.path("k=1/000000_0")
	require.NoError(t, os.WriteFile(restored, []byte("row\n"), 0o644))
	kit.Put(t, m.path("k=1/later"), 0, []byte("later\n"))

	page := m.compact("0000000b")

	require.Equal(t, 1, page.Found.Left.Count)
	left := page.Found.Left.Named[0]
	assert.EqualValues(t, "k=1/000000_0", left.Path)
	assert.Contains(t, left.Cause, "are in the table twice")
	assert.FileExists(t, restored)
	assert.NoFileExists(t, m.path("k=1/later"))
	assert.ElementsMatch(t, []string{"row", "row", "row", "later"}, strings.Fields(strings.Join(m.contents("k=1"), "")))
}
