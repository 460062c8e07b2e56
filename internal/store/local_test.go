package store_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestOneOfRacingCreatorsWins(t *testing.T) {
	s := store.Open(t.TempDir())
	errs := make([]error, 16)
	var racing sync.WaitGroup
	for i := range errs {
		racing.Go(func() { errs[i] = s.CreateIfAbsent(t.Context(), "a/b/1", fmt.Append(nil, i)) })
	}
	racing.Wait()
	winner, err := store.ReadFile(t.Context(), s, "a/b/1")
	require.NoError(t, err)
	for i, err := range errs {
		if fmt.Sprint(i) == string(winner) {
			assert.NoError(t, err)
		} else {
			assert.ErrorIs(t, err, fs.ErrExist)
		}
	}
	assert.Equal(t, []string{"a/b/1"}, kit.Tree(t, s.Location()))
}

func TestAnAbortedWriteLeavesNothing(t *testing.T) {
	s := store.Open(t.TempDir())
	w, err := s.Create(t.Context(), "a")
	require.NoError(t, err)
	_, err = w.Write(make([]byte, 1<<20))
	require.NoError(t, err)
	assert.NoFileExists(t, filepath.Join(s.Location(), "a"))
	w.Abort()
	assert.Empty(t, kit.Tree(t, s.Location()))
}

func TestMove(t *testing.T) {
	s, ctx := store.Open(t.TempDir()), t.Context()
	require.NoError(t, store.WriteFile(ctx, s, "staged", []byte("abc")))
	require.NoError(t, store.WriteFile(ctx, s, "k=file", nil))
	moves := []store.Move{{From: "staged", To: "k=1/j=2/f", Size: 3}}

	assert.ErrorIs(t, s.Prepare(ctx, []store.Move{{From: "staged", To: "k=file/j=2/f", Size: 3}}), store.ErrInTheWay)
	assert.ErrorIs(t, s.Prepare(ctx, []store.Move{{From: "staged", To: "f", Size: 4}}), fs.ErrNotExist)
	require.NoError(t, s.Prepare(ctx, moves))
	assert.NoDirExists(t, filepath.Join(s.Location(), "k=1"))

	require.NoError(t, s.Move(ctx, moves))
	require.NoError(t, s.Move(ctx, moves), "a move may be repeated")
	assert.Equal(t, []string{"k=1/j=2/f", "k=file"}, kit.Tree(t, s.Location()))

	require.NoError(t, s.Remove(ctx, "k=1"))
	assert.ErrorIs(t, s.Move(ctx, moves), fs.ErrNotExist, "missing is not moved")
	for _, outside := range []string{"", ".", "..", "a/../..", "/"} {
		assert.Error(t, s.Remove(ctx, outside))
	}
}

func TestAWalkMeetsEachFileOnce(t *testing.T) {
	dir := kit.TempDir(t)
	for _, name := range []string{"root/day/a", "root/_raw/b", "outside/c"} {
		kit.Put(t, filepath.Join(dir, name), 0, nil)
	}
	link := func(name, target string) { require.NoError(t, os.Symlink(target, filepath.Join(dir, "root", name))) }
	link("current", "day")
	link("a", "day/a")
	link("loop", ".")
	link("raw", "_raw")
	link("mounted", "../outside")
	walk := func() (names []string, err error) {
		err = store.Open(filepath.Join(dir, "root")).Walk(t.Context(),
			func(name string, _ bool) bool { return !store.Hidden(path.Base(name)) },
			func(info store.Info) error { names = append(names, info.Path); return nil })
		return names, err
	}
	names, err := walk()
	require.NoError(t, err)
	assert.Equal(t, []string{"day/a", "mounted/c", "raw/b"}, names)

	link("again", "../outside")
	_, err = walk()
	assert.ErrorContains(t, err, "both lead to")

	require.NoError(t, os.RemoveAll(filepath.Join(dir, "outside")))
	_, err = walk()
	assert.ErrorContains(t, err, "follow the link", "a disk that is not mounted is not an empty folder")
}

func TestResolve(t *testing.T) {
	dir := kit.TempDir(t)
	require.NoError(t, os.Symlink(dir, filepath.Join(dir, "link")))
	t.Chdir(dir)
	for _, spelling := range []string{"a b/c", "./link/a b/c/", dir + "/x/../a b/c", "file://" + dir + "/a%20b/c", "file:" + dir + "/a%20b/c"} {
		got, err := store.Resolve(spelling)
		require.NoError(t, err)
		assert.Equal(t, dir+"/a b/c", got)
	}
	for _, spelling := range []string{"", "s3://key:secret@bucket/x", "file://host/x"} {
		_, err := store.Resolve(spelling)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}
