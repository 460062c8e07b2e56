package jsontext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/data/datetime"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

// Reader makes values of one type from JSON texts, as from_json does. It is safe for concurrent use.
type Reader struct {
	t        schema.Type
	zone     *time.Location
	failFast bool

	datePattern, timestampPattern *datetime.Pattern
}

// NewReader takes Spark's options mode, dateFormat and timestampFormat, and refuses any other.
func NewReader(t schema.Type, zone *time.Location, options map[string]string) (*Reader, error) {
	if !t.Nested() || !hasStringKeys(t) {
		return nil, errors.New("the schema must be a struct, an array or a map, and the keys of maps must be strings")
	}
	r := &Reader{t: t, zone: zone}
	for name, value := range options {
		var err error
		switch strings.ToLower(name) {
		case "mode":
			r.failFast = strings.EqualFold(value, "FAILFAST")
			if !r.failFast && !strings.EqualFold(value, "PERMISSIVE") {
				err = fmt.Errorf("the mode %q is neither PERMISSIVE nor FAILFAST", value)
			}
		case "dateformat":
			r.datePattern, err = datetime.CompileParse(value)
		case "timestampformat":
			r.timestampPattern, err = datetime.CompileParse(value)
		default:
			err = fmt.Errorf("the option %q is none of mode, dateFormat and timestampFormat", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

func hasStringKeys(t schema.Type) bool {
	if t.Kind == schema.Map && t.Fields[0].Kind != schema.String {
		return false
	}
	return !slices.ContainsFunc(t.Fields, func(field schema.Type) bool { return !hasStringKeys(field) })
}

// corruptField is the field of a schema that takes the text of a bad record.
const corruptField = "_corrupt_record"

// reading is the state of one call of Read.
type reading struct {
	*Reader
	Document
	problem error // the first in the text at hand
	cells   int   // values made so far, which can be far more than the texts have
}

var errMalformed = errors.New("the text is not JSON")

// Read converts the marked texts.
func (r *Reader) Read(texts []string, rows vector.Mask) (*vector.Vector, error) {
	out := vector.Nulls(nil, r.t, 0)
	state := reading{Reader: r}
	for row, text := range texts {
		out.AppendNull()
		if !rows.Has(row) || strings.Trim(text, " \t\r\n") == "" {
			continue
		}
		state.problem = nil
		state.root(text, out, row)
		if state.cells > maxCells {
			return nil, &vector.RowError{Row: row, Err: vector.ErrTooLarge}
		}
		if state.problem != nil && r.failFast {
			return nil, &vector.RowError{Row: row, Err: state.problem}
		}
	}
	return out, nil
}

const maxCells = vector.MaxSize / 16

func (r *reading) root(text string, out *vector.Vector, row int) {
	switch {
	case !r.parse(text, dialect{nonNumbers: true}) || r.nodes[0].kind == nullNode:
		r.problem = errMalformed
	case r.t.Kind == schema.List && r.t.Fields[0].Kind == schema.Struct && r.nodes[0].kind == objectNode:
		item := out.Kids[0].AppendNull()
		r.set(0, r.t.Fields[0], out.Kids[0], item)
		out.Spans[row] = vector.Span{From: int32(item), To: int32(item + 1)}
		out.Valid[row] = true
	default:
		r.set(0, r.t, out, row)
	}
	if r.t.Kind != schema.Struct {
		return
	}
	out.Valid[row] = true
	if i := exactField(r.t, corruptField); i >= 0 && r.t.Fields[i].Kind == schema.String {
		out.Kids[i].Texts[row] = text
		out.Kids[i].Valid[row] = r.problem != nil
	}
}

func exactField(t schema.Type, name string) int {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return i
		}
	}
	return -1
}

// set converts a node into a row of a vector, and reports whether it could. If not, the row stays as it was.
func (r *reading) set(at int, t schema.Type, out *vector.Vector, row int) bool {
	n := r.nodes[at]
	var fits bool
	switch {
	case n.kind == nullNode:
		out.Valid[row] = false
		return true
	case t.Kind == schema.Struct:
		fits = n.kind == objectNode && r.setFields(at, t, out, row)
	case t.Kind == schema.List:
		fits = n.kind == arrayNode && r.setItems(at, t, out, row)
	case t.Kind == schema.Map:
		fits = n.kind == objectNode && r.setItems(at, t, out, row)
	case t.Kind == schema.String && n.kind != stringNode:
		out.Texts[row] = string(r.appendNode(nil, at))
		fits = true
	default:
		fits = r.setPlain(n, t, out, row)
	}
	if fits {
		out.Valid[row] = true
	} else if r.problem == nil {
		r.problem = fmt.Errorf("a value under %.40q does not fit the type %s", n.key, syntax.TypeName(t))
	}
	return fits
}

// setFields leaves a field that does not fit null, and keeps the others.
func (r *reading) setFields(object int, t schema.Type, out *vector.Vector, row int) bool {
	r.cells += len(t.Fields)
	for _, kid := range out.Kids {
		kid.Valid[row] = false // an earlier value of a repeated key may have set it
	}
	for child := range r.children(object) {
		if i := exactField(t, r.nodes[child].key); i >= 0 {
			r.set(child, t.Fields[i], out.Kids[i], row)
		}
	}
	return true
}

// setItems fails as a whole if one item does.
func (r *reading) setItems(container int, t schema.Type, out *vector.Vector, row int) bool {
	last := len(t.Fields) - 1
	values := out.Kids[last]
	from := values.N
	for child := range r.children(container) {
		item := values.AppendNull()
		if t.Kind == schema.Map {
			keys := out.Kids[0]
			keys.AppendNull()
			keys.Texts[item] = r.nodes[child].key
			keys.Valid[item] = true
		}
		if r.cells > maxCells || !r.set(child, t.Fields[last], values, item) {
			return false
		}
	}
	out.Spans[row] = vector.Span{From: int32(from), To: int32(values.N)}
	return true
}
