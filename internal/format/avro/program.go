package avro

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/cast"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
)

const (
	// maxSteps bounds a schema once its named types are spelt out, far past what a table holds. A few lines of schema
	// can otherwise ask for billions of columns.
	maxSteps = 50_000

	// largeSchema is the size past which a schema is compiled in its turn, and not remembered.
	largeSchema = 1 << 20
)

// op says how one value is read.
type op uint8

const (
	opNull op = iota
	opBoolean
	opInt
	opLong
	opFloat
	opDouble
	opString
	opBytes
	opFixed
	opEnum
	opDecimal
	opDecimalText
	opBigDecimal
	opUUID
	opDuration
	opJSON
	opRecord
	opArray
	opMap
	opOptional // a union with one branch besides null
	opInteger  // a union of int and long
	opReal     // a union of float and double
	opUnion    // any other union: a struct with one field a branch
	opSkip     // a top-level column that nothing uses: its one child is checked and not kept
)

// step reads one value into one column.
type step struct {
	op       op
	avro     *node
	typ      schema.Type
	arrow    arrow.DataType
	children []*step
	branches []int // for each branch of a union, its index among those that are not null, or -1
	cells    int   // how many columns one value touches
	path     string
}

// Program is a compiled writer's schema. It is safe for concurrent use.
type Program struct {
	root     *step
	limits   limits.Limits
	decoders sync.Pool
	narrowed sync.Map // programs that skip columns, by which ones
}

// Schema is the type of the rows.
func (p *Program) Schema() schema.Type { return p.root.typ }

type programKey struct {
	text   string
	limits limits.Limits
}

var programs, _ = lru.New[programKey, *Program](64) // fails only for a size below 1

// Compile compiles a writer's schema, or returns the program that it was compiled to before.
func Compile(text []byte, l limits.Limits) (*Program, error) {
	l = l.Filled()
	if int64(len(text)) > l.SchemaSize {
		return nil, l.Past(limits.SchemaSize, "the schema has %d bytes", len(text))
	}
	key := programKey{string(text), l}
	if p, ok := programs.Get(key); ok {
		return p, nil
	}
	var turn rows.Turn
	defer turn.End()
	if len(text) > largeSchema {
		turn.Take()
	}
	root, err := parseSchema(text, l)
	if err != nil {
		return nil, err
	}
	if root.kind != "record" {
		root = &node{kind: "record", fields: []field{{name: "value", typ: root}}}
	}
	c := compiler{budget: budget{limits: l}}
	s, err := c.compile(root, "", 0)
	if err != nil {
		return nil, err
	}
	s.setArrow()
	p := &Program{root: s, limits: l}
	if max(int64(len(text)), c.spent) <= largeSchema {
		programs.Add(key, p)
	}
	return p, nil
}

type compiler struct {
	budget
	open  []*node // the records that hold the node being compiled
	steps int
}

