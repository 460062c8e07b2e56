package pq

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/millrace-io/millrace/internal/parallel"
)

// Markers are the footer keys that change how values are read: calendars, time zones, and types that Parquet lacks.
var (
	markerPrefixes = []string{
		"org.apache.", "com.databricks.", "ARROW:", "parquet.", "avro.", "thrift.", "pig.", "hive.", "writer.", "drill.",
		"parquet-writer.", "iceberg.",
	}
	markerKeys = []string{"pandas", "geo", "r", "huggingface", "is.date.correct"}
)

func isMarker(key string) bool {
	return slices.Contains(markerKeys, key) ||
		slices.ContainsFunc(markerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// Kind is the same for files that may be merged: those with the same stored schema and the same markers.
func (f *Footer) Kind() string {
	var markers []string
	for _, pair := range f.meta.KeyValueMetadata() {
		markers = appendMarker(markers, pair.Key, pair.GetValue())
	}
	if f.hasInt96() {
		markers = append(markers, strings.SplitN(f.meta.GetCreatedBy(), " ", 2)[0])
	}
	slices.Sort(markers)
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q", f.schema, markers))
	return hex.EncodeToString(sum[:16])
}

// hasInt96 reports whether the writer's name is a marker too: Hive, Impala and Spark shift these timestamps by it.
func (f *Footer) hasInt96() bool {
	return slices.ContainsFunc(f.leaves, func(l leaf) bool { return l.physical == parquet.Types.Int96 })
}

func appendMarker(markers []string, key, value string) []string {
	switch {
	case !isMarker(key):
		return markers
	case key == "pandas":
		value = withoutRowNumbers(value)
	case key == hintsKey:
		value = hintsOf(value).reduced
	}
	return append(markers, key+"="+value)
}

// withoutRowNumbers drops what differs between any two of pandas' files: the length of an index that has no name.
// Readers ignore such an index if it does not fit the file.
func withoutRowNumbers(text string) string {
	var pandas map[string]any
	if json.Unmarshal([]byte(text), &pandas) != nil || pandas == nil {
		return text
	}
	indexes, _ := pandas["index_columns"].([]any)
	pandas["index_columns"] = slices.DeleteFunc(indexes, func(index any) bool {
		fields, _ := index.(map[string]any)
		return fields["kind"] == "range" && fields["name"] == nil
	})
	delete(pandas, "creator")
	delete(pandas, "pandas_version")
	return fmt.Sprintf("%#v", pandas)
}

// hints is what a merge needs to know of Arrow's schema.
type hints struct {
	reduced string // its fields and the markers among its keys, which repeat the footer's
	ordered string // a column that has ordered categories
}

// knownHints spares decoding the same text for each of a table's files.
var knownHints, _ = lru.New[[sha256.Size]byte, hints](64) // the size is valid

func hintsOf(text string) hints {
	key := sha256.Sum256([]byte(text))
	h, known := knownHints.Get(key)
	if known {
		return h
	}
	data, _ := base64.StdEncoding.DecodeString(text)
	_ = parallel.Catch(func() error { // what cannot be decoded is compared as it is, and readers ignore it
		if s := decodeSchema(data); s != nil {
			var markers []string
			for i, key := range s.Metadata().Keys() {
				markers = appendMarker(markers, key, s.Metadata().Values()[i])
			}
			slices.Sort(markers)
			if i := slices.IndexFunc(s.Fields(), hasOrderedCategories); i >= 0 {
				h.ordered = strconv.Quote(s.Field(i).Name)
			}
			text = fmt.Sprintf("%x %q", encodeFields(s.Fields()...), markers)
		}
		return nil
	})
	h.reduced = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	knownHints.Add(key, h)
	return h
}

// CheckCopy refuses a file that a [Copier] would change. The order of an Arrow or pandas column's categories is that of
// its dictionary pages, and a merge makes new ones.
func (f *Footer) CheckCopy() error {
	if text := f.meta.KeyValueMetadata().FindValue(hintsKey); text != nil && hintsOf(*text).ordered != "" {
		return fmt.Errorf("the column %s has ordered categories, whose order a merge would lose", hintsOf(*text).ordered)
	}
	return nil
}

func hasOrderedCategories(f arrow.Field) bool {
	switch t := f.Type.(type) {
	case *arrow.DictionaryType: // Polars keeps its own list of them
		return t.Ordered && !slices.ContainsFunc(f.Metadata.Keys(), func(key string) bool { return strings.HasPrefix(key, "_PL_ENUM") })
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), hasOrderedCategories)
	}
	return false
}
