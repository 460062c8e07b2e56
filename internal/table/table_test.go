package table_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func syncWith(t *testing.T, handle *table.Table, options table.SyncOptions) table.Synced {
	t.Helper()
	synced, err := handle.Sync(t.Context(), options)
	require.NoError(t, err)
	return synced
}

func TestASyncMakesATableOnlyIfAsked(t *testing.T) {
	dir := kit.TempDir(t)
	assert.Zero(t, syncWith(t, table.At(dir), table.SyncOptions{}))
	assert.Empty(t, kit.Tree(t, dir))

	state := syncWith(t, table.At(dir), table.SyncOptions{Create: true, Name: "out"}).State
	opened, err := table.Open(t.Context(), dir, state.UUID)
	require.NoError(t, err)
	assert.Equal(t, "hive", opened.Format.Name())
	_, err = table.Open(t.Context(), dir, "another")
	assert.ErrorIs(t, err, receipts.ErrReplaced)
}

func TestASyncLoadsTheStateOnlyIfTheLogHasMovedOn(t *testing.T) {
	handle := table.At(kit.TempDir(t))
	state := syncWith(t, handle, table.SyncOptions{Create: true}).State
	known := table.SyncOptions{Known: &state.Position}
	assert.Equal(t, table.Synced{Unchanged: true}, syncWith(t, handle, known))

	_, err := handle.Log.Publish(t.Context(), *state, []ledger.Commit{{ID: "1"}}, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 1, syncWith(t, handle, known).State.Head)
}

func TestASyncRefusesATableThatAnotherToolHasTakenOver(t *testing.T) {
	dir := kit.TempDir(t)
	syncWith(t, table.At(dir), table.SyncOptions{Create: true})
	kit.Put(t, filepath.Join(dir, "_delta_log/0.json"), 0, nil)
	_, err := table.At(dir).Sync(t.Context(), table.SyncOptions{})
	assert.True(t, fault.IsSettings(err), err)
}
