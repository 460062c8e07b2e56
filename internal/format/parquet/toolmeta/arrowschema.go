package toolmeta

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/parallel"
)

// Unlimited is the limit of a dictionary whose index no file can overflow.
const Unlimited = math.MaxInt

// arrowSchema is what a merge needs to know of the schema under [hintsKey].
type arrowSchema struct {
	canonical    string // the same for schemas that differ only in index widths, and in keys that are no markers
	keys         []KeyValue
	dictionaries []Categorical
	leaves       int
	durations    []Duration

	data   []byte // nil if the library cannot decode it: it is then compared and copied as it is
	keysAt int    // the position of the offset of its keys
}

// Categorical is a field of a dictionary type, which pandas and Polars call a categorical.
type Categorical struct {
	Column  string // the top-level one that it is, or is in
	Leaf    int
	Bits    int // of its index; 0 if only pandas' metadata knows the column as a categorical
	signed  bool
	ordered bool // by the order of its dictionary pages, which may differ from file to file
	Enum    bool // of Polars: it has an order too, but the field lists its categories, so all files of a kind have the same

	indexAt int // the position of the offset of its index type
}

// Limit is the number of categories that all readers take. Arrow's Rust reader refuses 128 under an int8.
func (d Categorical) Limit() int {
	switch {
	case d.Bits >= 32, d.Bits == 0:
		return Unlimited
	case d.signed:
		return 1<<(d.Bits-1) - 1
	default:
		return 1<<d.Bits - 1
	}
}

var parsedArrowSchemas = newParsedTexts[*arrowSchema]()

func (f File) arrowSchema() *arrowSchema {
	text, found := findKey(f.Keys, hintsKey)
	if !found {
		return &arrowSchema{}
	}
	return parseArrowSchema(text)
}

func parseArrowSchema(text string) *arrowSchema {
	return parsedArrowSchemas.get(text, decodeArrowSchema)
}

func decodeArrowSchema(text string) *arrowSchema {
	s := &arrowSchema{canonical: digest(text)}
	data, _ := base64.StdEncoding.DecodeString(text)
	if !soundSchema(data) {
		return s
	}
	_ = parallel.Catch(func() error { // what cannot be decoded keeps the digest of its text
		w := newFlatWalk(data)
		root := w.follow(w.slot(w.follow(0), messageHeader))
		s.keysAt = w.slot(root, schemaMetadata)
		s.keys = w.keyValues(s.keysAt)
		for _, field := range w.tables(w.slot(root, schemaFields)) {
			s.addField(w, field, w.text(w.slot(field, fieldName)))
		}
		uniform := newFlatEditor(data)
		var leaves []int
		for _, d := range s.dictionaries {
			uniform.setIndexType(d.indexAt, 32, d.signed)
			leaves = append(leaves, d.Leaf)
		}
		if decoded := decodeSchema(uniform.message()); decoded != nil {
			s.canonical = digest(fmt.Sprintf("%x %v %q", encodeFields(decoded.Fields()...), leaves, canonicalMarkers(s.keys)))
			s.data = data
			s.durations = durationsIn(decoded)
		}
		return nil
	})
	return s
}

// addField counts a field's leaves, which come in the order of Parquet's columns, and notes its dictionaries.
func (s *arrowSchema) addField(w *flatWalk, field int, column string) {
	if at := w.slot(field, fieldDictionary); at != 0 {
		s.addDictionary(w, field, w.follow(at), Categorical{Column: column, Leaf: s.leaves})
	}
	children := w.tables(w.slot(field, fieldChildren))
	if len(children) == 0 {
		s.leaves++
	}
	for _, child := range children {
		s.addField(w, child, column)
	}
}

func (s *arrowSchema) addDictionary(w *flatWalk, field, encoding int, d Categorical) {
	keys := w.keyValues(w.slot(field, fieldMetadata))
	hasKey := func(prefix string) bool {
		return slices.ContainsFunc(keys, func(pair KeyValue) bool { return strings.HasPrefix(pair.Key, prefix) })
	}
	d.Enum = hasKey("_PL_ENUM")
	d.ordered = w.flag(w.slot(encoding, dictionaryOrdered)) && !d.Enum
	d.indexAt = w.slot(encoding, dictionaryIndexType)
	d.Bits = 32 // the default
	d.signed = true
	if d.indexAt != 0 {
		index := w.follow(d.indexAt)
		d.Bits = min(max(int(w.word(w.slot(index, intBitWidth))), 8), 64)
		d.signed = w.flag(w.slot(index, intSigned))
	}
	s.dictionaries = append(s.dictionaries, d)
}

// rewrite returns the schema's text with other keys and index widths. All else stays byte for byte, since DataFusion
// refuses a table whose files differ in as little as the name of a list's element.
func (s *arrowSchema) rewrite(text string, keys []KeyValue, dictionaries []Categorical) string {
	sameKeys := slices.EqualFunc(keys, s.keys, func(a, b KeyValue) bool { return a.Key == b.Key && a.text() == b.text() })
	if s.data == nil || sameKeys && slices.Equal(dictionaries, s.dictionaries) {
		return text
	}
	editor := newFlatEditor(s.data)
	if !sameKeys {
		editor.setKeyValues(s.keysAt, keys)
	}
	for i, d := range dictionaries {
		if d != s.dictionaries[i] {
			editor.setIndexType(d.indexAt, d.Bits, d.signed)
		}
	}
	return base64.StdEncoding.EncodeToString(editor.message())
}
