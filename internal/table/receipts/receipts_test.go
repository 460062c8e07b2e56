package receipts_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// hooked is a real store that calls a hook before and after each change. An error from the hook is a crash there.
type hooked struct {
	store.Store
	hook func(step string) error
}

func (h hooked) around(step string, change func() error) error {
	if err := h.hook("before " + step); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return h.hook("after " + step)
}

func (h hooked) CreateIfAbsent(ctx context.Context, path string, data []byte) error {
	return h.around("create "+path, func() error { return h.Store.CreateIfAbsent(ctx, path, data) })
}

func (h hooked) Remove(ctx context.Context, path string) error {
	return h.around("remove "+path, func() error { return h.Store.Remove(ctx, path) })
}

func (h hooked) RemoveVersion(ctx context.Context, path string, size int64, version string) error {
	return h.around("remove "+path, func() error { return h.Store.RemoveVersion(ctx, path, size, version) })
}

func (h hooked) RemoveAll(ctx context.Context, path string) error {
	return h.around("remove "+path, func() error { return h.Store.RemoveAll(ctx, path) })
}

func (h hooked) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := h.hook("before write " + path); err != nil {
		return nil, err
	}
	return h.Store.Create(ctx, path)
}

func (h hooked) Move(ctx context.Context, moves []store.Move) error {
	for i := range moves {
		if err := h.around("move", func() error { return h.Store.Move(ctx, moves[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

type table struct {
	receipts.Log
	t *testing.T
}

func newTable(t *testing.T) table {
	t.Helper()
	log := receipts.Log{Table: store.Open(t.TempDir())}
	require.NoError(t, log.Create(t.Context(), "name"))
	return table{log, t}
}

// when returns the table as seen by a process that runs do the first time that it reaches a step.
func (tb table) when(step string, do func()) table {
	once := sync.OnceFunc(do)
	tb.Table = hooked{tb.Table, func(at string) error {
		if strings.HasPrefix(at, step) {
			once()
		}
		return nil
	}}
	return tb
}

func (tb table) state() ledger.State {
	state, err := tb.CatchUp(tb.t.Context())
	require.NoError(tb.t, err)
	return state
}

// stage makes a commit of two data files for a source file.
func (tb table) stage(file string) ledger.Commit {
	id := stage.NewID("run")
	var files []stage.DataFile
	for _, k := range []string{"1", "2"} {
		files = append(files, stage.DataFile{Path: ledger.Path(fmt.Sprintf("k=%s/%s.%s.parquet", k, file, id)), Staged: "." + k, Size: 1})
		kit.Put(tb.t, filepath.Join(tb.Table.Location(), stage.Path(id, "."+k)), 0, []byte("x"))
	}
	require.NoError(tb.t, stage.WriteManifest(tb.t.Context(), store.Open(tb.Table.Location()), id, files))
	return ledger.Commit{
		ID: id, Source: ledger.Source{ID: "s", Root: "/"}, Rows: &ledger.Rows{},
		Entries: []ledger.Entry{{FileVersion: ledger.FileVersion{Path: ledger.Path(file)}, Status: ledger.Consumed}},
	}
}

// commit does what the Table workflow does.
func (tb table) commit(c ledger.Commit) (ledger.Outcome, error) {
	for {
		state, err := tb.CatchUp(tb.t.Context())
		if err != nil {
			return "", err
		}
		plan := state.Plan([]ledger.Commit{c}, nil)
		if len(plan.Accepted) == 0 {
			return plan.Verdicts[0].Outcome, nil
		}
		verdicts, err := tb.Publish(tb.t.Context(), state, plan.Accepted, plan.Rechecks)
		if v, judged := verdicts[c.ID]; judged {
			return v.Outcome, nil
		}
		if !errors.Is(err, receipts.ErrLostRace) {
			return ledger.Committed, err
		}
	}
}

func (tb table) expect(c ledger.Commit, want ledger.Outcome) {
	tb.t.Helper()
	got, err := tb.commit(c)
	require.NoError(tb.t, err)
	require.Equal(tb.t, want, got)
}

func (tb table) fold() { require.NoError(tb.t, tb.Fold(tb.t.Context(), tb.state())) }

// holds checks that the ledger and both partitions have exactly these source files, once each.
func (tb table) holds(want ...string) {
	tb.t.Helper()
	var entries, files []string
	state := tb.state()
	require.NoError(tb.t, state.Scan(0, tb.PageReader(tb.t.Context(), state.Folded), func(e ledger.Entry) {
		entries = append(entries, string(e.Path))
	}))
	for _, name := range kit.DataFiles(tb.t, tb.Table.Location()) {
		files = append(files, strings.Split(filepath.Base(name), ".")[0])
	}
	assert.ElementsMatch(tb.t, want, entries)
	assert.ElementsMatch(tb.t, append(want, want...), files)
}

func TestACrashAtAnyStepLosesAndDoublesNothing(t *testing.T) {
	crash := errors.New("crash")
	for at, crashed := 0, true; crashed; at++ {
		tb, steps := newTable(t), 0
		doomed := tb
		doomed.Table = hooked{tb.Table, func(string) error {
			if steps++; steps > at {
				return crash
			}
			return nil
		}}
		for _, file := range []string{"a", "b", "c"} {
			if _, err := doomed.commit(tb.stage(file)); err == nil {
				_ = doomed.Fold(t.Context(), tb.state())
			}
		}
		tb.stage("abandoned")
		_ = doomed.Sweep(t.Context(), []string{"run"})
		crashed = steps > at

		for _, file := range []string{"a", "b", "c"} {
			_, err := tb.commit(tb.stage(file))
			require.NoError(t, err, "after a crash at step %d", at)
		}
		require.NoError(t, tb.Sweep(t.Context(), []string{"run"}))
		tb.holds("a", "b", "c")
		assert.Empty(t, kit.Tree(t, filepath.Join(tb.Table.Location(), stage.Root)))
	}
}

func TestANumberThatAFoldFreedIsVoid(t *testing.T) {
	tb := newTable(t)
	slow := tb.when("before create _millrace/log/000000000001", func() {
		tb.expect(tb.stage("a"), ledger.Committed)
		tb.expect(tb.stage("b"), ledger.Committed)
		tb.fold()
	})
	slow.expect(tb.stage("a"), ledger.Taken)
	tb.holds("a", "b")
}

func TestAFileArchivedSinceTheListingIsNotTakenTwice(t *testing.T) {
	tb := newTable(t)
	first, second := tb.stage("a"), tb.stage("a")
	tb.expect(first, ledger.Committed)
	tb.fold()
	tb.expect(second, ledger.Taken)
	tb.expect(first, ledger.Committed)
	tb.holds("a")
}

func TestASweepCannotTakeFilesFromUnderACommit(t *testing.T) {
	for step, want := range map[string]ledger.Outcome{"before create": ledger.Lost, "after create": ledger.Committed} {
		tb := newTable(t)
		slow := tb.when(step, func() { require.NoError(t, tb.Sweep(t.Context(), []string{"run"})) })
		slow.expect(tb.stage("a"), want)
		tb.holds(map[ledger.Outcome][]string{ledger.Committed: {"a"}}[want]...)
	}
}

func TestASweepLeavesLiveRunsAlone(t *testing.T) {
	tb := newTable(t)
	live, old := tb.stage("live"), tb.stage("old")
	long := time.Now().Add(-25 * time.Hour)
	require.NoError(t, os.Chtimes(filepath.Join(tb.Table.Location(), stage.Path(old.ID, "")), long, long))
	require.NoError(t, tb.Sweep(t.Context(), []string{"another"}))
	tb.expect(live, ledger.Committed)
	tb.expect(old, ledger.Lost)
}

func TestAFileLostAfterItsReceiptBlocksButADroppedPartitionDoesNot(t *testing.T) {
	tb := newTable(t)
	tb.expect(tb.stage("a"), ledger.Committed)
	require.NoError(t, tb.Table.RemoveAll(t.Context(), "k=1"))
	assert.EqualValues(t, 1, tb.state().Head)

	careless := tb.when("after create", func() { require.NoError(t, tb.Table.RemoveAll(t.Context(), stage.Root)) })
	_, err := careless.commit(tb.stage("b"))
	require.ErrorContains(t, err, "receipt 2 cannot be completed")
	_, err = tb.CatchUp(t.Context())
	require.ErrorContains(t, err, "000000000002.done")

	require.NoError(t, store.WriteFile(t.Context(), tb.Table, "_millrace/log/000000000002.done", nil))
	assert.EqualValues(t, 2, tb.state().Head)
}

func TestAMoveThatCannotBeMadeIsRefusedBeforeTheReceipt(t *testing.T) {
	tb := newTable(t)
	kit.Put(t, filepath.Join(tb.Table.Location(), "k=2"), 0, nil)
	tb.expect(tb.stage("a"), ledger.Refused)
	tb.holds()
}

func TestFoldsKeepEveryEntryInBoundedPages(t *testing.T) {
	tb, want := newTable(t), map[ledger.Path]bool{}
	for i := range 30 {
		c := ledger.Commit{ID: fmt.Sprint(i), Checked: tb.state().Head, Source: ledger.Source{ID: "s", Root: "/"}}
		for range 1000 {
			path := ledger.Path(stage.NewID(stage.NewID(stage.NewID(""))))
			c.Entries, want[path] = append(c.Entries, ledger.Entry{FileVersion: ledger.FileVersion{Path: path}, Status: ledger.Consumed}), true
		}
		tb.expect(c, ledger.Committed)
	}
	state := tb.state()
	assert.Greater(t, len(state.Pages), 1)
	assert.False(t, state.NeedsFold())
	require.NoError(t, state.Scan(0, tb.PageReader(t.Context(), state.Folded), func(e ledger.Entry) {
		assert.True(t, want[e.Path])
		delete(want, e.Path)
	}))
	assert.Empty(t, want)
	assert.LessOrEqual(t, len(kit.Tree(t, filepath.Join(tb.Table.Location(), "_millrace/log"))), 3)

	require.NoError(t, tb.Table.RemoveAll(t.Context(), "_millrace/pages"))
	assert.Error(t, state.Scan(0, tb.PageReader(t.Context(), state.Folded), func(ledger.Entry) {}), "a missing page is not an empty one")
}

func TestADamagedLogIsNeverReadAsAShorterOne(t *testing.T) {
	for want, text := range map[string]string{
		"is missing, though later": "", "is damaged": "{", "upgrade it": `{"format": 2, "id": 7}`, "does not follow": `{"format": 1}`,
	} {
		tb := newTable(t)
		tb.expect(tb.stage("a"), ledger.Committed)
		tb.expect(tb.stage("b"), ledger.Committed)
		require.NoError(t, tb.Table.Remove(t.Context(), "_millrace/log/000000000001"))
		if text != "" {
			require.NoError(t, store.WriteFile(t.Context(), tb.Table, "_millrace/log/000000000001", []byte(text)))
		}
		_, err := tb.Load(t.Context())
		assert.ErrorContains(t, err, want)
	}
}

func TestAListenerIsToldOfCompleteReceiptsInOrderThroughFolds(t *testing.T) {
	tb := newTable(t)
	var told []string
	tell := func(failAt string) error {
		return tb.Tell(t.Context(), "catalog", func(r receipts.Receipt) error {
			if file := string(r.Commits[0].Entries[0].Path); file != failAt {
				told = append(told, file+fmt.Sprint(r.Commits[0].Partitions()))
				return nil
			}
			return errors.New("down")
		})
	}
	for _, file := range []string{"a", "b", "c", "d", "e"} {
		if tb.expect(tb.stage(file), ledger.Committed); file == "b" || file == "d" {
			tb.fold()
		}
	}
	_, err := tb.crashingAt("after move").commit(tb.stage("f"))
	require.Error(t, err)
	require.ErrorContains(t, tell("b"), "down")
	require.NoError(t, tell(""))
	assert.Equal(t, []string{"a[k=1 k=2]", "b[k=1 k=2]", "c[k=1 k=2]", "d[k=1 k=2]", "e[k=1 k=2]"}, told)
	told = nil
	tb.state()
	require.NoError(t, tell(""))
	assert.Equal(t, []string{"f[k=1 k=2]"}, told)
}
