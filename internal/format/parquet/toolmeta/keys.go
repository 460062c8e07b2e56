package toolmeta

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	lru "github.com/hashicorp/golang-lru/v2"
)

// chunkingKey is where pyarrow says how it cut the pages, which a merge cuts anew.
const chunkingKey = "content_defined_chunking"

var rowCountKey = regexp.MustCompile(`(?i)(^|[._:-])((n|num|total)[._-]?(rows|records)|(row|record)[._-]?count)$`)

func isRowCountKey(key string) bool { return rowCountKey.MatchString(key) }

// KeyValue is an entry of a footer's metadata, or of an Arrow schema's.
type KeyValue struct {
	Key   string
	Value *string // a footer's key may have none
}

func (p KeyValue) text() string {
	if p.Value == nil {
		return ""
	}
	return *p.Value
}

// KeyValues converts the keys that the Parquet library has read.
func KeyValues(stored metadata.KeyValueMetadata) []KeyValue {
	pairs := make([]KeyValue, len(stored))
	for i, pair := range stored {
		pairs[i] = KeyValue{pair.Key, pair.Value}
	}
	return pairs
}

func findKey(pairs []KeyValue, key string) (text string, found bool) {
	i := slices.IndexFunc(pairs, func(pair KeyValue) bool { return pair.Key == key })
	if i < 0 {
		return "", false
	}
	return pairs[i].text(), true
}

// rewriteKey returns the pairs with one key's value, if it is there, passed through a function.
func rewriteKey(pairs []KeyValue, key string, rewrite func(string) string) []KeyValue {
	pairs = slices.Clone(pairs)
	for i, pair := range pairs {
		if pair.Key == key && pair.Value != nil {
			pairs[i].Value = new(rewrite(*pair.Value))
		}
	}
	return pairs
}

// mergeKeys returns the keys that are true of two runs of rows together, given those of each and its number of rows.
// Both must be of one kind.
func mergeKeys(first []KeyValue, firstRows int64, second []KeyValue, secondRows int64) []KeyValue {
	var merged []KeyValue
	for _, pair := range first {
		other, found := findKey(second, pair.Key)
		switch {
		case !found, pair.Key == chunkingKey:
			continue
		case pair.Key == geoKey && firstRows == 0:
			pair.Value = &other
		case pair.Key == geoKey && secondRows > 0:
			pair.Value = new(mergeGeo(pair.text(), other))
		case isMarker(pair.Key): // any input's will do
		case pair.text() == strconv.FormatInt(firstRows, 10) && other == strconv.FormatInt(secondRows, 10) && isRowCountKey(pair.Key):
			pair.Value = new(strconv.FormatInt(firstRows+secondRows, 10))
		case pair.text() != other:
			continue
		}
		merged = append(merged, pair)
	}
	return merged
}

// parsedTexts spares parsing the same key's value for each of a table's files. What it returns is shared, and read-only.
type parsedTexts[T any] struct {
	recent *lru.Cache[[sha256.Size]byte, T]
}

func newParsedTexts[T any]() parsedTexts[T] {
	recent, _ := lru.New[[sha256.Size]byte, T](64) // the size is valid
	return parsedTexts[T]{recent}
}

func (p parsedTexts[T]) get(text string, parse func(string) T) T {
	const maxCached = 256 << 10
	if len(text) > maxCached {
		return parse(text)
	}
	key := sha256.Sum256([]byte(text))
	parsed, known := p.recent.Get(key)
	if !known {
		parsed = parse(text)
		p.recent.Add(key, parsed)
	}
	return parsed
}
