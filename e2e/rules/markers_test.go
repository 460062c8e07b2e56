//go:build mutants

package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// marker is a rule's comment in the source, with the statement below it.
type marker struct {
	name      string
	file      string
	source    string
	statement ast.Stmt
}

func findMarkers(t *testing.T) []marker {
	var markers []marker
	require.NoError(t, filepath.WalkDir(root, func(file string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") {
			markers = append(markers, markersIn(t, file)...)
		}
		return err
	}))
	return markers
}

func markersIn(t *testing.T, file string) []marker {
	source, err := os.ReadFile(file)
	require.NoError(t, err)
	tree, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ParseComments)
	require.NoError(t, err)
	var markers []marker
	for _, group := range tree.Comments {
		for _, comment := range group.List {
			name, isMarker := strings.CutPrefix(comment.Text, "// Rule: ")
			if isMarker {
				statement := statementAfter(t, tree, group.End())
				markers = append(markers, marker{strings.TrimSuffix(name, "."), file, string(source), statement})
			}
		}
	}
	return markers
}

func statementAfter(t *testing.T, tree *ast.File, position token.Pos) ast.Stmt {
	for node := range ast.Preorder(tree) {
		if statement, ok := node.(ast.Stmt); ok && statement.Pos() > position {
			return statement
		}
	}
	require.Fail(t, "a marker has no statement below it")
	return nil
}

// textOf and with rely on each file having a file set of its own, in which its first byte is at position 1.
func (m marker) textOf(node ast.Node) string { return m.source[node.Pos()-1 : node.End()-1] }

// with returns the source with other code in the place of a node.
func (m marker) with(node ast.Node, code string) string {
	return m.source[:node.Pos()-1] + code + m.source[node.End()-1:]
}
