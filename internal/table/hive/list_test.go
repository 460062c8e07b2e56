package hive_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/hive"
	"github.com/millrace-io/millrace/internal/table/tableformat"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestAListingSaysWhatEachNameIsToTheTable(t *testing.T) {
	dir := kit.TempDir(t)
	ignored := []string{"_SUCCESS", ".a.crc", "b.tmp", "_temporary/a", ".k=4/a"}
	for _, name := range append(ignored, "a", "k=v", "k=1/a", "_k=1/a", "k=2.tmp/a", "HIVE_UNION_SUBDIR_1/a", "old/a") {
		kit.Put(t, filepath.Join(dir, name), 0, nil)
	}
	require.NoError(t, os.Symlink("a", filepath.Join(dir, "link")))
	require.NoError(t, os.Symlink("k=1", filepath.Join(dir, "k=3")))

	entries, err := hive.Open(store.Open(dir)).List(t.Context(), tableformat.Root)
	require.NoError(t, err)
	kinds := map[string]tableformat.EntryKind{}
	var leftAlone []string
	for _, entry := range entries {
		kinds[entry.Path] = entry.Kind
		if entry.Problem != nil {
			leftAlone = append(leftAlone, entry.Path)
		}
	}
	assert.Equal(t, map[string]tableformat.EntryKind{
		"a": tableformat.LiveFile, "k=v": tableformat.LiveFile,
		"k=1": tableformat.Partition, "_k=1": tableformat.Partition, "k=2.tmp": tableformat.Partition, "k=3": tableformat.Partition,
		"HIVE_UNION_SUBDIR_1": tableformat.Subfolder,
		"link":                tableformat.Stray, "old": tableformat.Stray,
	}, kinds)
	assert.Equal(t, []string{"k=2.tmp", "k=3", "link", "old"}, leftAlone)
}
