package compact_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func putTexts(t *testing.T, root, ending string, texts ...string) {
	for i, text := range texts {
		data := []byte(text)
		if strings.HasSuffix(ending, ".gz") {
			var packed bytes.Buffer
			z := gzip.NewWriter(&packed)
			_, err := z.Write(data)
			require.NoError(t, err)
			require.NoError(t, z.Close())
			data = packed.Bytes()
		}
		kit.Put(t, filepath.Join(root, fmt.Sprint(i, ending)), i, data)
	}
}

func TestFilesThatSeemToHaveAHeaderAreLeft(t *testing.T) {
	wide := strings.Repeat("column,", 2000)
	for _, c := range []struct {
		ending string
		texts  []string
	}{
		{".csv", []string{"id,n\n1,a\n", "id,n\n2,b\n"}},
		{".TSV", []string{"id\tn\r\n1\ta\r\n", "id\tn\n2\tb\n", "id\tn"}},
		{".Csv.gz", []string{"id,n\n1,a\n", "", "id,n\n2,b\n"}},
		{".csv", []string{"0,1\na,b\n", "0,1\nc,d\n", ""}},
		{".csv", []string{"\xef\xbb\xbfid,n\n1,a\n", "id,n\n2,b\n"}},
		{".csv", []string{"\xff\xfei\x00\n\x001\x00", "\xff\xfei\x00\n\x002\x00"}},
		{".csv", []string{wide + "\n1\n", wide + "\n2\n"}},
		{".csv", []string{"id\n1\n", "id\n2\n", "id,added\n3,x\n", "id,added,more\n4,x,y\n"}},
	} {
		root := t.TempDir()
		putTexts(t, root, c.ending, c.texts...)
		plan, err := look(t, root, protocol.CompactJob{})
		require.NoError(t, err)
		assert.Empty(t, plan.Merges)
		require.Len(t, plan.Left, len(c.texts), c.texts)
		assert.Contains(t, plan.Left[0].Cause, "or --header-lines 0 if it is a row")

		for _, told := range []protocol.CompactJob{{NoHeader: true}, {HeaderLines: 1}} {
			plan, err = look(t, root, told)
			require.NoError(t, err)
			assert.Empty(t, plan.Left)
		}
	}
}

func TestFilesThatShowNoHeaderAreMerged(t *testing.T) {
	wide := strings.Repeat("same,", 2000)
	for _, c := range []struct {
		ending string
		texts  []string
	}{
		{".csv", []string{"a,1\n", "b,2\n"}},
		{".csv", []string{"1,a\n", "1,a\n", "2,b\n"}},
		{".csv", []string{"id\n1\n", "", ""}},
		{".csv", []string{wide + "1\n", wide + "2\n"}},
		{".txt", []string{"row\n", "row\n"}},
	} {
		root := t.TempDir()
		putTexts(t, root, c.ending, c.texts...)
		plan, err := look(t, root, protocol.CompactJob{})
		require.NoError(t, err)
		require.Len(t, plan.Merges, 1, c.texts)
		assert.Len(t, plan.Merges[0].Inputs, len(c.texts))
	}
}

func TestAHeaderInOneKindOfFileLeavesOnlyThatKind(t *testing.T) {
	root := t.TempDir()
	putTexts(t, root, ".csv", "2020,2021\n1,2\n", "2020,2021\n3,4\n")
	putTexts(t, root, ".tsv", "1\ta\n", "2\tb\n")
	plan, err := look(t, root, protocol.CompactJob{})
	require.NoError(t, err)
	assert.Equal(t, []string{"0.csv", "1.csv"}, pathsOf(plan.Left))
	require.Len(t, plan.Merges, 1)
	assert.Equal(t, ".tsv", plan.Merges[0].Ending)
}
