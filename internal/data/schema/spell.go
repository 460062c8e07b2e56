package schema

import (
	"fmt"
	"regexp"
	"strings"
)

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

var ddlNames = map[Kind]string{
	Boolean: "BOOLEAN", Int: "INT", Long: "BIGINT", Float: "FLOAT", Double: "DOUBLE", Bytes: "BINARY", Date: "DATE", Timestamp: "TIMESTAMP",
}

// DDL spells a struct's fields as [ParseDDL] reads them. A type that DDL lacks is spelt STRING.
func (t Type) DDL() string {
	fields := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		name := field.Name
		if !plainName.MatchString(name) {
			name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
		}
		fields[i] = name + " " + field.ddlType()
	}
	return strings.Join(fields, ", ")
}

func (t Type) ddlType() string {
	switch {
	case t.Kind == Struct:
		return "STRUCT<" + t.DDL() + ">"
	case t.Kind == List:
		return "ARRAY<" + t.Fields[0].ddlType() + ">"
	case t.Kind == Map:
		return "MAP<STRING, " + t.Fields[1].ddlType() + ">"
	case t.Kind == Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case t.Kind == Timestamp && t.Local:
		return "TIMESTAMP_NTZ"
	case ddlNames[t.Kind] != "":
		return ddlNames[t.Kind]
	}
	return "STRING"
}
