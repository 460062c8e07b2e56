package expr

import (
	"slices"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/jsontext"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/syntax"
	"github.com/millrace-io/millrace/internal/job/ingest/sql/vector"
)

func bindFromJSON(c *call) *Expr {
	spelled, ok := constantOf[string](c.arg(1, stringType))
	if !ok {
		return c.fail(c.args[1], "from_json needs its schema as a constant, such as 'id BIGINT, name STRING'")
	}
	t, err := syntax.ParseType(spelled)
	if err != nil {
		return c.fail(c.args[1], "in the schema: %v", err)
	}
	reader, err := jsontext.NewReader(t, c.Zone, c.jsonOptions())
	if err != nil {
		return c.fail(nil, "from_json: %v", err)
	}
	if kind := c.args[0].Type.Kind; kind != schema.String && kind != schema.Null {
		return c.mismatch(c.args[0], "a string, such as CAST(… AS STRING),")
	}
	return strict(t, func(_ *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		return reader.Read(args[0].Texts, rows)
	}, c.arg(0, stringType))
}

func (c *call) jsonOptions() map[string]string {
	options := map[string]string{}
	if len(c.args) < 3 {
		return options
	}
	given := c.args[2]
	if given.constant == nil || !sameType(given.Type, schema.Of(schema.Map, stringType, stringType)) {
		c.fail(given, "from_json needs its options as a constant map of strings, such as map('mode', 'FAILFAST')")
		return options
	}
	for item := given.constant.Spans[0].From; item < given.constant.Spans[0].To; item++ {
		options[given.constant.Kids[0].Texts[item]] = given.constant.Kids[1].Texts[item]
	}
	return options
}

// hasJSON reports whether to_json can write a type.
func hasJSON(t schema.Type) bool {
	if t.Kind == schema.Map && t.Fields[0].Kind != schema.String && t.Fields[0].Kind != schema.Null && !isIntegral(t.Fields[0]) {
		return false
	}
	return t.Kind != schema.Time && !slices.ContainsFunc(t.Fields, func(field schema.Type) bool { return !hasJSON(field) })
}

func bindToJSON(c *call) *Expr {
	e := c.args[0]
	if e.Type.Kind == schema.Null {
		return nullLike(e, stringType)
	}
	if !e.Type.Nested() || !hasJSON(e.Type) {
		return c.mismatch(e, "a struct, an array, or a map whose keys are strings or integers")
	}
	return strict(stringType, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		var buffer []byte
		return each(f, args[0].N, rows, func(row int) (string, error) {
			buffer = jsontext.Append(buffer[:0], args[0], row, e.Type, c.Zone)
			return string(buffer), nil
		})
	}, e.inMicros())
}

func bindGetJSONObject(c *call) *Expr {
	source := c.arg(1, stringType)
	compile := compiled(c, source, jsontext.CompilePath)
	if fixed, ok := constantOf[string](source); ok {
		if path, _ := compile(fixed); path == nil {
			return c.fail(source, "%s is not a path such as $.items[0].id", quote(fixed))
		}
	}
	return strict(stringType, func(f *Frame, args []*vector.Vector, rows vector.Mask) (*vector.Vector, error) {
		var document jsontext.Document
		return each(f, args[0].N, rows, func(row int) (string, error) {
			path, err := compile(args[1].Texts[row])
			if err != nil {
				return "", err
			}
			value, found := document.Find(args[0].Texts[row], path)
			if !found {
				return "", errNull
			}
			return value, nil
		})
	}, c.arg(0, stringType), source)
}
