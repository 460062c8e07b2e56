package pipeline_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"

	"github.com/millrace-io/millrace/internal/job/ingest/sql"
	"github.com/millrace-io/millrace/pipeline"
)

func identity(of string) pipeline.Function {
	return pipeline.Function{Takes: []string{of}, Gives: of, Call: func(args []arrow.Array) (arrow.Array, error) { return args[0], nil }}
}

func init() { pipeline.RegisterFunction("Same", identity("INT")) }

func TestRegisterFunction(t *testing.T) {
	_, err := sql.Parse("same(a) AS b", "")
	assert.NoError(t, err)
	_, err = sql.Parse("same(a, a) AS b", "")
	assert.ErrorContains(t, err, "same takes 1 argument")

	assert.Panics(t, func() { pipeline.RegisterFunction("same", identity("INT")) })
	assert.Panics(t, func() { pipeline.RegisterFunction("lower", identity("INT")) })
	assert.Panics(t, func() { pipeline.RegisterFunction("two words", identity("INT")) })
	assert.Panics(t, func() { pipeline.RegisterFunction("other", identity("WORD")) })
}
