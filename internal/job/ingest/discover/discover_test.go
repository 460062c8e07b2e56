package discover_test

import (
	"errors"
	"os"
	"path/filepath"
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

func names(files []discover.Found) (all []string) {
	for _, f := range files {
		all = append(all, string(f.Path))
	}
	return all
}

func TestWhatIsListed(t *testing.T) {
	dir := kit.TempDir(t)
	for _, name := range []string{
		"2022/06/a.avro", "2022/07/B.AVRO", "2023/c.Avro", "2023/part-0", "2023/part-0.json", "old.avro/d.avro",
		"e.avro.tmp", "e.avro.WRITING", "e.tmp.avro", "e.avro._COPYING_", "e.avro.inprogress", ".e.avro", "_e.avro",
		"_temporary/e.avro", ".hidden/e.avro", "batch.tmp/e.avro", "table/e.avro", "dead/e.avro",
	} {
		kit.Put(t, filepath.Join(dir, name), 0, nil)
	}
	avro := []string{"2022/06/a.avro", "2022/07/B.AVRO", "2023/c.Avro", "old.avro/d.avro"}
	for _, c := range []struct{ include, exclude, want []string }{
		{nil, nil, avro},
		{[]string{"*.avro"}, nil, avro},
		{[]string{"2022/**"}, []string{"07"}, avro[:1]},
		{nil, []string{"2022/*", "d.*"}, avro[2:3]},
		{[]string{"part-*"}, nil, []string{"2023/part-0"}},
		{[]string{"*.json", "e.*"}, nil, []string{"2023/part-0.json"}},
	} {
		job := protocol.Job{Table: protocol.Table{Location: dir + "/table"}, DeadLetter: dir + "/dead", Include: c.include, Exclude: c.exclude}
		var files []discover.Found
		_, err := discover.Walk(t.Context(), store.Open(dir), job, func(f discover.Found) error {
			files = append(files, f)
			return nil
		})
		require.NoError(t, err)
		assert.Equal(t, c.want, names(files), "%v", c)
	}
}

func TestASourceThatCannotBeReadIsAnErrorAndAPartOfItIsNamed(t *testing.T) {
	dir := t.TempDir()
	kit.Put(t, filepath.Join(dir, "day/a.avro"), 0, nil)
	require.NoError(t, os.Symlink(dir+"/unmounted", dir+"/link"))
	found := 0
	list := func(root string) (protocol.Census, error) {
		return discover.Walk(t.Context(), store.Open(root), protocol.Job{Table: protocol.Table{Location: "/t"}, DeadLetter: "/d"},
			func(discover.Found) error {
				found++
				return nil
			})
	}
	_, err := list(dir + "/missing")
	assert.ErrorIs(t, err, os.ErrNotExist)
	_, err = list(dir + "/day/a.avro")
	assert.ErrorContains(t, err, "not a folder")
	passed, err := list(dir)
	require.NoError(t, err)
	assert.Equal(t, 1, found)
	assert.Contains(t, passed.Unlisted.First(), "link: ")
}

func TestWhatIsIgnoredIsCountedWithTheFlagThatTakesIt(t *testing.T) {
	for name, remedy := range map[string]string{
		"FlumeData.1716199200000": "*.[0-9]*", "a.avro.gz": "*.gz", "_a.avro": "_*.avro", ".day/a.avro": "**/.day/**",
	} {
		dir := t.TempDir()
		kit.Put(t, filepath.Join(dir, name), 0, nil)
		job := protocol.Job{Table: protocol.Table{Location: "/t"}, DeadLetter: "/d", Include: []string{"*"}}
		files, passed, err := discover.WalkAll(t.Context(), store.Open(dir), job)
		require.NoError(t, err)
		assert.Empty(t, files)
		require.Len(t, passed.Ignored, 1, name)
		assert.Contains(t, passed.Ignored[0].String(), "--include '"+remedy+"'")

		job.Include = []string{remedy}
		files, _, err = discover.WalkAll(t.Context(), store.Open(dir), job)
		require.NoError(t, err)
		assert.Equal(t, []string{name}, names(files))
	}
}

func sort(files []discover.Found, job protocol.Job, now time.Time, state ledger.State) ([]discover.Found, protocol.Census, error) {
	index, err := discover.ReadIndex(job.Source, state, nil)
	sorter := discover.Classifier{Index: index, Job: job, Now: now}
	for _, f := range files {
		err = errors.Join(err, sorter.Add(f))
	}
	pending, census := sorter.Result()
	return pending, census, err
}

func TestEachFileIsInOneState(t *testing.T) {
	now, source := time.Now(), ledger.Source{ID: "s", Root: "/in"}
	file := func(name, version string, age time.Duration) discover.Found {
		return discover.Found{FileVersion: ledger.FileVersion{Path: ledger.Path(name), Version: version}, ModTime: now.Add(-age)}
	}
	entry := func(name string, status ledger.Status) ledger.Entry {
		return ledger.Entry{FileVersion: file(name, "1", 0).FileVersion, Status: status}
	}
	state := ledger.State{}.Apply([]ledger.Commit{{Source: source, Entries: []ledger.Entry{
		entry("consumed", ledger.Consumed), entry("changed", ledger.Consumed), entry("dead", ledger.Dead), entry("mended", ledger.Dead),
	}}})
	files := []discover.Found{
		file("consumed", "1", 0), file("changed", "2", time.Hour), file("dead", "1", time.Hour), file("mended", "2", time.Hour),
		file("young", "1", time.Second), file("z-late", "1", 1000*time.Hour), file("a", "1", time.Hour), file("a", "1", time.Hour),
	}
	job := protocol.Job{Source: source, MinAge: time.Minute}
	pending, census, err := sort(files, job, now, state)
	require.NoError(t, err)
	assert.Equal(t, []string{"z-late", "a", "mended"}, names(pending))
	assert.Equal(t, protocol.Census{Pending: 3, Oldest: pending[0].ModTime.UTC(), TooYoung: 1, Consumed: 1, Dead: 1, Changed: 1, ChangedFiles: []ledger.Path{"changed"}}, census)

	job.ByPath, job.MinAge = true, 0
	pending, _, err = sort(files, job, now.Add(-time.Minute), state)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "mended", "young", "z-late"}, names(pending))

	job.Source = ledger.Source{ID: "again", Root: "/"}
	_, _, err = sort([]discover.Found{file("in/consumed", "1", 0)}, job, now, state)
	assert.ErrorContains(t, err, "would be loaded again")
	touched := file("in/consumed", "2", 0)
	_, _, err = sort([]discover.Found{touched}, job, now, state)
	assert.ErrorContains(t, err, "would be loaded again", "a copy or a restore changes the time")
	touched.Size++
	pending, census, err = sort([]discover.Found{touched}, job, now, state)
	require.NoError(t, err)
	assert.Len(t, pending, 1, "a new source may reuse a name")
	assert.Equal(t, 1, census.Reused.Count)
}
