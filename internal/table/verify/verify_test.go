package verify_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/storetest"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/verify"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func kinds(r verify.Report) (all []string) {
	for _, d := range r.Differences {
		all = append(all, d.Kind)
	}
	return all
}

func (l lake) files() (paths []string) {
	for _, name := range kit.DataFiles(l.t, l.path("out")) {
		paths = append(paths, l.path("out/"+name))
	}
	return paths
}

func (l lake) edit(name, old, with string) error {
	data, err := os.ReadFile(name)
	require.Contains(l.t, string(data), old)
	return errors.Join(err, os.WriteFile(name, bytes.Replace(data, []byte(old), []byte(with), 1), 0o666))
}

func TestWhatSomeoneDoesToATable(t *testing.T) {
	for want, change := range map[string]func(l lake, merged, input string) error{
		"":              func(l lake, _, _ string) error { return os.WriteFile(l.path("out/k=0/_SUCCESS"), nil, 0o666) },
		verify.Missing:  func(_ lake, merged, _ string) error { return os.Remove(merged) },
		verify.Changed:  func(l lake, merged, _ string) error { return os.WriteFile(merged, make([]byte, size(merged)), 0o666) },
		verify.Doubled:  func(l lake, _, input string) error { return os.Rename(l.path("kept"), input) },
		verify.Foreign:  func(l lake, _, _ string) error { return writeLater(l.path("out/k=0/theirs.parquet")) },
		verify.Receipts: func(l lake, _, _ string) error { return os.RemoveAll(l.path("out/_millrace/archive")) },
	} {
		l := newLake(t)
		l.fill(2)
		input := l.files()[0]
		require.NoError(t, errors.Join(os.Link(input, l.path("kept")), l.compact(), l.fold()))
		require.NoError(t, change(l, l.files()[0], input))
		before, report := kit.Snapshot(t, l.dir), l.audit()
		if want == "" {
			assert.Empty(t, report.Differences)
			assert.EqualValues(t, []int{2, 4}, []int{report.Files, int(report.Rows)})
		} else {
			assert.Equal(t, []string{want}, kinds(report), report.Differences)
		}
		assert.Equal(t, before, kit.Snapshot(t, l.dir))
	}
}

func size(name string) int64 {
	info, _ := os.Stat(name)
	return info.Size()
}

func writeLater(name string) error {
	return errors.Join(os.WriteFile(name, []byte("x"), 0o666), os.Chtimes(name, time.Time{}, time.Now().Add(time.Minute)))
}

func TestADroppedPartitionAndFilesFromBeforeAreNoDifference(t *testing.T) {
	l := newLake(t)
	kit.Put(t, l.path("out/k=7/old.parquet"), 0, kit.Parquet{Rows: 1}.Bytes(t))
	l.fill(2)
	require.NoError(t, errors.Join(l.compact(), os.RemoveAll(l.path("out/k=1"))))
	report := l.audit()
	assert.Empty(t, report.Differences)
	assert.Equal(t, []ledger.Path{"k=1"}, report.Dropped)
	assert.Equal(t, 1, report.Others)
}

func TestRowsAreCarriedThroughMerges(t *testing.T) {
	l := newLake(t)
	l.fill(2)
	require.NoError(t, errors.Join(l.compact(), l.edit(l.path("out/_millrace/log/000000000001"), `"rows":1}`, `"rows":5}`)))
	assert.Equal(t, []string{verify.Receipts, verify.Receipts}, kinds(l.audit()), "in the commit, and in the merge")
}

func TestAMergeThatIsUnderWayOrVoidIsNoDifference(t *testing.T) {
	for at := int64(0); ; at += 3 {
		l := newLake(t)
		l.fill(2)
		inputs, fault, doomed := l.files(), &storetest.Fault{At: at, Crash: true}, l
		doomed.open = func(dir string) store.Store { return fault.Wrap(store.Open(dir)) }
		_ = doomed.compact("k=0")
		require.Empty(t, l.audit().Differences, at)
		if outcomes, _ := filepath.Glob(l.path("out/_millrace/log/*-*")); len(outcomes) > 0 {
			return
		}
		require.NoError(t, errors.Join(os.Chtimes(inputs[0], time.Time{}, time.Unix(1, 0)), l.ingest()))
		require.Equal(t, inputs, l.files())
		require.Empty(t, l.audit().Differences, at)
	}
}

func TestTheLedgerInHistoryIsHeldAgainstTheReceipts(t *testing.T) {
	l := newLake(t)
	l.fill(1)
	behind, _, err := l.begin()
	require.NoError(t, err)
	l.land(1)
	require.NoError(t, l.ingest())
	for i, change := range []func(*ledger.State){
		func(*ledger.State) {}, func(s *ledger.State) { s.Recent = nil }, func(s *ledger.State) { s.Head = 9 },
		func(s *ledger.State) { s.Tip = "other" }, func(s *ledger.State) { s.IngestPaused = true },
	} {
		view := verify.View{State: behind}
		change(&view.State)
		report, err := verify.Audit(t.Context(), l.log().Table, &view)
		require.NoError(t, err)
		assert.Equal(t, []string{verify.Ledger}[:min(i, 1)], append([]string{}, kinds(report)...), i)
	}
}
