package pipeline_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/pipeline"
)

func loadText(t *testing.T, text string) (pipeline.Settings, error) {
	name := filepath.Join(t.TempDir(), "millrace.yaml")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	return pipeline.Load(name)
}

func TestVariablesAreFilledInAndStayText(t *testing.T) {
	for name, value := range map[string]string{"LAKE": "/lake", "PORT": "7001", "ODD": "a, b: {c} # ${LAKE}", "NONE": "null", "YES": "true", "EMPTY": ""} {
		t.Setenv(name, value)
	}
	s, err := loadText(t, `
# ${UNSET} is in a comment
port: ${PORT}
namespace: ${NONE}
group: ${EMPTY:-nightly}
tables:
  - {location: ${LAKE}/t, name: ${PORT}, ingest: {source: $LAKE/$PORT/a$b/$$web, pack: ${YES}, include: ["${ODD}", "$${LAKE}", "$LAKE"]}}
  - location: "s3://bucket${LAKE}"
    stream: {source: kafka, options: {brokers: "host:${PORT}", tls: ${YES}}}
`)
	require.NoError(t, err)
	first, second := s.Tables[0], s.Tables[1]
	assert.Equal(t, []any{7001, "null", "nightly"}, []any{*s.Port, s.Namespace, s.Group})
	assert.Equal(t, []any{"/lake/t", "7001", "/lake/7001/a$b/$web", true}, []any{first.Location, first.Name, first.Ingest.Source, first.Ingest.Pack})
	assert.Equal(t, pipeline.List{"a, b: {c} # ${LAKE}", "${LAKE}", "$LAKE"}, first.Ingest.Include)
	assert.Equal(t, "s3://bucket/lake", second.Location)
	assert.Equal(t, map[string]any{"brokers": "host:${PORT}", "tls": "${YES}"}, second.Stream.Options, "left to the workers")
}

func TestAVariableWithNoValueIsAnError(t *testing.T) {
	t.Setenv("EMPTY", "")
	for value, want := range map[string]string{
		"${NO_SUCH_LAKE}/t": "line 2: location: the environment variable NO_SUCH_LAKE is not set",
		"$NO_SUCH_LAKE/t":   "NO_SUCH_LAKE is not set",
		"${EMPTY}/t":        "EMPTY is not set, or is empty",
		"${LAKE/t":          "is written ${NAME}",
		"${env:LAKE}/t":     "is written ${NAME}",
	} {
		_, err := loadText(t, "tables:\n  - location: "+value)
		assert.ErrorContains(t, err, want)
	}
}
