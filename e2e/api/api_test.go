package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const released = `package p

const Limit = 3

type Options struct{ Size int }

func (Options) Check() error { return nil }

type Source interface{ Read(into []byte) error }

func Open(name string, more ...Options) Source { return nil }
`

func factsOf(t *testing.T, code string) []string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", code, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("module/p", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return describe("module", []*types.Package{pkg})
}

func TestWhichChangesBreakTheAPI(t *testing.T) {
	const open = "p.Open func(string, ...p.Options) (p.Source)"
	for name, change := range map[string]struct{ from, to, breaks string }{
		"a removed function":        {"func Open", "func open", open},
		"a slice for a variadic":    {"...Options", "[]Options", open},
		"a field's type":            {"Size int", "Size int64", "p.Options.Size field int"},
		"a field that is promoted":  {"struct{ Size int }", "struct{ base }; type base struct{ Size int }", "p.Options.Size field int"},
		"a field that breaks ==":    {"Size int", "Size int; Tags []string", "p.Options comparable"},
		"a new interface method":    {"interface{", "interface{ Close();", "p.Source interface{Read([]byte) (error)}"},
		"a pointer receiver":        {"func (Options)", "func (*Options)", "p.Options.Check method func() (error)"},
		"a constant's value":        {"= 3", "= 4", "p.Limit const untyped int = 3"},
		"a new field":               {"Size int", "Size int; Name string", ""},
		"a new function":            {"func Open", "func Close() {}; func Open", ""},
		"another parameter name":    {"into []byte", "p []byte", ""},
		"an interface made of more": {"type Source", "type Source interface{ reader }; type reader", ""},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, released, change.from)
			changed := strings.Replace(released, change.from, change.to, 1)
			broken := missing(factsOf(t, released), factsOf(t, changed))
			assert.Equal(t, change.breaks, strings.Join(broken, "\n"))
		})
	}
}

func TestWhichPackagesArePublic(t *testing.T) {
	for path, public := range map[string]bool{
		"m/source": true, "m/source/kafka": true,
		"m/internal/store": false, "m/cli/internal/flags": false, "m/cmd/millrace": false, "m/examples/list": false, "m/e2e": false,
	} {
		assert.Equal(t, public, isPublic("m", path), path)
	}
}
