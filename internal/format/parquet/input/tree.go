package input

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/parquet/footer"
)

// tree is how the rows of a file are made from its stored columns.
type tree struct {
	row      *schema.Type
	root     *node
	columns  []int   // the numbers of the stored columns that are wanted
	leaves   []*node // one for each of those
	notices  notices
	calendar *rebaser
}

// node is a column, or a part of one, at any depth.
type node struct {
	levels
	typ   schema.Type
	arrow arrow.DataType
	path  string
	kids  []*node

	leaf, endLeaf int // its first stored column and the one after its last, counted among those that are wanted

	convert converter // of a node that has no kids; nil if the values are right as they are stored
	growth  int       // about the bytes that this adds to a value
}

// levels says which levels of its stored columns concern a node.
type levels struct {
	slot    uint8 // from this definition level on, the list or map around it has an item, and so the node a value or a null
	present uint8 // from this one on, it is not null
	rep     uint8 // a repetition level above this goes on within the node's value
}

// item returns the levels of the items of a list or a map.
func (l levels) item() levels {
	return levels{slot: l.present + 1, present: l.present + 1, rep: l.rep + 1}
}

// site is where in the tree a node goes.
type site struct {
	levels
	path  string
	depth int
	asked schema.Type // by --types, if it names the node or anything in it
}

func (s site) field(name string) site {
	inner := site{levels: s.levels, path: name, depth: s.depth + 1}
	if s.path != "" {
		inner.path = s.path + "." + name
	}
	if i := s.asked.Find(name); i >= 0 && s.asked.Kind == schema.Struct {
		inner.asked = s.asked.Fields[i]
	}
	return inner
}

// items is the site of a list's element, or of a map's key or value.
func (s site) items(kind schema.Kind, i int) site {
	inner := site{levels: s.item(), path: schema.Of(kind).Child(s.path, i), depth: s.depth + 1}
	if s.asked.Kind == kind {
		inner.asked = s.asked.Fields[i]
	}
	return inner
}

// treeBuilder goes through a file's schema in its order. After an error it makes nodes of no use.
type treeBuilder struct {
	*tree
	limits limits.Limits
	next   int // the number of the next stored column
	names  int // the length of all paths so far
	err    error
}

func newTree(f *footer.Footer, config format.Config) (*tree, error) {
	if int64(len(f.Schema)) > config.Limits.SchemaSize {
		return nil, config.Limits.Past(limits.SchemaSize, "the schema has %d bytes", len(f.Schema))
	}
	asked, err := askedTypes(config.Types)
	if err != nil {
		return nil, err
	}
	b := treeBuilder{tree: &tree{calendar: newRebaser(f.Tools.Keys, config.Zone)}, limits: config.Limits}
	for _, name := range f.Untyped {
		b.notices.add(name, "a logical type that Millrace does not know is read as the plain type that it is stored in")
	}
	b.root = b.structOf(f.Meta.Schema.Root(), site{asked: asked}, config.Wanted)
	if b.err != nil {
		return nil, b.err
	}
	for _, d := range f.Tools.Durations() {
		if b.root.typ.Find(d.Column) >= 0 {
			b.notices.add(d.Column, "a duration is read as BIGINT, in the unit "+d.Unit)
		}
	}
	b.row = shared(b.root.typ)
	return b.tree, nil
}

var rowTypes, _ = lru.New[string, *schema.Type](64) // the size is valid

// shared gives files that are alike the same pointer, so that a pack of them shares all that is worked out from it.
func shared(row schema.Type) *schema.Type {
	key := schema.Fingerprint(&row)
	if known, found := rowTypes.Get(key); found && known.Equal(row) {
		return known
	}
	rowTypes.Add(key, &row)
	return &row
}

// askedTypes returns the columns that --types names, as one struct.
func askedTypes(text string) (schema.Type, error) {
	asked := schema.Of(schema.Struct)
	overrides, err := schema.ParseOverrides(text)
	if err != nil {
		return asked, fault.Settingsf("--types: %v", err)
	}
	for _, override := range overrides {
		t := override.Type
		for _, name := range slices.Backward(override.Path) {
			t = schema.Of(schema.Struct, t.Named(name))
		}
		asked = schema.Evolve(asked, t, false)
	}
	return asked, nil
}

func (b *treeBuilder) fail(err *fault.File) {
	if b.err == nil {
		b.err = err
	}
}

// field makes the node of a field. One that is repeated, with no list around it, is a list by itself.
func (b *treeBuilder) field(n pqschema.Node, at site) *node {
	switch n.RepetitionType() {
	case parquet.Repetitions.Repeated:
		return b.nest(schema.List, at, b.value(n, at.items(schema.List, 0)))
	case parquet.Repetitions.Optional:
		at.present++
	}
	return b.value(n, at)
}

