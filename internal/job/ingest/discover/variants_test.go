package discover_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var variantSource = ledger.Source{ID: "s", Root: "/in"}

func stateWith(status ledger.Status, paths string) ledger.State {
	commit := ledger.Commit{Source: variantSource}
	for _, f := range filesAt(paths) {
		commit.Entries = append(commit.Entries, ledger.Entry{FileVersion: f.FileVersion, Status: status})
	}
	return ledger.State{}.Apply([]ledger.Commit{commit})
}

func filesAt(paths string) (files []discover.Found) {
	for name := range strings.FieldsSeq(paths) {
		files = append(files, discover.Found{FileVersion: ledger.FileVersion{Path: ledger.Path(name), Version: "1"}})
	}
	return files
}

func TestOneOfAFilesCompressionsIsTaken(t *testing.T) {
	for _, c := range []struct {
		consumed, listed, include, want string
		passed                          int
	}{
		{"a.json", "a.json a.json.zst b.json.zst d/a.json.zst", "", "b.json.zst d/a.json.zst", 1},
		{"a.json.Gz", "a.json.XZ a.json.bz2", "", "", 2},
		{"d/a.json", "d/a.json.lz4", "d/**", "", 1},
		{"a.json.zst", "a.json a.json.gz a.json.xz a.json.zst", "", "", 3},
		{"a.json", "a.json.zst", "*.zst", "a.json.zst", 0},
		{"a.json.zst", "a.json", "*.json", "a.json", 0},
		{"a.json", "a.json a.json.gz", "", "a.json.gz", 0},
		{"", "a.json a.json.gz a.json.bz2", "", "a.json a.json.gz", 1},
		{"", "a.json.zst a.json.xz a.json.xz", "", "a.json.xz", 1},
		{"", "a.json.zst a.json.xz", "* *.zst", "a.json.zst", 1},
		{"", "a.json a.json.zst", "*.json*", "a.json a.json.zst", 0},
	} {
		job := protocol.Job{Source: variantSource, Include: strings.Fields(c.include)}
		pending, census, err := sort(filesAt(c.listed), job, time.Now(), stateWith(ledger.Consumed, c.consumed))
		require.NoError(t, err)
		assert.Equal(t, c.want, strings.Join(names(pending), " "), "%v", c)
		assert.Equal(t, len(pending), census.Pending)
		passed := 0
		for _, ignored := range census.Ignored {
			passed += ignored.Count
		}
		assert.Equal(t, c.passed, passed, "%v", c)
	}
}

func TestAVariantIsNamedWithItsRemedyWhicheverSourceConsumedTheOther(t *testing.T) {
	job := protocol.Job{Source: ledger.Source{ID: "above", Root: "/"}}
	pending, census, err := sort(filesAt("in/a.json.zst"), job, time.Now(), stateWith(ledger.Consumed, "a.json"))
	require.NoError(t, err)
	assert.Empty(t, pending)
	require.Len(t, census.Ignored, 1)
	assert.Contains(t, census.Ignored[0].String(), "`in/a.json.zst`: if its rows are not those of `a.json`, `--include '*.zst'` takes it")
}

func TestADeadVariantKeepsNoFileOutButAYoungOneDoes(t *testing.T) {
	now := time.Now()
	job := protocol.Job{Source: variantSource, MinAge: time.Minute}
	files := filesAt("a.json a.json.zst b.json b.json.zst")
	files[2].ModTime = now
	pending, census, err := sort(files, job, now, stateWith(ledger.Dead, "a.json"))
	require.NoError(t, err)
	assert.Equal(t, []string{"a.json.zst"}, names(pending))
	assert.Equal(t, 1, census.TooYoung)
}

func TestTheAdviceForAnIgnoredFileNamesItsFormat(t *testing.T) {
	for name, remedy := range map[string]string{
		"a.csv": "--format csv", "a.TSV.bz2": "--format csv", "a.snappy.parquet": "--format parquet", "a.json.zst": "--format jsonl",
		"Firehose-1-2024-05-20": "`--include '*'`",
	} {
		dir := t.TempDir()
		kit.Put(t, filepath.Join(dir, name), 0, nil)
		kit.Put(t, filepath.Join(dir, "README.md"), 0, nil)
		job := protocol.Job{Table: protocol.Table{Location: "/t"}, DeadLetter: "/d"}
		_, passed, err := discover.WalkAll(t.Context(), store.Open(dir), job)
		require.NoError(t, err)
		require.Len(t, passed.Ignored, 1)
		assert.Equal(t, remedy+" takes it", passed.Ignored[0].Remedy, name)
	}
}
