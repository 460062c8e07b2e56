package compact_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// The test stands in for the workflow and the swap, so that files come and go at known moments.
func TestFilesAfterAreThoseInThePartition(t *testing.T) {
	root := textTable(t, "k=1")
	folder := filepath.Join(root, "k=1")
	table, in := planInput(t, root)
	var run protocol.CompactProgress
	pages := 0
	plan := func() {
		pages++
		page, err := compact.Plan(t.Context(), table, in, fmt.Sprint("run-", pages))
		require.NoError(t, err)
		run.CountPlan(page)
		in.Scan = page.Scan
		in.Again.Partitions = []ledger.Path{"k=1"}
	}
	put := func(files int) {
		for i := range files {
			kit.Put(t, filepath.Join(folder, fmt.Sprint(pages, "-", i)), 0, []byte("row\n"))
		}
	}
	mergeAll := func() {
		files := len(kit.Tree(t, folder))
		require.NoError(t, os.RemoveAll(folder))
		kit.Put(t, filepath.Join(folder, "merged"), 0, []byte("row\n"))
		run.CountMerge("k=1", protocol.Amount{Files: files, Bytes: int64(4 * files)}, 4)
	}

	plan()
	mergeAll()
	put(10)
	plan()
	assert.Equal(t, protocol.Amount{Files: 11, Bytes: 44}, run.Result.After)
	mergeAll()
	plan()
	assert.Equal(t, []protocol.Change{
		{Partition: "k=1", Before: protocol.Amount{Files: 2, Bytes: 8}, After: protocol.Amount{Files: 1, Bytes: 4}},
	}, run.Result.Changes)
	assert.Equal(t, "merged 13 files into 2; 10 arrived during the run", run.Result.Line())
	assert.Empty(t, run.Expected)

	in = protocol.PlanInput{Job: in.Job}
	run = protocol.CompactProgress{}
	put(3)
	plan()
	mergeAll()
	require.NoError(t, os.Remove(filepath.Join(folder, "merged")))
	plan()
	assert.Zero(t, run.Result.After)
	assert.Equal(t, "merged 4 files into 1; 1 removed by someone else during the run", run.Result.Line())
}
