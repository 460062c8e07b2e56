package ddl

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// isControl reports whether a character can steer a terminal, or reorder the text around it. The joiners that some
// scripts spell words with cannot.
func isControl(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// EscapeControls spells control characters as JSON, Python and the strings of Spark SQL do. A byte that is not UTF-8
// becomes U+FFFD.
func EscapeControls(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isControl(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Printable returns the table with the control characters in its names escaped, and the names that had any. SQL has no
// escapes in names, so such a name no longer matches its column.
func (t Table) Printable() (printable Table, changed []string) {
	var escape func(fields []schema.Type) []schema.Type
	escape = func(fields []schema.Type) []schema.Type {
		fields = slices.Clone(fields)
		for i, f := range fields {
			fields[i].Name = EscapeControls(f.Name)
			if fields[i].Name != f.Name {
				changed = append(changed, fields[i].Name)
			}
			fields[i].Fields = escape(f.Fields)
		}
		return fields
	}
	t.Columns = escape(t.Columns)
	t.Keys = escape(t.Keys)
	return t, changed
}

// Printable returns the lines with control characters escaped. Python's strings have none left, but DuckDB's know no
// escapes.
func (r Reader) Printable() string {
	if r.Name == duckDB {
		return EscapeControls(r.Lines)
	}
	return r.Lines
}
