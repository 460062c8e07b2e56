package store_test

import (
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/storetest"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestALocalDiskConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return store.Open(kit.TempDir(t)) })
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

	err = store.Open(filepath.Join(dir, "root")).Walk(t.Context(), func(string, bool) bool { return true }, nil, "mounted")
	assert.ErrorIs(t, err, store.ErrPartial)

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
	for _, spelling := range []string{"", "s3://key:secret@bucket/x", "s3:/secret/x", "file://host/x"} {
		_, err := store.Resolve(spelling)
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}
