// Package avro reads Avro container files straight into Arrow column buffers.
//
// [Format] is the way in. A [Reader] cuts a file into [Block]s, which any number of [Decoder]s can work on at
// once. A writer's schema is compiled once into a [Program]. Whatever is wrong with a file's bytes is a [fault.File]; an
// error of the underlying reader passes through as it is.
package avro

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
)

// node is one type of a writer's schema. A named type is one node wherever it is used, so nodes may form cycles.
type node struct {
	kind      string // a primitive's name, or record, enum, array, map, union or fixed
	name      string // the full name of a named type
	fields    []field
	branches  []*node
	item      *node
	symbols   []string
	size      int
	logical   string
	precision int
	scale     int
	connect   connectType
}

// branchName is what tells a type from the others in a union.
func (n *node) branchName() string { return cmp.Or(n.name, n.kind) }

type field struct {
	name         string
	typ          *node
	aliases      []string
	defaultValue any // as decoded from JSON
}

var primitives = map[string]bool{
	"null": true, "boolean": true, "int": true, "long": true, "float": true, "double": true, "bytes": true, "string": true,
}

// parser checks only what decoding needs. Defaults, aliases and the spelling of names do not change the bytes, and real
// writers break the rules for all three.
type parser struct {
	budget
	named map[string]*node
	depth int // in records
}

// budget counts the names that a schema's short forms stand for: a namespace is part of every name in it, and a
// field's name part of the path of every column under it.
type budget struct {
	limits limits.Limits
	spent  int64
}

func (b *budget) spend(size, depth int) error {
	if int64(depth) > b.limits.SchemaDepth {
		return b.tooDeep()
	}
	b.spent += int64(size)
	if b.spent > b.limits.SchemaSize {
		return b.limits.Past(limits.SchemaSize, "the schema's names take %d bytes or more once spelt out", b.spent)
	}
	return nil
}

func (b *budget) tooDeep() error {
	return b.limits.Past(limits.SchemaDepth, "the schema is nested more than %d deep", b.limits.SchemaDepth)
}

func parseSchema(text []byte, l limits.Limits) (*node, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	p := parser{budget: budget{limits: l}, named: map[string]*node{}}
	err := decoder.Decode(&tree)
	if err != nil && strings.Contains(err.Error(), "exceeded max depth") { // it has no type
		return nil, p.tooDeep()
	}
	if err != nil {
		return nil, fault.Filef(fault.Corrupt, "the Avro schema is not JSON: %v", err)
	}
	root, err := p.parse(tree, "")
	if past := fault.AsFile(err); past != nil {
		return nil, past
	}
	if err != nil {
		return nil, fault.Filef(fault.Corrupt, "the Avro schema is not valid: %v", err)
	}
	return root, nil
}

func (p *parser) parse(tree any, namespace string) (*node, error) {
	switch t := tree.(type) {
	case string:
		return p.lookUp(t, namespace)
	case []any:
		union := &node{kind: "union"}
		for _, branch := range t {
			b, err := p.parse(branch, namespace)
			if err != nil {
				return nil, err
			}
			if b.kind == "union" {
				return nil, fmt.Errorf("a union holds a union")
			}
			union.branches = append(union.branches, b)
		}
		return union, nil
	case map[string]any:
		return p.parseObject(t, namespace)
	default:
		return nil, fmt.Errorf("%v is not a type", tree)
	}
}

func (p *parser) lookUp(name, namespace string) (*node, error) {
	if primitives[name] {
		return &node{kind: name}, nil
	}
	if err := p.spend(len(namespace), p.depth); err != nil {
		return nil, err
	}
	for _, full := range []string{namespace + "." + name, strings.TrimPrefix(name, ".")} {
		if n, ok := p.named[full]; ok {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the type %.200q is not defined", name)
}

func (p *parser) parseObject(object map[string]any, namespace string) (*node, error) {
	kind, _ := object["type"].(string)
	n := &node{kind: kind, precision: number(object["precision"], -1), scale: number(object["scale"], 0)}
	n.logical, _ = object["logicalType"].(string)
	n.connect = connectTypeOf(object)
	var err error
	switch kind {
	case "record", "error":
		n.kind = "record"
		err = p.parseFields(n, object, p.define(n, object, namespace))
	case "enum":
		p.define(n, object, namespace)
		err = parseSymbols(n, object)
	case "fixed":
		p.define(n, object, namespace)
		n.size = number(object["size"], -1)
		if n.size < 0 {
			err = fmt.Errorf("the fixed type %.200q has no size", n.name)
		}
	case "array":
		n.item, err = p.parse(object["items"], namespace)
	case "map":
		n.item, err = p.parse(object["values"], namespace)
	default:
		if !primitives[kind] {
			return p.parse(object["type"], namespace)
		}
	}
	return n, cmp.Or(err, p.spend(len(n.name), p.depth))
}

// define registers a named type and returns the namespace of what it holds.
func (p *parser) define(n *node, object map[string]any, namespace string) string {
	name, _ := object["name"].(string)
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		namespace = name[:dot]
		name = name[dot+1:]
	} else if own, ok := object["namespace"].(string); ok {
		namespace = own
	}
	n.name = strings.TrimPrefix(namespace+"."+name, ".")
	p.named[n.name] = n
	return namespace
}

func (p *parser) parseFields(n *node, object map[string]any, namespace string) error {
	fields, ok := object["fields"].([]any)
	if !ok {
		return fmt.Errorf("the record %.200q has no list of fields", n.name)
	}
	if err := p.spend(len(n.name), p.depth); err != nil {
		return err
	}
	p.depth++
	defer func() { p.depth-- }()
	seen := make(map[string]bool, len(fields))
	for _, f := range fields {
		spec, _ := f.(map[string]any)
		name, _ := spec["name"].(string)
		switch {
		case name == "":
			return fmt.Errorf("the record %.200q has a field with no name", n.name)
		case seen[name]:
			return fmt.Errorf("the record %.200q has two fields named %.200q", n.name, name)
		}
		seen[name] = true
		typ, err := p.parse(spec["type"], namespace)
		if err != nil {
			return fmt.Errorf("field %.100q: %w", name, err)
		}
		n.fields = append(n.fields, field{name: name, typ: typ, aliases: aliasesOf(spec), defaultValue: spec["default"]})
	}
	for i, f := range n.fields { // an alias that names a field of the same record would give one column two fields
		n.fields[i].aliases = slices.DeleteFunc(f.aliases, func(alias string) bool { return seen[alias] })
	}
	return nil
}

func aliasesOf(spec map[string]any) []string {
	listed, _ := spec["aliases"].([]any)
	var aliases []string
	for _, entry := range listed {
		if alias, ok := entry.(string); ok && alias != "" {
			aliases = append(aliases, alias)
		}
	}
	return aliases
}

func parseSymbols(n *node, object map[string]any) error {
	symbols, ok := object["symbols"].([]any)
	if !ok {
		return fmt.Errorf("the enum %.200q has no list of symbols", n.name)
	}
	for _, s := range symbols {
		symbol, ok := s.(string)
		if !ok {
			return fmt.Errorf("the enum %.200q has a symbol that is no string", n.name)
		}
		n.symbols = append(n.symbols, symbol)
	}
	return nil
}

// number reads an attribute that some writers quote. It is -1 if it is no 32-bit integer.
func number(value any, absent int) int {
	if value == nil {
		return absent
	}
	n, err := strconv.ParseInt(fmt.Sprint(value), 10, 32)
	if err != nil {
		return -1
	}
	return int(n)
}
