package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
)

func TestDDLIsSpeltAsItIsParsed(t *testing.T) {
	const text = "id BIGINT, `first ``name` STRING, price DECIMAL(20,2), at TIMESTAMP_NTZ, o STRUCT<tags ARRAY<MAP<STRING, DATE>>, ok BOOLEAN>"
	parsed, err := schema.ParseDDL(text)
	require.NoError(t, err)
	assert.Equal(t, text, parsed.DDL())
}

func TestOverridesNameColumnsAndFieldsOfStructs(t *testing.T) {
	overrides, err := schema.ParseOverrides("zip string, `a.b`.c: DECIMAL(10,2)")
	require.NoError(t, err)
	assert.Equal(t, []schema.Override{
		{Path: []string{"zip"}, Type: schema.Of(schema.String)},
		{Path: []string{"a.b", "c"}, Type: schema.Type{Kind: schema.Decimal, Precision: 10, Scale: 2}},
	}, overrides)
	for _, text := range []string{"zip", "zip TEXTS", "a. STRING", "a INT b INT"} {
		_, err := schema.ParseOverrides(text)
		assert.Error(t, err, text)
	}
}
