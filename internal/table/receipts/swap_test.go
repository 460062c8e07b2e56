package receipts_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func (tb table) path(name string) string { return filepath.Join(tb.Table.Location(), name) }

// withInputs makes a table whose partition p has the files a, b and c. A file's bytes are its rows.
func withInputs(t *testing.T) table {
	tb := newTable(t)
	for _, name := range []string{"a", "b", "c"} {
		kit.Put(t, tb.path("p/"+name), 0, []byte(name))
		kit.Put(t, tb.path("p/."+name+".crc"), 0, nil)
	}
	return tb
}

func (tb table) merge(inputs ...string) ledger.Commit {
	id := stage.NewID("run")
	file, rows := stage.DataFile{Path: ledger.Path("p/merged-" + id), Staged: ".merged"}, []byte{}
	for _, name := range inputs {
		info, err := tb.Table.Stat(tb.t.Context(), "p/"+filepath.Base(name))
		require.NoError(tb.t, err)
		data, err := os.ReadFile(tb.path(info.Path))
		require.NoError(tb.t, err)
		file.Replaces, rows = append(file.Replaces, fileversion.Of(info)), append(rows, data...)
	}
	file.Size = int64(len(rows))
	kit.Put(tb.t, tb.path(stage.Path(id, file.Staged)), 0, rows)
	require.NoError(tb.t, stage.WriteManifest(tb.t.Context(), store.Open(tb.Table.Location()), id, []stage.DataFile{file}))
	return ledger.Commit{ID: id, Merged: file.Path}
}

// shows checks the rows of each file that a reader finds, once the table has recovered.
func (tb table) shows(want ...string) {
	tb.t.Helper()
	tb.state()
	assert.ElementsMatch(tb.t, want, tb.contents())
}

func (tb table) contents() (files []string) {
	for _, name := range kit.Tree(tb.t, tb.path("p")) {
		if data, err := os.ReadFile(tb.path("p/" + name)); err == nil && !store.Hidden(name) {
			files = append(files, string(data))
		}
	}
	return files
}

// crashingAt returns the table as seen by a process that dies at the first step with a prefix.
func (tb table) crashingAt(prefix string) table {
	var dead atomic.Bool
	tb.Table = hooked{tb.Table, func(step string) error {
		if dead.CompareAndSwap(false, strings.HasPrefix(step, prefix)); dead.Load() {
			return errors.New("crash")
		}
		return nil
	}}
	return tb
}

const (
	afterReceipt  = "after create _millrace/log/000000000001"
	beforeOutcome = "before create _millrace/log/000000000001."
	afterOutcome  = "after create _millrace/log/000000000001."
)

func TestACrashAtAnyStepOfASwap(t *testing.T) {
	for at, crashed := int64(0), true; crashed; at++ {
		tb := withInputs(t)
		var steps atomic.Int64
		doomed, c := tb, tb.merge("a", "b")
		doomed.Table = hooked{tb.Table, func(string) error {
			if steps.Add(1) > at {
				return errors.New("crash")
			}
			return nil
		}}
		_, _ = doomed.commit(c)
		crashed = steps.Load() > at
		seen := strings.Join(tb.contents(), "")
		assert.True(t, strings.Contains(seen, "a") && strings.Contains(seen, "b"), "no row is ever missing, but step %d shows %q", at, seen)

		tb.expect(c, ledger.Committed)
		tb.expect(c, ledger.Committed)
		tb.shows("ab", "c")
		assert.Equal(t, []string{".c.crc", "c", "merged-" + c.ID}, kit.Tree(t, tb.path("p")))
	}
}

func TestAnInputThatChangesBeforeTheFirstDeletionVoidsTheMerge(t *testing.T) {
	for _, step := range []string{"before create", afterReceipt, "after move"} {
		for want, change := range map[string]func(tb table){
			"a B c": func(tb table) { kit.Put(t, tb.path("p/b"), 1, []byte("B")) },
			"a c":   func(tb table) { require.NoError(t, os.Remove(tb.path("p/b"))) },
			"":      func(tb table) { require.NoError(t, os.RemoveAll(tb.path("p"))) },
		} {
			live := withInputs(t)
			outcome, err := live.when(step, func() { change(live) }).commit(live.merge("a", "b"))
			require.NoError(t, err)
			assert.Equal(t, ledger.Lost, outcome)
			live.shows(strings.Fields(want)...)

			if step == afterReceipt || step == "after move" && want != "a c" {
				crashed := withInputs(t)
				_, err = crashed.crashingAt(step).commit(crashed.merge("a", "b"))
				require.Error(t, err)
				change(crashed)
				crashed.shows(strings.Fields(want)...)
			}
		}
	}
}

func TestWhoeverTidiesUpAfterACrashLosesNoRow(t *testing.T) {
	for _, gone := range [][]string{{"p/a"}, {"p/a", "p/b"}} {
		for _, step := range []string{"after move", afterOutcome} {
			tb := withInputs(t)
			_, err := tb.crashingAt(step).commit(tb.merge("a", "b"))
			require.Error(t, err)
			for _, name := range gone {
				require.NoError(t, os.Remove(tb.path(name)))
			}
			tb.shows("ab", "c")
		}
	}
}

