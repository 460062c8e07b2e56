package record

import (
	"errors"
	"strings"

	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
)

// IsAvroSchema reports whether a schema's text is Avro's, and not DDL.
func IsAvroSchema(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }

// ParseSchema reads the schema that a user gives for records: an Avro schema, or DDL.
func ParseSchema(text string) (schema.Type, error) {
	if !IsAvroSchema(text) {
		return schema.ParseDDL(text)
	}
	program, err := avro.Compile([]byte(text), limits.Limits{})
	if err != nil {
		return schema.Type{}, errors.New(err.Error()) // as text, since no file is at fault
	}
	return program.Schema(), nil
}
