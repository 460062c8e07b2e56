//go:build mutants

package rules

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Only a failure of the named test counts. A build that fails, or a hang that the timeout ends, prints no such line.
func TestEachTestFailsWithoutItsRule(t *testing.T) {
	eachRule(t, func(t *testing.T, r rule) {
		file, err := filepath.Abs(filepath.Join(root, r.file))
		require.NoError(t, err)
		dir := t.TempDir()
		mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
		require.NoError(t, os.WriteFile(mutant, []byte(strings.Replace(read(t, file), r.text, r.without, 1)), 0o666))
		replace, err := json.Marshal(map[string]any{"Replace": map[string]string{file: mutant}})
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(overlay, replace, 0o666))

		cmd := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-timeout=90s",
			"-overlay", overlay, "-run", "^"+r.test+"$", "./"+r.pkg)
		cmd.Dir = root
		output, err := cmd.CombinedOutput()
		t.Logf("%.1500s", output)
		require.Error(t, err, "%s passes without the rule", r.test)
		require.True(t, strings.Contains(string(output), "--- FAIL: "+r.test+" ("), "%s did not run to a failure", r.test)
	})
}
