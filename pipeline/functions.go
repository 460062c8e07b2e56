package pipeline

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/job/ingest/sql/expr"
)

// Function is a function of a program's own, for the settings "select" and "where".
type Function struct {
	// Takes has the types of the arguments, at least one, and Gives that of the result. They are spelled as in SQL, such as
	// "STRING" or "ARRAY<BIGINT>". An argument of another type is cast as it would be for a built-in function.
	Takes []string
	Gives string

	// Call is given an array for each argument, nulls included, and returns one of the same length, which Millrace releases.
	// It is called from several goroutines at once, and may be given the same rows again. An error or a panic is the failure
	// of the row that causes it.
	Call func(args []arrow.Array) (arrow.Array, error)
}

// RegisterFunction makes a function known under a name, in any letter case. It is called before any worker starts, and panics
// if the name is taken or is not made of letters, digits and underscores, or if a type is misspelt.
func RegisterFunction(name string, f Function) {
	if err := expr.Register(name, f.Takes, f.Gives, f.Call); err != nil {
		panic(fmt.Sprintf("millrace: the function %q cannot be registered: %v", name, err))
	}
}
