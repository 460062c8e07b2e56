package json

import (
	"bytes"
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// keyOf is a field's name as records spell it.
func keyOf(t schema.Type) string { return cmp.Or(t.Origin, t.Name) }

// nameIndex finds a struct's fields by the names in records.
type nameIndex struct {
	exact  map[string]int
	folded map[string]int // the names and the aliases in lower case, each for the first field that has it
}

func indexNames(fields []schema.Type) nameIndex {
	var index nameIndex
	for i, f := range fields {
		index.add(keyOf(f), i)
	}
	for i, f := range fields {
		for _, alias := range f.Aliases {
			index.addFolded(alias, i)
		}
	}
	return index
}

func (x *nameIndex) add(name string, i int) {
	if x.exact == nil {
		x.exact = map[string]int{}
		x.folded = map[string]int{}
	}
	x.exact[name] = i
	x.addFolded(name, i)
}

func (x *nameIndex) addFolded(name string, i int) {
	folded := strings.ToLower(name)
	if _, taken := x.folded[folded]; !taken {
		x.folded[folded] = i
	}
}

// find returns a field's index, or -1, and whether the name is the field's very own.
func (x *nameIndex) find(name []byte) (_ int, exact bool) {
	if i, ok := x.exact[string(name)]; ok {
		return i, true
	}
	var room [64]byte
	folded := room[:0]
	for _, c := range name {
		if c >= utf8.RuneSelf {
			folded = bytes.ToLower(name)
			break
		}
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		folded = append(folded, c)
	}
	if i, ok := x.folded[string(folded)]; ok {
		return i, false
	}
	return -1, false
}

// nearMatch is a field of an object whose name is an alias, or in another letter case. It waits for the object's end, since
// a field with the very name comes first.
type nearMatch struct {
	index int
	pos   int // of its name
}
