// Package record turns records that stand alone, the lines of a JSON file or the messages of a stream, into rows. It
// decides what becomes of a bad one.
package record

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/protocol"
)

// CorruptColumn has the text of a bad record, in the permissive mode.
const CorruptColumn = "_corrupt_record"

// IsAvro reports whether a schema's text is Avro's, and not DDL.
func IsAvro(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }

// ParseSchema reads an Avro schema or DDL.
func ParseSchema(text string) (schema.Type, error) {
	if !IsAvro(text) {
		return schema.ParseDDL(text)
	}
	program, err := avro.Compile([]byte(text), limits.Limits{})
	if err != nil {
		return schema.Type{}, fmt.Errorf("%s", err.Error()) // no file's fault
	}
	return program.Schema(), nil
}

// jsonRules leaves out the column for bad records, which Spark's users have in their schemas.
func jsonRules(r protocol.Records, zone string) (rules jsonrows.Rules, err error) {
	if r.Schema == "" {
		return rules, fault.Settingsf("JSON records need a schema: an .avsc file, or columns such as 'id BIGINT, tags ARRAY<STRING>'")
	}
	if rules.Schema, err = ParseSchema(r.Schema); err != nil {
		return rules, fault.Settingsf("the schema: %v", err)
	}
	if i := rules.Schema.Find(CorruptColumn); i >= 0 {
		rules.Schema.Fields = append(rules.Schema.Fields[:i:i], rules.Schema.Fields[i+1:]...)
	}
	rules.Epoch, rules.Declared = r.Epoch, IsAvro(r.Schema)
	rules.Zone, err = partition.LoadZone(cmp.Or(zone, "UTC"))
	return rules, err
}
