package schema_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/schema"
)

func TestDDL(t *testing.T) {
	for text, want := range map[string]string{
		"id BIGINT, tags ARRAY<STRING>":                                          "struct<id: long, tags: list<string>>",
		"`a ``b` decimal(10, 2) NOT NULL COMMENT 'it\\'s, so', -- why\nc: long,": "struct<a `b: decimal(10,2), c: long>",
		"struct<m:map<string,struct<t timestamp_ntz>>,größe varchar(3)>":         "struct<m: map<string, struct<t: local-timestamp-micros>>, größe: string>",
		"struct SMALLINT": "struct<struct: int16>",
	} {
		got, err := schema.ParseDDL(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got.String())
		assert.False(t, schema.NamesFile(text), text)
	}
	for _, text := range []string{
		"", "id", "id BIGNIT", "id INT ID INT", "id INT, ID INT", "a ARRAY<INT", "m MAP<INT,INT>", "d DECIMAL(39)", "d DECIMAL(2,3)", "s STRUCT<>",
		"a " + strings.Repeat("ARRAY<", 5000),
	} {
		_, err := schema.ParseDDL(text)
		assert.ErrorContains(t, err, "expected", text)
	}
	for _, name := range []string{"a.avsc", "my schemas/a.avsc", "schema", "s3://b/a"} {
		assert.True(t, schema.NamesFile(name), name)
	}
}

func FuzzDDL(f *testing.F) {
	f.Add("a STRUCT<`b`: MAP<STRING, DECIMAL(3,1)>> COMMENT 'x'")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := schema.ParseDDL(text); err == nil {
			require.NotNil(t, got.Arrow())
		}
	})
}
