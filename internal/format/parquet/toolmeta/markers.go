package toolmeta

import (
	"slices"
	"strings"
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

// canonicalMarkers lists the markers among some keys, less what describes one file's rows or names its writer's version.
func canonicalMarkers(pairs []KeyValue) []string {
	var markers []string
	for _, pair := range pairs {
		if !isMarker(pair.Key) {
			continue
		}
		value := pair.text()
		switch pair.Key {
		case sparkVersionKey:
			value = sparkRebaseClass(value)
		case pandasKey:
			value = parsePandas(value).canonical
		case geoKey:
			value = canonicalGeo(value)
		case hintsKey:
			value = parseArrowSchema(value).canonical
		}
		markers = append(markers, pair.Key+"="+value)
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
