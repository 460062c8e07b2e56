//go:build mutants

package rules

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// mutation returns a marker's source file without its rule. What it takes away stays as dead code, so that no variable
// or import is left unused.
type mutation func(*testing.T, marker) string

var (
	// never and always decide the marked if or case.
	never  = when("false")
	always = when("true")
)

// when gives the marked if or case another condition.
func when(code string) mutation {
	return func(t *testing.T, m marker) string {
		var condition ast.Expr
		switch statement := m.statement.(type) {
		case *ast.IfStmt:
			condition = statement.Cond
		case *ast.CaseClause:
			require.Len(t, statement.List, 1)
			condition = statement.List[0]
		default:
			require.Fail(t, "the marker is above no if and no case")
		}
		return m.with(condition, "false && ("+m.textOf(condition)+") || "+code)
	}
}

// skipped leaves the marked statement out. If that assigns or returns one value, which must be an error, it is nil.
func skipped(t *testing.T, m marker) string {
	code := ""
	switch statement := m.statement.(type) {
	case *ast.ReturnStmt:
		code = "return nil"
	case *ast.AssignStmt:
		if statement.Tok == token.DEFINE {
			code = m.textOf(statement.Lhs[0]) + " := error(nil)"
		}
	}
	return instead(code)(t, m)
}

// instead runs other code in the place of the marked statement.
func instead(code string) mutation {
	return func(_ *testing.T, m marker) string {
		dead := m.textOf(m.statement)
		if assignment, ok := m.statement.(*ast.AssignStmt); ok && assignment.Tok == token.DEFINE {
			dead = strings.Repeat("_, ", len(assignment.Lhs)-1) + "_ = " + m.textOf(assignment.Rhs[0])
		}
		return m.with(m.statement, "if false {\n"+dead+"\n}\n"+code)
	}
}

// before runs more code ahead of the marked statement, or puts another case ahead of the marked one.
func before(code string) mutation {
	return func(_ *testing.T, m marker) string {
		return m.with(m.statement, code+"\n"+m.textOf(m.statement))
	}
}
