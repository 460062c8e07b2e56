// Package foreign checks a folder that Millrace did not make before it changes anything there.
package foreign

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/receipts"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	iceberg       = "an Iceberg table"
	icebergFolder = "metadata"
	hiveACID      = "a transactional Hive table"
)

// rootSigns are the names at the root of a table whose list of files someone else keeps.
var rootSigns = []struct{ name, owner string }{
	{"_delta_log", "a Delta table"},
	{".hoodie", "a Hudi table"},
	{"_spark_metadata", "the output of a Spark stream"},
}

// signs are other names in such a table, or in one whose readers depend on its files' names.
var signs = []struct {
	name  *regexp.Regexp
	owner string
}{
	{regexp.MustCompile(`^(.*\.metadata\.json(\.gz)?|version-hint\.text)$`), iceberg},
	{regexp.MustCompile(`^\.hoodie_partition_metadata`), "a Hudi table"},
	{regexp.MustCompile(`^(_orc_acid_version|base_\d{7,}(_v\d+)?|(delete_)?delta_\d{7,}_\d{7,}.*)$`), hiveACID},
	{regexp.MustCompile(`^(\d+_0_)?part-\d+-.*[0-9a-f]{12}(-\d+)*_\d{5,}(\.|$)`), "a bucketed Spark table"},
	{regexp.MustCompile(`^_metadata$`), "a table with a Parquet summary file"},
	{regexp.MustCompile(`^_(started|committed)_(vacuum)?\d+$`), "a table with Databricks' commit marks"},
	{regexp.MustCompile(`^ducklake-.*\.parquet$`), "a DuckLake table"},
	{regexp.MustCompile(`^_.*\.valid-length$`), "Flink output with files that are valid only in part"},
}

// ownerOf returns what a name is a sign of, if anything.
func ownerOf(name string) string {
	for _, s := range rootSigns {
		if name == s.name {
			return s.owner
		}
	}
	for _, s := range signs {
		if s.name.MatchString(name) {
			return s.owner
		}
	}
	return ""
}

// Guard refuses a location that cannot become a table's root. It looks through all of it.
func Guard(ctx context.Context, table store.Store) error {
	if err := GuardAbove(ctx, table); err != nil {
		return err
	}
	if there, err := store.Exists(ctx, table, ""); err != nil || !there {
		return err
	}
	return guardBelow(ctx, table, "")
}

func guardBelow(ctx context.Context, table store.Store, folder string) error {
	entries, err := table.List(ctx, folder)
	if err != nil && folder == "" {
		return fmt.Errorf("look through the table: %w", err)
	}
	err = cmp.Or(ctx.Err(), GuardFolder(ctx, table, entries)) // a folder that cannot be read cannot be changed either
	for i := 0; err == nil && i < len(entries); i++ {
		if entries[i].Dir && !store.Hidden(path.Base(entries[i].Path)) {
			err = guardBelow(ctx, table, entries[i].Path)
		}
	}
	return err
}

// GuardAbove refuses a location that is a part of another table.
func GuardAbove(ctx context.Context, table store.Store) error {
	location := table.Location()
	below := location
	for above, more := store.Parent(below); more; above, more = store.Parent(above) {
		owner := keeperOf(ctx, store.Open(above))
		if ownerOf(path.Base(below)) == hiveACID {
			owner = hiveACID
		}
		if owner != "" {
			return fault.Settingsf("%s lies inside %s, which is %s%s", location, above, owner, keptReason)
		}
		if own, _ := store.Exists(ctx, store.Open(above), receipts.Folder+"/log"); own && !strings.Contains(path.Base(location), "=") {
			return fault.Settingsf("%s lies inside %s, which is a Millrace table: give a folder outside it, or that table itself", location, above)
		}
		below = above
	}
	return guardPartition(location)
}

func guardPartition(location string) error {
	root, where := location, ""
	for ; strings.Contains(path.Base(root), "="); root = path.Dir(root) {
		where = " --where " + shellWord(path.Base(root)) + where
	}
	if where == "" {
		return nil
	}
	return fault.Settingsf("%s is a partition, not a table: give %s as the table, with --partition-by to ingest, or as in: "+
		"millrace compact %s%s", location, root, shellWord(root), where)
}

var plainWord = regexp.MustCompile(`^[\w./=%:-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// keeperOf returns what a folder is the root of, if someone else keeps its list of files. One that cannot be read is
// no reason to refuse a folder in it that can.
func keeperOf(ctx context.Context, folder store.Store) string {
	for _, s := range rootSigns {
		if there, _ := store.Exists(ctx, folder, s.name); there {
			return s.owner
		}
	}
	if holdsIceberg(ctx, folder, icebergFolder) {
		return iceberg
	}
	return ""
}

func holdsIceberg(ctx context.Context, table store.Store, folder string) bool {
	entries, _ := table.List(ctx, folder)
	for _, e := range entries {
		if ownerOf(path.Base(e.Path)) == iceberg {
			return true
		}
	}
	return false
}

// GuardRoot is the quick check that no other tool has taken a table over.
func GuardRoot(ctx context.Context, table store.Store) error {
	if owner := keeperOf(ctx, table); owner != "" {
		return fault.Settingsf("%s is %s%s", table.Location(), owner, keptReason)
	}
	return nil
}

// GuardFolder refuses a table by the entries of one of its folders.
func GuardFolder(ctx context.Context, table store.Store, entries []store.Info) error {
	for _, e := range entries {
		name := path.Base(e.Path)
		owner := ownerOf(name)
		switch {
		case name == receipts.Folder && e.Path != name:
			return fault.Settingsf("%s holds the Millrace table %s: give that table, or a folder apart from it",
				table.Location(), path.Dir(e.Path))
		case name == icebergFolder && holdsIceberg(ctx, table, e.Path):
			owner = iceberg
		}
		if owner != "" {
			return fault.Settingsf("%s holds %s (it has %s)%s", table.Location(), owner, e.Path, keptReason)
		}
	}
	return nil
}

const keptReason = ": its readers go by a list of its files or by their names, so Millrace neither adds to it nor merges in it"
