package toolmeta

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
)

// pandasKey holds what pandas needs to rebuild a data frame, as JSON.
const pandasKey = "pandas"

// pandasMetadata is what a merge needs to know of it.
type pandasMetadata struct {
	canonical    string // the same for files that differ only in their rows and their writers' versions
	levels       int    // of the index
	ranges       []rangeIndex
	categoricals []pandasCategorical

	// Python writes NaN in JSON, which Go does not read. Such metadata is compared and copied as it is.
	hidesLabels bool
}

type pandasCategorical struct {
	column  string
	ordered bool
}

// rangeIndex is a level of the index that is stored in no column. Readers ignore one of another length than the file's.
type rangeIndex struct {
	Kind  string          `json:"kind"`
	Name  json.RawMessage `json:"name"`
	Start int64           `json:"start"`
	Stop  int64           `json:"stop"`
	Step  int64           `json:"step"`

	level int
}

var (
	parsedPandas = newParsedTexts[*pandasMetadata]()
	namedRange   = regexp.MustCompile(`"kind": *"range", *"name": *[^n ]`)
)

// pandas prefers the copy in the Arrow schema, as pyarrow does.
func (f File) pandas() *pandasMetadata {
	text, found := findKey(f.arrowSchema().keys, pandasKey)
	if !found {
		text, _ = findKey(f.Keys, pandasKey)
	}
	return parsePandas(text)
}

func parsePandas(text string) *pandasMetadata {
	if text == "" {
		return &pandasMetadata{}
	}
	return parsedPandas.get(text, decodePandas)
}

func decodePandas(text string) *pandasMetadata {
	pandas := parseObject([]byte(text))
	if pandas == nil {
		return &pandasMetadata{canonical: digest(text), hidesLabels: namedRange.MatchString(text)}
	}
	levels := decodeJSON[[]json.RawMessage](pandas["index_columns"])
	m := &pandasMetadata{levels: len(levels)}
	var stored []json.RawMessage
	for i, level := range levels {
		index := decodeJSON[rangeIndex](level)
		if index.Kind != "range" {
			stored = append(stored, level)
			continue
		}
		index.level = i
		m.ranges = append(m.ranges, index)
	}
	pandas["index_columns"] = encodeJSON(stored)

	columns := decodeJSON[[]jsonObject](pandas["columns"])
	for _, column := range columns {
		details := categoricalDetails(column)
		if details == nil {
			continue
		}
		m.categoricals = append(m.categoricals, pandasCategorical{fieldNameOf(column), decodeJSON[bool](details["ordered"])})
		delete(details, "num_categories")
		delete(column, "numpy_type")
		column["metadata"] = encodeJSON(details)
	}
	if columns != nil {
		pandas["columns"] = encodeJSON(columns)
	}
	if len(parseObject(pandas["attributes"])) == 0 { // older versions leave an empty one out
		delete(pandas, "attributes")
	}
	delete(pandas, "creator")
	delete(pandas, "pandas_version")
	m.canonical = digest(pandas.canonical())
	return m
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// categoricalDetails is nil for a column of another type.
func categoricalDetails(column jsonObject) jsonObject {
	if decodeJSON[string](column["pandas_type"]) != "categorical" {
		return nil
	}
	return parseObject(column["metadata"])
}

func fieldNameOf(column jsonObject) string {
	if column["field_name"] == nil {
		return decodeJSON[string](column["name"])
	}
	return decodeJSON[string](column["field_name"])
}

// labelRanges returns the ranges that are data, in a file of so many rows. A whole index with no name only numbers them.
func (m *pandasMetadata) labelRanges(rows int64) []rangeIndex {
	var ranges []rangeIndex
	for _, index := range m.ranges {
		named := index.Name != nil && string(index.Name) != "null"
		if (named || m.levels > 1) && index.length() == rows {
			ranges = append(ranges, index)
		}
	}
	return ranges
}

func (r rangeIndex) length() int64 {
	switch {
	case r.Step > 0 && r.Stop > r.Start:
		return (r.Stop-r.Start-1)/r.Step + 1
	case r.Step < 0 && r.Stop < r.Start:
		return (r.Stop-r.Start+1)/r.Step + 1
	}
	return 0
}

// followedBy returns the range that has the labels of both, if there is one.
func (r rangeIndex) followedBy(next rangeIndex) (joined rangeIndex, ok bool) {
	switch {
	case next.length() == 0:
		return r, true
	case r.length() == 0:
		return next, true
	}
	joined = r
	if r.length() == 1 {
		joined.Step = next.Start - r.Start
	}
	rows := r.length() + next.length()
	joined.Stop = r.Start + rows*joined.Step
	continues := next.Start == r.Start+r.length()*joined.Step
	sameStep := next.length() == 1 || next.Step == joined.Step
	return joined, continues && sameStep && joined.length() == rows
}

// frame is what pandas' metadata says of a merged file's rows.
type frame struct {
	rows       int64
	labels     []rangeIndex
	categories map[string]categoryCount // by column
}

// describe rewrites an input's metadata. It returns the same text if that is true of the merged file.
func (f frame) describe(text string) string {
	pandas := parseObject([]byte(text))
	if pandas == nil {
		return text
	}
	before := pandas.canonical()
	if levels := decodeJSON[[]json.RawMessage](pandas["index_columns"]); levels != nil {
		pandas["index_columns"] = encodeJSON(f.describeIndex(levels))
	}
	if columns := decodeJSON[[]jsonObject](pandas["columns"]); columns != nil {
		for _, column := range columns {
			f.describeColumn(column)
		}
		pandas["columns"] = encodeJSON(columns)
	}
	if pandas.canonical() == before {
		return text
	}
	return string(encodeJSON(pandas))
}

func (f frame) describeIndex(levels []json.RawMessage) []any {
	described := []any{}
	for i, level := range levels {
		label := slices.IndexFunc(f.labels, func(r rangeIndex) bool { return r.level == i })
		switch {
		case decodeJSON[rangeIndex](level).Kind != "range":
			described = append(described, level)
		case label >= 0:
			described = append(described, f.labels[label])
		case len(levels) == 1:
			described = append(described, rangeIndex{Kind: "range", Stop: f.rows, Step: 1})
		}
	}
	return described
}

func (f frame) describeColumn(column jsonObject) {
	details := categoricalDetails(column)
	count, counted := f.categories[fieldNameOf(column)]
	if details == nil || !counted {
		return
	}
	details["num_categories"] = encodeJSON(count.distinct)
	column["metadata"] = encodeJSON(details)

	// The type of the codes must number all categories, and is never narrower than the index that is stored.
	bits := count.indexBits
	switch {
	case count.distinct >= math.MaxInt16:
		bits = max(bits, 32)
	case count.distinct >= math.MaxInt8:
		bits = max(bits, 16)
	}
	var declared int
	_, err := fmt.Sscanf(decodeJSON[string](column["numpy_type"]), "int%d", &declared)
	if err == nil && declared < bits {
		column["numpy_type"] = encodeJSON(fmt.Sprint("int", bits))
	}
}
