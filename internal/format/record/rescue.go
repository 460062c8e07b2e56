package record

import (
	"fmt"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// RescuedType is the column that a decoder puts after its others if [format.Options.Rescues].
func RescuedType() schema.Type { return schema.Of(schema.String).Named(format.RescuedColumn) }

// Rescue builds one row's value of [format.RescuedColumn]: a JSON object of the values that fit no column, by their paths.
type Rescue struct {
	members []byte // each with a comma before it
}

// Len is the size of what has been added, in bytes.
func (r *Rescue) Len() int { return len(r.members) }

// Truncate goes back to an earlier [Rescue.Len]. With 0 it starts a row.
func (r *Rescue) Truncate(size int) { r.members = r.members[:size] }

// AddJSON keeps a value that is valid JSON.
func (r *Rescue) AddJSON(path, value []byte) {
	r.addPath(path)
	r.members = append(r.members, value...)
}

// AddText keeps a value as a JSON string.
func (r *Rescue) AddText(path, text []byte) {
	r.addPath(path)
	r.members = AppendQuoted(r.members, text)
}

func (r *Rescue) addPath(path []byte) {
	r.members = append(r.members, ',')
	r.members = AppendQuoted(r.members, path)
	r.members = append(r.members, ':')
}

// AppendTo appends the object to a column, or a null if it is empty, and counts it.
func (r *Rescue) AppendTo(column *rows.Builder) {
	if len(r.members) == 0 {
		column.AppendNull()
		return
	}
	column.Data = append(column.Data, '{')
	column.Data = append(column.Data, r.members[1:]...)
	column.Data = append(column.Data, '}')
	column.EndText()
	column.N++
}

// AppendQuoted appends text as a JSON string, with U+FFFD for each byte that is not UTF-8.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
