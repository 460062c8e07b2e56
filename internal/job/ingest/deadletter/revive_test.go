package deadletter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/ingest/deadletter"
	"github.com/millrace-io/millrace/internal/table/ledger"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestReviveComesInBoundedCommitsAndOverwritesNothing(t *testing.T) {
	in, dead := t.TempDir(), t.TempDir()
	c := ledger.Commit{Source: ledger.Source{ID: "s", Root: in}}
	for i := range 600 {
		c.Entries = append(c.Entries, ledger.Entry{FileVersion: ledger.FileVersion{Path: ledger.Path(fmt.Sprint(i))}, Status: ledger.Dead})
	}
	for _, name := range []string{"moved", "replaced", "consumed"} {
		kit.Put(t, filepath.Join(dead, name), 0, []byte("old"))
		c.Entries = append(c.Entries, ledger.Entry{
			FileVersion: ledger.FileVersion{Path: ledger.Path("d/" + name), Version: "3000000000"}, Status: ledger.Dead,
			Copy: ledger.Path(filepath.Join(dead, name)), How: ledger.HowMoved,
		})
	}
	c.Entries = append(c.Entries, ledger.Entry{FileVersion: ledger.FileVersion{Path: "d/consumed"}, Status: ledger.Consumed})
	kit.Put(t, filepath.Join(in, "d/replaced"), 0, []byte("new"))

	state, revived := ledger.State{}.Apply([]ledger.Commit{c}), 0
	for more := true; more; {
		result, err := deadletter.Revive(t.Context(), state, nil, func(func(ledger.Entry)) error { return nil }, []ledger.Pattern{{Text: "**"}})
		require.NoError(t, err)
		require.Less(t, ledger.Size(result.Commit), 48<<10)
		result.Commit.ID = fmt.Sprint("retry-", revived)
		plan := state.Plan([]ledger.Commit{result.Commit}, nil)
		require.Len(t, plan.Accepted, 1)
		state, more, revived = state.Apply(plan.Accepted), result.More, revived+len(result.Commit.Entries)
	}
	assert.Equal(t, 603, revived)
	assert.Equal(t, []string{"d/moved", "d/replaced", string(c.Entries[601].CopyName())}, kit.Tree(t, in))
	assert.Equal(t, []string{"consumed"}, kit.Tree(t, dead))
	kept, err := os.ReadFile(filepath.Join(in, "d/replaced"))
	require.NoError(t, err)
	assert.Equal(t, "new", string(kept))
	back, err := os.Stat(filepath.Join(in, "d/moved"))
	require.NoError(t, err)
	assert.EqualValues(t, 1, back.ModTime().Unix())
}
