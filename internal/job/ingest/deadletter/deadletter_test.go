package deadletter_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/ingest/deadletter"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func land(t *testing.T, source store.Store, folder, name, text string) protocol.DeadLetterInput {
	t.Helper()
	kit.Put(t, filepath.Join(source.Location(), name), len(text), []byte(text))
	info, err := source.Stat(t.Context(), name)
	require.NoError(t, err)
	return protocol.DeadLetterInput{Job: protocol.Job{DeadLetter: folder, Table: protocol.Table{Location: "/t"}}, File: fileversion.Of(info)}
}

func TestACopyOfOtherBytesIsNeverOverwritten(t *testing.T) {
	source, folder := store.Open(t.TempDir()), store.Open(t.TempDir())
	for _, text := range []string{"first", "first", "second"} {
		in := land(t, source, folder.Location(), "dt=1/a.avro", text)
		location, err := deadletter.Copy(t.Context(), source, folder, in)
		require.NoError(t, err)
		copied, err := os.ReadFile(location)
		require.NoError(t, err)
		assert.Equal(t, text, string(copied))
		require.NoError(t, deadletter.RemoveSource(t.Context(), source, in.File))
		require.NoError(t, deadletter.RemoveSource(t.Context(), source, in.File))
	}
	assert.Equal(t, []string{"dt=1/a.avro", "dt=1/a.avro.2", "dt=1/a.avro.2.error.json", "dt=1/a.avro.error.json"}, kit.Tree(t, folder.Location()))
	assert.Empty(t, kit.Tree(t, source.Location()))
}

func TestAFileThatChangedIsNeitherCopiedNorRemoved(t *testing.T) {
	source, folder := store.Open(t.TempDir()), store.Open(t.TempDir())
	in := land(t, source, folder.Location(), "a.avro", "half")
	land(t, source, folder.Location(), "a.avro", "half and the rest")
	_, err := deadletter.Copy(t.Context(), source, folder, in)
	require.ErrorIs(t, err, store.ErrChanged)
	require.NoError(t, deadletter.RemoveSource(t.Context(), source, in.File))
	assert.Empty(t, kit.Tree(t, folder.Location()))
	assert.Len(t, kit.Tree(t, source.Location()), 1)
}

func TestNamesThatWouldTripAReaderOrTheDisk(t *testing.T) {
	source, folder := store.Open(t.TempDir()), store.Open(t.TempDir())
	for _, name := range []string{"dt=1/a.parquet", strings.Repeat("é", 125) + ".avro"} {
		location, err := deadletter.Copy(t.Context(), source, folder, land(t, source, "/t/_millrace/dead-letter", name, "x"))
		require.NoError(t, err)
		assert.FileExists(t, location+".error.json")
		assert.NotRegexp(t, `=|\.parquet$`, location)
	}
}