func (c *compiler) compile(n *node, path string, depth int) (*step, error) {
	c.steps++
	if c.steps > maxSteps {
		return nil, fault.Filef(fault.Limit, "the schema has more than %d columns, which no table can hold", maxSteps)
	}
	if err := c.spend(len(path)+len(n.name)+len(n.branches), depth); err != nil {
		return nil, err
	}
	s := &step{avro: n, path: path, cells: 1}
	var err error
	switch {
	case slices.Contains(c.open, n):
		s.op = opJSON
		s.typ = schema.Of(schema.String)
	case n.kind == "record":
		c.open = append(c.open, n)
		s.op = opRecord
		s.typ = schema.Of(schema.Struct)
		err = c.addFields(s, n.fields, depth)
		c.open = c.open[:len(c.open)-1]
		s.typ.Means = meaningOfRecord(n)
	case n.kind == "array":
		s.op = opArray
		s.typ = schema.Of(schema.List)
		err = c.addFields(s, []field{{typ: n.item}}, depth)
	case n.kind == "map":
		s.op = opMap
		s.typ = schema.Of(schema.Map)
		err = c.addFields(s, []field{{typ: &node{kind: "string"}}, {typ: n.item}}, depth)
	case n.kind == "union":
		err = c.compileUnion(s, depth)
	default:
		s.op, s.typ = leaf(n)
		s.typ.Means = meaningOfLeaf(n, s.op, s.typ)
		if s.op == opDuration {
			long := &node{kind: "long"}
			err = c.addFields(s, []field{{name: "months", typ: long}, {name: "days", typ: long}, {name: "milliseconds", typ: long}}, depth)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// setArrow comes after the limits are checked, since its cost grows with the columns times their depth.
func (s *step) setArrow() {
	s.arrow = s.typ.Arrow()
	for _, child := range s.children {
		child.setArrow()
	}
}

func (c *compiler) addFields(s *step, fields []field, depth int) error {
	for i, f := range fields {
		s.typ.Fields = append(s.typ.Fields, schema.Type{Name: f.name})
		child, err := c.compile(f.typ, s.typ.Child(s.path, i), depth+1)
		if err != nil {
			return err
		}
		s.typ.Fields[i] = child.typ.Named(f.name)
		s.typ.Fields[i].Aliases = f.aliases
		s.typ.Fields[i].Default = child.defaultText(f.defaultValue)
		if err := c.spend(len(s.typ.Fields[i].Default)+len(strings.Join(f.aliases, "")), depth); err != nil {
			return err
		}
		s.children = append(s.children, child)
		if s.typ.Kind == schema.Struct {
			s.cells += child.cells
		}
	}
	return nil
}

// compileUnion maps a union as Spark does.
func (c *compiler) compileUnion(s *step, depth int) error {
	var members []field
	for _, b := range s.avro.branches {
		if b.kind == "null" {
			s.branches = append(s.branches, -1)
			continue
		}
		s.branches = append(s.branches, len(members))
		members = append(members, field{name: schema.Member(len(members)), typ: b})
	}
	switch {
	case len(members) <= 1:
		only := &node{kind: "null"}
		if len(members) == 1 {
			only = members[0].typ
		}
		child, err := c.compile(only, s.path, depth)
		if err != nil {
			return err
		}
		s.op = opOptional
		s.typ = child.typ
		s.children = []*step{child}
		s.cells = child.cells
	case isPair(members, schema.Int, schema.Long):
		s.op = opInteger
		s.typ = schema.Of(schema.Long)
	case isPair(members, schema.Float, schema.Double):
		s.op = opReal
		s.typ = schema.Of(schema.Double)
	default:
		s.op = opUnion
		s.typ = schema.Of(schema.Struct)
		if err := c.addFields(s, members, depth); err != nil {
			return err
		}
		for i, m := range members {
			s.typ.Fields[i].Origin = m.typ.branchName()
		}
	}
	return nil
}

// isPair reports whether the members are the two kinds, plain: a date beside a timestamp must not become one number.
func isPair(members []field, a, b schema.Kind) bool {
	if len(members) != 2 {
		return false
	}
	_, x := leaf(members[0].typ)
	_, y := leaf(members[1].typ)
	return x.Kind == a && y.Kind == b || x.Kind == b && y.Kind == a
}

type leafType struct {
	op  op
	typ schema.Type
}

// leafTypes is keyed by an Avro type, or by a type and a logical type.
var leafTypes = map[string]leafType{
	"null":                        {opNull, schema.Of(schema.Null)},
	"boolean":                     {opBoolean, schema.Of(schema.Boolean)},
	"int":                         {opInt, schema.Of(schema.Int)},
	"long":                        {opLong, schema.Of(schema.Long)},
	"float":                       {opFloat, schema.Of(schema.Float)},
	"double":                      {opDouble, schema.Of(schema.Double)},
	"string":                      {opString, schema.Of(schema.String)},
	"bytes":                       {opBytes, schema.Of(schema.Bytes)},
	"fixed":                       {opFixed, schema.Of(schema.Bytes)},
	"enum":                        {opEnum, schema.Of(schema.String)},
	"bytes big-decimal":           {opBigDecimal, schema.Of(schema.String)},
	"int date":                    {opInt, schema.Of(schema.Date)},
	"int time-millis":             {opInt, schema.Type{Kind: schema.Time, Unit: schema.Millis}},
	"long time-micros":            {opLong, schema.Type{Kind: schema.Time, Unit: schema.Micros}},
	"long timestamp-millis":       {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Millis}},
	"long timestamp-micros":       {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Micros}},
	"long timestamp-nanos":        {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Nanos}},
	"long local-timestamp-millis": {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Millis, Local: true}},
	"long local-timestamp-micros": {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Micros, Local: true}},
	"long local-timestamp-nanos":  {opLong, schema.Type{Kind: schema.Timestamp, Unit: schema.Nanos, Local: true}},
}

// leaf maps a type that holds no other. A logical type that is unknown or invalid is ignored, as the specification asks.
func leaf(n *node) (op, schema.Type) {
	switch {
	case isDecimal(n) && n.precision <= schema.MaxPrecision:
		return opDecimal, schema.Type{Kind: schema.Decimal, Precision: n.precision, Scale: n.scale}
	case isDecimal(n):
		return opDecimalText, schema.Of(schema.String)
	case n.kind == "fixed" && n.logical == "uuid" && n.size == 16:
		return opUUID, schema.Of(schema.String)
	case n.kind == "fixed" && n.logical == "duration" && n.size == 12:
		return opDuration, schema.Of(schema.Struct)
	}
	t, ok := leafTypes[n.kind+" "+n.logical]
	if !ok {
		t = leafTypes[n.kind]
	}
	return t.op, t.typ
}

func isDecimal(n *node) bool {
	if n.logical != "decimal" || n.precision < 1 || n.scale < 0 || n.scale > min(n.precision, cast.MaxDecimalScale) {
		return false
	}
	return n.kind == "bytes" || n.kind == "fixed" && float64(n.precision) <= float64(8*n.size-1)*math.Log10(2)
}
