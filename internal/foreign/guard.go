// Package foreign checks a folder that Millrace did not make before it writes there.
package foreign

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/receipts"
	"github.com/millrace-io/millrace/internal/store"
)

// keepers are the signs of a table whose list of files someone keeps, so that files put there would not be read.
var keepers = []struct{ sign, owner string }{
	{receipts.Folder + "/log", "a Millrace table"},
	{"_delta_log", "a Delta table"},
	{".hoodie", "a Hudi table"},
	{"_spark_metadata", "the output of a Spark stream"},
	{"metadata/version-hint.text", "an Iceberg table"},
}

// Guard refuses a location that cannot become a table's root.
func Guard(ctx context.Context, table store.Store) error {
	location := table.Location()
	if strings.Contains(path.Base(location), "=") {
		root := location
		for strings.Contains(path.Base(root), "=") {
			root = path.Dir(root)
		}
		return fault.Settingsf("%s is a partition, not a table: give %s as the table, and its keys with --partition-by",
			location, root)
	}
	for above, more := store.Parent(location); more; above, more = store.Parent(above) {
		for _, k := range keepers {
			// A folder above that cannot be read is no reason to refuse one that can.
			if there, _ := store.Exists(ctx, store.Open(above), k.sign); there {
				return fault.Settingsf("%s lies inside %s, which is %s: give a folder outside it, or that table itself",
					location, above, k.owner)
			}
		}
	}
	if there, err := store.Exists(ctx, table, ""); err != nil || !there {
		return err
	}
	return guardBelow(ctx, table)
}

func guardBelow(ctx context.Context, table store.Store) error {
	var refusal error
	filter := func(name string, dir bool) bool {
		base := path.Base(name)
		switch {
		case refusal != nil, name == receipts.Folder:
		case base == receipts.Folder:
			refusal = fault.Settingsf("%s holds the Millrace table %s: give that table, or a folder apart from it",
				table.Location(), path.Dir(name))
		case strings.HasSuffix(base, ".metadata.json"):
			refusal = keptError(table, name, "an Iceberg table")
		default:
			for _, k := range keepers {
				if base == k.sign {
					refusal = keptError(table, name, k.owner)
				}
			}
		}
		return dir && refusal == nil && !store.Hidden(base)
	}
	if err := table.Walk(ctx, filter, func(store.Info) error { return nil }); err != nil {
		return fmt.Errorf("look through the table: %w", err)
	}
	return refusal
}

func keptError(table store.Store, sign, owner string) error {
	return fault.Settingsf("%s holds %s (it has %s), whose readers would not see files that Millrace adds: give another folder",
		table.Location(), owner, sign)
}
