package adopt_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/millrace-io/millrace/internal/job/ingest/adopt"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

var files = []discover.Found{
	{FileVersion: ledger.FileVersion{Path: "06/a b.avro"}, ModTime: time.Unix(10, 0)},
	{FileVersion: ledger.FileVersion{Path: "c.avro"}, ModTime: time.Unix(20, 0)},
}

func pick(t *testing.T, text string) ([]discover.Found, []adopt.Line) {
	t.Helper()
	list := filepath.Join(t.TempDir(), "list")
	kit.Put(t, list, 0, []byte(text))
	picked, unmatched, err := adopt.Pick(files, "/data/root", protocol.Adoption{List: list, OldRoot: "hdfs://nn:8020/old/"})
	require.NoError(t, err)
	return picked, unmatched
}

func TestSpellingsOfALine(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("06/a b.avro\r\n")
	require.NoError(t, err)
	for _, text := range []string{
		"06/a b.avro", "./06/a b.avro\n", "/data/root/06/a b.avro", "root/06/a b.avro", "file:/data/root/06/a%20b.avro",
		"file:///data/root//06/a b.avro", "hdfs://other/old/06/a%20b.avro", "/old/06/a b.avro", `06\a b.avro`,
		"\ufeff06/a b.avro\r\n\r\n", "# loaded\r  \"06/a b.avro\"\t\r", utf16, strings.Repeat("06/a b.avro\n", 2),
	} {
		picked, unmatched := pick(t, text)
		assert.Equal(t, files[:1], picked, "%q", text)
		assert.Empty(t, unmatched, "%q", text)
	}
}

func TestANameFromAnotherFolderMatchesNothing(t *testing.T) {
	picked, unmatched := pick(t, "hdfs://nn/elsewhere/c.avro\n\n/data/root2/c.avro\n")
	assert.Empty(t, picked)
	assert.Equal(t, []adopt.Line{{Number: 1, Text: "hdfs://nn/elsewhere/c.avro"}, {Number: 3, Text: "/data/root2/c.avro"}}, unmatched)
}

func TestBefore(t *testing.T) {
	picked, _, err := adopt.Pick(files, "/", protocol.Adoption{Before: time.Unix(20, 0)})
	require.NoError(t, err)
	assert.Equal(t, files[:1], picked)
}
