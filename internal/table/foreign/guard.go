// Package foreign checks a folder that Millrace did not make before it changes anything there.
package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

const (
	iceberg       = "an Iceberg table"
	icebergFolder = "metadata"
	hiveACID      = "a transactional Hive table"
	millrace      = "a Millrace table"
)

type sign struct{ name, owner string }

// rootSigns are the names at the root of a table whose list of files someone else keeps.
var rootSigns = []sign{
	{"_delta_log", "a Delta table"},
	{".hoodie", "a Hudi table"},
	{"_spark_metadata", "the output of a Spark stream"},
}

// signs are other names in such a table, or in one whose readers depend on its files' names.
var signs = []struct {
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
	for level := []string{""}; len(level) > 0; {
		below, errs := make([][]string, len(level)), make([]error, len(level))
		_ = parallel.For(len(level), store.Width(table, 1), func(i int) error {
			below[i], errs[i] = guardBelow(ctx, table, level[i])
			return errs[i]
		})
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		level = slices.Concat(below...)
	}
	return nil
}

// guardBelow returns the folders in one that it has no objection to.
func guardBelow(ctx context.Context, table store.Store, folder string) (below []string, _ error) {
	entries, err := table.List(ctx, folder)
	if folder != "" { // a folder that cannot be read cannot be changed either
		err = outage(table, err)
	}
	if err != nil {
		return nil, fmt.Errorf("look through the table: %w", err)
	}
	for _, e := range entries {
		if e.Dir && !store.Hidden(path.Base(e.Path)) {
			below = append(below, e.Path)
		}
	}
	return below, cmp.Or(ctx.Err(), GuardFolder(ctx, table, entries))
}

// outage returns an error unless it only says that a folder is not for this user to read. That is no reason to refuse
// one beside or in it, whereas a store that does not answer must not pass for one with no signs.
func outage(s store.Store, err error) error {
	if !s.Traits().Remote() || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// GuardAbove refuses a location that is a part of another table.
func GuardAbove(ctx context.Context, table store.Store) error {
	chain := []string{table.Location()}
	for above, more := location.Parent(chain[0]); more; above, more = location.Parent(above) {
		chain = append(chain, above)
	}
	errs := make([]error, len(chain)-1)
	_ = parallel.For(len(errs), store.Width(table, 1), func(i int) error {
		errs[i] = guardInside(ctx, chain[0], chain[i], store.Open(chain[i+1]))
		return errs[i]
	})
	return cmp.Or(cmp.Or(errs...), guardPartition(chain[0]))
}

// guardInside refuses a table by a folder above it, in which below is the way to it.
func guardInside(ctx context.Context, table, below string, above store.Store) error {
	owner, err := keeperOf(ctx, above, sign{receipts.Folder + "/log", millrace})
	if ownerOf(location.Base(below)) == hiveACID {
		owner = hiveACID
	}
	switch {
	case owner == millrace && !strings.Contains(location.Base(table), "="):
		return fault.Settingsf("%s lies inside %s, which is %s: give a folder outside it, or that table itself", table, above.Location(), owner)
	case owner != millrace && owner != "":
		return fault.Settingsf("%s lies inside %s, which is %s%s", table, above.Location(), owner, keptReason)
	}
	return err
}

func guardPartition(table string) error {
	root, where := table, ""
	for ; strings.Contains(location.Base(root), "="); root, _ = location.Parent(root) {
		where = " --where " + fault.ShellWord(location.Base(root)) + where
	}
	if where == "" {
		return nil
	}
	return fault.Settingsf("%s is a partition, not a table: give %s as the table, with --partition-by to ingest, or as in: "+
		"millrace compact %s%s", table, root, fault.ShellWord(root), where)
}

// keeperOf returns what a folder is the root of, if someone else keeps its list of files or it has one of some more signs.
func keeperOf(ctx context.Context, folder store.Store, more ...sign) (string, error) {
	all := slices.Concat(rootSigns, []sign{{icebergFolder, iceberg}}, more)
	owners := make([]string, len(all))
	err := parallel.For(len(all), store.Width(folder, 1), func(i int) (err error) {
		there := false
		if all[i].name == icebergFolder {
			there, err = holdsIceberg(ctx, folder, icebergFolder)
		} else {
			there, err = store.Exists(ctx, folder, all[i].name+"/")
		}
		if there {
			owners[i] = all[i].owner
		}
		return outage(folder, err)
	})
	return cmp.Or(owners...), err
}

func holdsIceberg(ctx context.Context, table store.Store, folder string) (bool, error) {
	entries, err := table.List(ctx, folder)
	return slices.ContainsFunc(entries, func(e store.Info) bool { return ownerOf(path.Base(e.Path)) == iceberg }), outage(table, err)
}

// GuardRoot is the quick check that no other tool has taken a table over.
func GuardRoot(ctx context.Context, table store.Store) error {
	owner, err := keeperOf(ctx, table)
	if owner != "" {
		return fault.Settingsf("%s is %s%s", table.Location(), owner, keptReason)
	}
	return err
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
		case name == icebergFolder:
			if holds, err := holdsIceberg(ctx, table, e.Path); err != nil {
				return err
			} else if holds {
				owner = iceberg
			}
		}
		if owner != "" {
			return fault.Settingsf("%s holds %s (it has %s)%s", table.Location(), owner, e.Path, keptReason)
		}
	}
	return nil
}

const keptReason = ": its readers go by a list of its files or by their names, so Millrace neither adds to it nor merges in it"
