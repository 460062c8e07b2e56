// Package rules lists the rules that close Millrace's races, each with an edit that takes it away and a test that then
// fails. To make the edits, which leaves the checkout as it is, and see each test fail:
//
//	go test -tags mutants -timeout 1h ./e2e/rules
package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const root = "../.."

type race struct {
	name  string
	rules []rule
}

// rule's paths start at the module's root.
type rule struct {
	name          string
	file          string
	text, without string
	pkg, test     string
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func eachRule(t *testing.T, check func(*testing.T, rule)) {
	for _, race := range races {
		t.Run(race.name, func(t *testing.T) {
			for _, r := range race.rules {
				t.Run(r.name, func(t *testing.T) { check(t, r) })
			}
		})
	}
}

func TestEachRuleIsInTheCodeAndHasItsTest(t *testing.T) {
	eachRule(t, func(t *testing.T, r rule) {
		assert.Equal(t, 1, strings.Count(read(t, filepath.Join(root, r.file)), r.text), "times that %s has %q", r.file, r.text)
		files, err := filepath.Glob(filepath.Join(root, r.pkg, "*_test.go"))
		require.NoError(t, err)
		declares := func(file string) bool { return strings.Contains(read(t, file), "\nfunc "+r.test+"(") }
		assert.True(t, slices.ContainsFunc(files, declares), "%s has no %s", r.pkg, r.test)
	})
}
