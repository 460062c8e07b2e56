package hive

import "regexp"

// A sign is a name which shows that a folder has an owner: a tool whose readers go by a list of the files, or by their
// names. Adding or merging files there would break those readers.

// The owners that the guards treat apart, as messages name them.
const (
	iceberg  = "an Iceberg table"
	hiveACID = "a transactional Hive table"
	millrace = "a Millrace table"
)

// icebergFolder is a sign only if it holds another sign of Iceberg.
const icebergFolder = "metadata"

type sign struct{ name, owner string }

// rootSigns are the folders at the root of a table whose list of files someone else keeps.
var rootSigns = []sign{
	{"_delta_log", "a Delta table"},
	{".hoodie", "a Hudi table"},
	{"_spark_metadata", "the output of a Spark stream"},
}

// nameSigns are other names in such a table, or in one whose readers depend on its files' names.
var nameSigns = []struct {
	name  *regexp.Regexp
	owner string
}{
	{regexp.MustCompile(`\.metadata\.json(\.gz)?$`), iceberg},
	{regexp.MustCompile(`^version-hint\.text$`), iceberg},
	{regexp.MustCompile(`^\.hoodie_partition_metadata`), "a Hudi table"},
	{regexp.MustCompile(`^(_orc_acid_version|base_\d{7,}(_v\d+)?|(delete_)?delta_\d{7,}_\d{7,}.*)$`), hiveACID},
	{regexp.MustCompile(`^(\d+_0_)?part-\d+-.*[0-9a-f]{12}(-\d+)*_\d{5,}(\.|$)`), "a bucketed Spark table"},
	{regexp.MustCompile(`^_metadata$`), "a table with a Parquet summary file"},
	{regexp.MustCompile(`^_(started|committed)_(vacuum)?\d+$`), "a table with Databricks' commit marks"},
	{regexp.MustCompile(`^ducklake-.*\.parquet$`), "a DuckLake table"},
	{regexp.MustCompile(`^_.*\.valid-length$`), "Flink output with files that are valid only in part"},
}

// ownerByName returns the owner that a name is a sign of, or "".
func ownerByName(name string) string {
	for _, s := range rootSigns {
		if name == s.name {
			return s.owner
		}
	}
	for _, s := range nameSigns {
		if s.name.MatchString(name) {
			return s.owner
		}
	}
	return ""
}
