//go:build integration

package sql

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	seed   = flag.Uint64("sql.seed", 1, "the seed of the random expressions")
	update = flag.Bool("sql.update", false, "write Spark's answers to "+recordedAnswers)
)

// askSpark runs testdata/Oracle.java on the jars of pyspark, and returns the path of its answers.
func askSpark(t *testing.T, expressions []string) string {
	find := "import importlib.util; print(importlib.util.find_spec('pyspark').submodule_search_locations[0])"
	home, err := exec.CommandContext(t.Context(), "python3", "-c", find).Output()
	require.NoError(t, err, "pyspark must be installed")
	testdata, err := filepath.Abs("testdata")
	require.NoError(t, err)
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "expressions"), []byte(strings.Join(expressions, "\n")), 0o600))

	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8",
		"--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-opens=java.base/sun.util.calendar=ALL-UNNAMED",
		"--add-opens=java.base/java.nio=ALL-UNNAMED", "-cp", filepath.Join(strings.TrimSpace(string(home)), "jars", "*"),
		filepath.Join(testdata, "Oracle.java"), filepath.Join(testdata, "rows.sql"), "expressions", "answers")
	java.Dir = folder
	java.Env = []string{"PATH=" + os.Getenv("PATH"), "SPARK_LOCAL_IP=127.0.0.1"} // nothing that may lead to a developer's cluster
	output, err := java.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return filepath.Join(folder, "answers")
}

// TestIntegrationSpark holds the recorded expressions, and random ones, against the Spark that is installed.
func TestIntegrationSpark(t *testing.T) {
	var expressions []string
	for _, recorded := range readAnswers(t, recordedAnswers) {
		expressions = append(expressions, recorded.expression)
	}
	recorded := len(expressions)
	expressions = append(expressions, randomExpressions(*seed, 1200)...)
	path := askSpark(t, expressions)
	if *update {
		all, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(recordedAnswers, slices.Concat(slices.Collect(bytes.Lines(all))[:recorded]...), 0o600))
	}
	answers := readAnswers(t, path)
	require.Len(t, answers, len(expressions))
	assert.Equal(t, readAnswers(t, recordedAnswers), answers[:recorded], "-sql.update records the answers anew")
	in := edgeRows(t)
	for _, want := range answers {
		compare(t, in, want)
	}
}
