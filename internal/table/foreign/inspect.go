package foreign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/stage"
)

const footerReaders = 8

// Table is what the files in a folder say about it.
type Table struct {
	Keys   []string
	Values [][]string // of each key, as they are on disk
	Schema schema.Type
	Ending string // that all its files have, if there is one
	Own    string // one of the files that Millrace wrote, if there is any
}

// inProgress is what the writers of tables put in a name, besides what [store.Unfinished] knows.
var inProgress = regexp.MustCompile(`(?i)\.(in-?progress|tmp)\.|\.(in-progress|pending|temp|part|partial|crc)$|_\$folder\$$`)

// IsData reports whether a file's name is that of a table's data, and says that its writer is done.
func IsData(name string) bool {
	return !store.Hidden(name) && !store.Unfinished(name) && !inProgress.MatchString(name)
}

// Visible is the [store.Filter] for a table's data files, and the folders that can hold them.
func Visible(name string, dir bool) bool {
	return IsData(path.Base(name)) || dir && !store.Hidden(path.Base(name))
}

// Inspect reads every folder name and every footer. It returns nil if there is no data file.
// skip is a location to leave out.
func Inspect(ctx context.Context, table store.Store, skip string) (*Table, error) {
	if there, err := store.Exists(ctx, table, ""); err != nil || !there {
		return nil, err
	}
	skipped, inside := location.Within(table.Location(), skip)
	var files []store.Info
	visible := func(name string, dir bool) bool {
		return (!inside || name != skipped) && Visible(name, dir)
	}
	err := table.Walk(ctx, visible, func(info store.Info) error {
		if info.Size > 0 { // Hive and its kin leave empty files as marks
			files = append(files, info)
		}
		return nil
	})
	if err != nil || len(files) == 0 {
		return nil, err
	}
	slices.SortFunc(files, func(a, b store.Info) int { return cmp.Compare(a.Path, b.Path) })
	t := &Table{Keys: keysOf(files[0].Path), Ending: path.Ext(files[0].Path)}
	t.Values = make([][]string, len(t.Keys))
	for _, f := range files {
		if keys := keysOf(f.Path); slices.Contains(keys, "") {
			return nil, refuse(table, "%s is in a folder that is not named key=value", f.Path)
		} else if !slices.Equal(keys, t.Keys) {
			return nil, refuse(table, "%s and %s have different partition keys", files[0].Path, f.Path)
		}
		for i, folder := range strings.Split(f.Path, "/")[:len(t.Keys)] {
			t.Values[i] = append(t.Values[i], strings.TrimPrefix(folder, t.Keys[i]+"="))
		}
		if path.Ext(f.Path) != t.Ending {
			t.Ending = ""
		}
		if stage.IsIngested(path.Base(f.Path)) {
			t.Own = f.Path
		}
	}
	if t.Schema, err = mergeFooters(ctx, table, files); err != nil {
		return nil, err
	}
	if t.Schema.EncodedSize() > schema.MaxEncodedSize {
		return nil, refuse(table, "its %d columns are more than a schema of %d KB holds", t.Schema.Leaves(), schema.MaxEncodedSize>>10)
	}
	return t, nil
}

// Admit returns an error unless files partitioned by a spec would fit in with the table's.
func (t *Table) Admit(table store.Store, spec partition.Spec) error {
	if !slices.Equal(t.Keys, spec.Keys()) {
		return fault.Settingsf("the folders in %s have the partition keys [%s], but --partition-by gives [%s]",
			table.Location(), strings.Join(t.Keys, ", "), strings.Join(spec.Keys(), ", "))
	}
	for i, term := range spec.Terms {
		for _, value := range slices.Compact(slices.Sorted(slices.Values(t.Values[i]))) {
			if !term.Suits(value) {
				return fault.Settingsf("%s has the folder %s=%s, which %s would spell otherwise: use format() with its pattern",
					table.Location(), term.Key, value, term)
			}
		}
		if t.Schema.Find(term.Key) >= 0 && !term.IsColumn() {
			return refuse(table, "they hold the key %q as a column too, which %s cannot fill", term.Key, term)
		}
	}
	return nil
}

func refuse(table store.Store, format string, args ...any) error {
	return fault.Settingsf("the files in %s do not make a Parquet table that Millrace can add to or describe: %s",
		table.Location(), fmt.Sprintf(format, args...))
}

// keysOf returns the keys of a file's folders, with "" for a folder that has none.
func keysOf(file string) []string {
	folders := strings.Split(file, "/")
	keys := make([]string, len(folders)-1)
	for i := range keys {
		if key, _, ok := strings.Cut(folders[i], "="); ok {
			keys[i] = key
		}
	}
	return keys
}

func mergeFooters(ctx context.Context, table store.Store, files []store.Info) (schema.Type, error) {
	var mu sync.Mutex
	distinct, prints := map[string]schema.Type{}, make([]string, len(files))
	err := parallel.For(len(files), max(store.Width(table, 0)/2, footerReaders), func(i int) error {
		row, err := readFooter(ctx, table, files[i])
		if errors.Is(err, store.ErrWriting) { // it has no footer yet
			row, err = schema.Of(schema.Struct), nil
		}
		if err != nil {
			return err
		}
		prints[i] = schema.Fingerprint(&row)
		mu.Lock()
		defer mu.Unlock()
		distinct[prints[i]] = row
		return ctx.Err()
	})
	merged := schema.Of(schema.Struct)
	for i := 0; err == nil && i < len(files); i++ {
		row, first := distinct[prints[i]]
		if !first {
			continue
		}
		delete(distinct, prints[i])
		if c := schema.FindClash(merged, row); c != nil {
			err = refuse(table, "column %q is %s in %s but %s in files before it", c.Column, c.B, files[i].Path, c.A)
		}
		merged = schema.Combine(merged, row)
	}
	return merged, err
}

func readFooter(ctx context.Context, table store.Store, file store.Info) (schema.Type, error) {
	in, err := table.OpenVersion(ctx, file.Path, file.Size, file.Version)
	if err != nil {
		return schema.Type{}, err
	}
	defer in.Close()
	if in, err = store.Hold(in, file.Size, file.Size-parquet.TailSize, parquet.TailSize); err != nil {
		return schema.Type{}, err
	}
	watched := &store.Watched{ReaderAt: in}
	row, err := parquet.ReadSchema(watched, file.Size)
	switch {
	case watched.Err != nil:
		return row, watched.Err
	case err != nil:
		return row, refuse(table, "%s: %v", file.Path, err)
	}
	return row, nil
}
