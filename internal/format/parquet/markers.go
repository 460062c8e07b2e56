package parquet

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
)

const sparkVersionKey = "org.apache.spark.version"

// Markers are the footer keys that change how values are read: calendars, time zones, and types that Parquet lacks.
var (
	markerPrefixes = []string{
		"org.apache.", "com.databricks.", "ARROW:", "parquet.", "avro.", "thrift.", "pig.", "hive.", "writer.", "drill.",
		"parquet-writer.", "iceberg.",
	}
	markerKeys = []string{pandasKey, "PANDAS_ATTRS", geoKey, "r", "huggingface", "is.date.correct"}

	// provenanceKeys have a marker's prefix, but say only which job wrote the file.
	provenanceKeys = []string{"com.databricks.spark.jobGroupId", "com.databricks.spark.clusterId"}
)

func isMarker(key string) bool {
	if slices.Contains(markerKeys, key) {
		return true
	}
	hasPrefix := slices.ContainsFunc(markerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	return hasPrefix && !slices.Contains(provenanceKeys, key) && !isRowCountKey(key)
}

// Kind is the same for files that may be merged: those with the same stored schema, and markers that mean the same.
func (f *Footer) Kind() string {
	markers := canonicalMarkers(keyValues(f.meta.KeyValueMetadata()))
	if f.hasInt96() {
		writer, _, _ := strings.Cut(f.meta.GetCreatedBy(), " ")
		markers = append(markers, writer)
	}
	for _, index := range f.pandas().labelRanges(f.Rows()) {
		markers = append(markers, fmt.Sprintf("range %d %s", index.level, index.Name))
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q", f.schema, markers))
	return hex.EncodeToString(sum[:16])
}

// hasInt96 reports whether the writer's name is a marker too: Hive, Impala and Spark shift these timestamps by it.
func (f *Footer) hasInt96() bool {
	return slices.ContainsFunc(f.leaves, func(l leaf) bool { return l.physical == parquet.Types.Int96 })
}

// canonicalMarkers lists the markers among some keys, less what describes one file's rows or names its writer's version.
func canonicalMarkers(pairs []keyValue) []string {
	var markers []string
	for _, pair := range pairs {
		if !isMarker(pair.key) {
			continue
		}
		value := pair.text()
		switch pair.key {
		case sparkVersionKey:
			value = sparkRebaseClass(value)
		case pandasKey:
			value = parsePandas(value).canonical
		case geoKey:
			value = canonicalGeo(value)
		case hintsKey:
			value = parseArrowSchema(value).canonical
		}
		markers = append(markers, pair.key+"="+value)
	}
	slices.Sort(markers)
	return markers
}

// sparkRebaseClass names the calendars that Spark reads a version's files in, unless a legacy marker says otherwise.
// The versions are compared as text because Spark compares them so.
func sparkRebaseClass(version string) string {
	switch {
	case version < "3.0.0":
		return "Julian"
	case version < "3.1.0":
		return "Julian in INT96"
	default:
		return "Gregorian"
	}
}

// CheckCopy refuses a file that a [Copier] would change.
func (f *Footer) CheckCopy() error {
	hints, pandas := f.arrowSchema(), f.pandas()
	// Only the dictionary pages give the order of categories, and those of two files need not agree.
	const ordered = "the column %q has ordered categories, whose order a merge could change"
	for _, d := range hints.dictionaries {
		if d.ordered {
			return fmt.Errorf(ordered, d.column)
		}
		if d.limit() < unlimited && hints.leaves != len(f.leaves) {
			return fmt.Errorf("its Arrow schema does not fit its columns, so the categories of %q cannot be counted", d.column)
		}
	}
	for _, c := range pandas.categoricals {
		if c.ordered {
			return fmt.Errorf(ordered, c.column)
		}
	}
	if pandas.hidesLabels {
		return errors.New("its pandas metadata has a named range index, and is no valid JSON, so a merge would lose the index")
	}
	return nil
}

// CheckSort refuses a file whose rows cannot be put in another order.
func (f *Footer) CheckSort() error {
	if ranges := f.pandas().labelRanges(f.Rows()); len(ranges) > 0 {
		return fmt.Errorf("its pandas index %s is stored as a range, which sorting would lose; compact without --sort-by", ranges[0].Name)
	}
	return nil
}