func TestAMergedFileThatWasCutShortReplacesNothing(t *testing.T) {
	tb := withInputs(t)
	c := tb.merge("a", "b")
	_, err := tb.crashingAt(afterOutcome).commit(c)
	require.Error(t, err)
	require.NoError(t, os.Truncate(tb.path(string(c.Merged)), 1))
	_, err = tb.CatchUp(t.Context())
	require.ErrorContains(t, err, "has changed since it was merged")
	require.NoError(t, os.Remove(tb.path(string(c.Merged))))
	tb.shows("a", "b", "c")
}

func TestAMergeThatComesTwiceInOneGroup(t *testing.T) {
	tb := withInputs(t)
	c := tb.merge("a", "b")
	verdicts, err := tb.Publish(t.Context(), tb.state(), []ledger.Commit{c, c}, nil)
	require.NoError(t, err)
	assert.Empty(t, verdicts)
	tb.shows("ab", "c")
}

func TestAnInputThatChangesInMidSwapBlocksTheTable(t *testing.T) {
	tb := withInputs(t)
	_, err := tb.crashingAt(afterOutcome).commit(tb.merge("a", "b"))
	require.Error(t, err)
	kit.Put(t, tb.path("p/b"), 1, []byte("bB"))
	_, err = tb.CatchUp(t.Context())
	require.ErrorContains(t, err, "p/b is not the file of that name whose rows went into merged-")
	assert.ElementsMatch(t, []string{"ab", "bB", "c"}, tb.contents())

	require.NoError(t, os.Remove(tb.path("p/b")))
	kit.Put(t, tb.path("p/new"), 1, []byte("B"))
	tb.shows("ab", "B", "c")
}

func TestAMergedFileThatGoesInMidSwapTakesNoInputWithIt(t *testing.T) {
	crashed := func(gone ...string) table {
		tb := withInputs(t)
		c := tb.merge("a", "b")
		_, err := tb.crashingAt(afterOutcome).commit(c)
		require.Error(t, err)
		for _, name := range append(gone, string(c.Merged)) {
			require.NoError(t, os.Remove(tb.path(name)))
		}
		return tb
	}
	crashed().shows("a", "b", "c")

	overwritten := crashed("p/a", "p/b", "p/c")
	kit.Put(t, overwritten.path("p/a"), 1, []byte("A"))
	overwritten.shows("A")

	tb := crashed("p/a")
	_, err := tb.CatchUp(t.Context())
	require.ErrorContains(t, err, "is gone, and so are 1 of the files")
	kit.Put(t, tb.path("_millrace/log/000000000001.done"), 0, nil)
	tb.shows("b", "c")
}

func TestAPublisherThatStandsStillHarmsNothing(t *testing.T) {
	for _, step := range []string{afterReceipt, "before move", "after move", beforeOutcome, afterOutcome} {
		for _, fold := range []bool{false, true} {
			tb := withInputs(t)
			c := tb.merge("a", "b")
			slow := tb.when(step, func() {
				tb.state() // another process completes the receipt, and merges its file again
				tb.expect(tb.merge(string(c.Merged), "c"), ledger.Committed)
				if fold {
					tb.fold()
				}
			})
			_, err := slow.commit(c)
			require.NoError(t, err)
			tb.shows("abc")
		}
	}
}

// stalled is a store that calls then, once, after it has looked for the file of a name.
type stalled struct {
	store.Store
	name string
	then func()
}

func (s stalled) Stat(ctx context.Context, name string) (store.Info, error) {
	if name == s.name {
		defer s.then()
	}
	return s.Store.Stat(ctx, name)
}

func TestALatecomerCannotVoidAMergeWhoseOutcomeWasFolded(t *testing.T) {
	tb := withInputs(t)
	late := tb
	late.Table = stalled{tb.Table, "_millrace/log/000000000001.done", sync.OnceFunc(func() {
		tb.expect(tb.stage("other"), ledger.Committed)
		tb.fold()
	})}
	late.expect(tb.merge("a", "b"), ledger.Committed)
	tb.shows("ab", "c")
}

func TestMergesThatShareAnInput(t *testing.T) {
	tb := withInputs(t)
	first, second := tb.merge("a", "b"), tb.merge("b", "c")
	verdicts, err := tb.Publish(t.Context(), tb.state(), []ledger.Commit{first, second}, nil)
	require.NoError(t, err)
	assert.Equal(t, ledger.Taken, verdicts[second.ID].Outcome, "in one receipt")
	tb.expect(first, ledger.Committed)
	tb.expect(second, ledger.Taken)
	tb.shows("ab", "c")
}

func TestAMergePlannedInMidSwapIsRefused(t *testing.T) {
	tb := withInputs(t)
	first := tb.merge("a", "b")
	_, err := tb.crashingAt("after move").commit(first)
	require.Error(t, err)
	require.True(t, slices.Contains(tb.contents(), "ab"))
	tb.expect(tb.merge(string(first.Merged), "a", "b", "c"), ledger.Taken)
	tb.shows("ab", "c")
}
