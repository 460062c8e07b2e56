package json

import (
	stdjson "encoding/json"
	"strings"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// branchFinder walks an Avro schema beside its compiled type. A union such as ["null", "string"] is one plain column, whose
// type no longer says that Avro's JSON encoding wraps its values, or in what name.
type branchFinder struct {
	records  map[string]map[string]any // by their names, with no namespace
	branches map[string][]string       // by path
}

// branchesOf returns the names, with no namespace, of the branches of each such column.
func branchesOf(avsc string, row schema.Type) map[string][]string {
	var tree any
	_ = stdjson.NewDecoder(strings.NewReader(avsc)).Decode(&tree) // it has been compiled
	finder := branchFinder{records: map[string]map[string]any{}, branches: map[string][]string{}}
	finder.walk(tree, row, "")
	return finder.branches
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func branchName(node any) string {
	object, ok := node.(map[string]any)
	if !ok {
		name, _ := node.(string)
		return shortName(name)
	}
	switch object["type"] {
	case "record", "error", "enum", "fixed":
		return branchName(object["name"])
	}
	return branchName(object["type"])
}

func (b *branchFinder) walk(node any, t schema.Type, path string) {
	switch n := node.(type) {
	case string:
		b.walkFields(b.records[shortName(n)], t, path)
	case []any:
		b.walkUnion(n, t, path)
	case map[string]any:
		switch {
		case n["fields"] != nil:
			b.records[branchName(n)] = n
			b.walkFields(n, t, path)
		case n["items"] != nil && t.Kind == schema.List:
			b.walk(n["items"], t.Fields[0], t.Child(path, 0))
		case n["values"] != nil && t.Kind == schema.Map:
			b.walk(n["values"], t.Fields[1], t.Child(path, 1))
		default:
			b.walk(n["type"], t, path)
		}
	}
}

func (b *branchFinder) walkFields(record map[string]any, t schema.Type, path string) {
	fields, _ := record["fields"].([]any)
	if t.Kind != schema.Struct || len(fields) != len(t.Fields) {
		return
	}
	for i, f := range fields {
		spec, _ := f.(map[string]any)
		b.walk(spec["type"], t.Fields[i], t.Child(path, i))
	}
}

func (b *branchFinder) walkUnion(union []any, t schema.Type, path string) {
	member := 0
	for _, branch := range union {
		switch {
		case branchName(branch) == "null":
		case !isUnion(t):
			b.branches[path] = append(b.branches[path], branchName(branch))
			b.walk(branch, t, path)
		case member < len(t.Fields):
			b.walk(branch, t.Fields[member], t.Child(path, member))
			member++
		}
	}
}