// value makes the node of a field whose repetition is accounted for.
func (b *treeBuilder) value(n pqschema.Node, at site) *node {
	b.names += len(at.path)
	switch {
	case int64(at.depth) > b.limits.SchemaDepth:
		b.fail(b.limits.Past(limits.SchemaDepth, "the schema is nested more than %d deep", b.limits.SchemaDepth))
	case int64(b.names) > b.limits.SchemaSize:
		b.fail(b.limits.Past(limits.SchemaSize, "the schema's names take %d bytes or more once spelt out", b.names))
	}
	if b.err != nil {
		return &node{typ: schema.Of(schema.Null)}
	}
	group, isGroup := n.(*pqschema.GroupNode)
	if !isGroup {
		return b.leafOf(n.(*pqschema.PrimitiveNode), at)
	}
	switch group.LogicalType().(type) {
	case pqschema.ListLogicalType:
		if holdsItems(group) {
			return b.listOf(group, at)
		}
	case pqschema.MapLogicalType:
		if pair, ok := group.Field(0).(*pqschema.GroupNode); ok && holdsItems(group) && pair.NumFields() <= 2 {
			return b.mapOf(pair, at)
		}
	case pqschema.VariantLogicalType:
		b.notices.add(at.path, "VARIANT is read as a struct of its binary parts")
	}
	return b.structOf(group, at, nil)
}

func isRepeated(n pqschema.Node) bool { return n.RepetitionType() == parquet.Repetitions.Repeated }

func holdsItems(group *pqschema.GroupNode) bool {
	return group.NumFields() == 1 && isRepeated(group.Field(0))
}

// listOf follows the format's rules for the lists of older writers, in which the repeated field is the element itself.
func (b *treeBuilder) listOf(list *pqschema.GroupNode, at site) *node {
	items := at.items(schema.List, 0)
	group, isGroup := list.Field(0).(*pqschema.GroupNode)
	if isGroup && group.NumFields() == 1 && !isRepeated(group.Field(0)) && group.Name() != "array" && group.Name() != list.Name()+"_tuple" {
		return b.nest(schema.List, at, b.field(group.Field(0), items))
	}
	return b.nest(schema.List, at, b.value(list.Field(0), items))
}

func (b *treeBuilder) mapOf(pair *pqschema.GroupNode, at site) *node {
	if pair.NumFields() == 1 {
		b.notices.add(at.path, "a map with no values is read as a list of its keys")
		return b.nest(schema.List, at, b.field(pair.Field(0), at.items(schema.List, 0)))
	}
	key := b.field(pair.Field(0), at.items(schema.Map, 0))
	value := b.field(pair.Field(1), at.items(schema.Map, 1))
	return b.nest(schema.Map, at, key, value)
}

// structOf leaves out the fields that are not wanted, unless wanted is nil. It keeps those whose names differ only in
// letter case, since what one is called in the table depends on the others.
func (b *treeBuilder) structOf(group *pqschema.GroupNode, at site, wanted func(string) bool) *node {
	spellings := map[string]int{}
	for i := range group.NumFields() {
		spellings[strings.ToLower(group.Field(i).Name())]++
	}
	seen := map[string]bool{}
	var kids []*node
	for i := range group.NumFields() {
		field := group.Field(i)
		name := field.Name()
		inner := at.field(name)
		isAlone := spellings[strings.ToLower(name)] == 1
		switch {
		case isAlone && wanted != nil && !wanted(name):
			b.next += countLeaves(field)
			continue
		case !utf8.ValidString(name):
			b.fail(fault.Filef(fault.Corrupt, "the name of column %.200q is not UTF-8", inner.path))
		case seen[name]:
			b.fail(fault.Filef(fault.Unsupported, "two columns are named %.200q", inner.path))
		case !isAlone:
			b.notices.add(inner.path, "of names that differ only in letter case, the later gets a suffix such as _2")
		}
		seen[name] = true
		kid := b.field(field, inner)
		kid.typ.Name = name
		kids = append(kids, kid)
	}
	return b.nest(schema.Struct, at, kids...)
}

func countLeaves(n pqschema.Node) (count int) {
	group, isGroup := n.(*pqschema.GroupNode)
	if !isGroup {
		return 1
	}
	for i := range group.NumFields() {
		count += countLeaves(group.Field(i))
	}
	return count
}

func (b *treeBuilder) nest(kind schema.Kind, at site, kids ...*node) *node {
	n := &node{levels: at.levels, typ: schema.Of(kind), path: at.path, kids: kids}
	for _, kid := range kids {
		n.typ.Fields = append(n.typ.Fields, kid.typ)
	}
	if len(kids) > 0 {
		n.leaf = kids[0].leaf
		n.endLeaf = len(b.leaves)
	}
	n.arrow = n.typ.Arrow()
	return n
}

func (b *treeBuilder) leafOf(stored *pqschema.PrimitiveNode, at site) *node {
	r := b.readingOf(stored, at)
	if r.notice != "" && at.asked.Kind == "" {
		b.notices.add(at.path, r.notice)
	}
	n := &node{levels: at.levels, typ: r.typ, arrow: r.typ.Arrow(), path: at.path, leaf: len(b.leaves), convert: r.convert, growth: r.growth}
	for i, part := range r.typ.Fields { // of an interval
		n.kids = append(n.kids, &node{levels: n.levels, typ: part, arrow: part.Arrow(), path: n.path, leaf: n.leaf, convert: intervalPart(i)})
	}
	b.columns = append(b.columns, b.next)
	b.leaves = append(b.leaves, n)
	b.next++
	return n
}
