package hive

import (
	"context"
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/tableformat"
)

var (
	// inProgress is what the writers of tables put in a name, besides what [store.Unfinished] knows.
	inProgress = regexp.MustCompile(`(?i)\.(in-?progress|tmp)\.|\.(in-progress|pending|temp|part|partial|crc)$|_\$folder\$$`)

	// unionFolder is where Hive on Tez puts each branch of a UNION ALL, inside a partition.
	unionFolder = regexp.MustCompile(`^HIVE_UNION_SUBDIR_\d+$`)
)

// The problems of entries that must be left alone.
var (
	errSpecial      = errors.New("it is a link or a special file")
	errUnfinished   = errors.New("its name says that it is still being written")
	errNotPartition = errors.New("it is a folder that is not named key=value, so not a partition")
)

// isData reports whether a file's name is that of a table's data, and says that its writer is done.
func isData(name string) bool {
	return !store.Hidden(name) && !store.Unfinished(name) && !inProgress.MatchString(name)
}

// Visible is the [store.Filter] for a table's data files, and the folders that can hold them.
func Visible(name string, dir bool) bool {
	if dir {
		return !store.Hidden(path.Base(name))
	}
	return isData(path.Base(name))
}

// isPartition follows Spark, for which a name with "=" is hidden only by a dot.
func isPartition(name string) bool { return strings.Index(name, "=") > 0 && name[0] != '.' }

func (t folders) Walk(ctx context.Context, visit func(store.Info) error) error {
	return t.store.Walk(ctx, Visible, visit)
}

func (t folders) List(ctx context.Context, folder string) ([]tableformat.Entry, error) {
	infos, err := t.store.List(ctx, folder)
	if err != nil {
		return nil, err
	}
	entries := make([]tableformat.Entry, 0, len(infos))
	for _, info := range infos {
		kind, problem := classify(info)
		if kind != ignored {
			entries = append(entries, tableformat.Entry{Info: info, Kind: kind, Problem: problem})
		}
	}
	return entries, t.guardEntries(ctx, infos)
}

// ignored is the kind of what a listing leaves out.
const ignored tableformat.EntryKind = 0

func classify(info store.Info) (kind tableformat.EntryKind, problem error) {
	name := path.Base(info.Path)
	if !info.Dir && !info.Special {
		if isData(name) {
			return tableformat.LiveFile, nil
		}
		return ignored, nil
	}
	switch {
	case isPartition(name) && info.Special:
		return tableformat.Partition, errSpecial
	case isPartition(name) && store.Unfinished(name):
		return tableformat.Partition, errUnfinished
	case isPartition(name):
		return tableformat.Partition, nil
	case unionFolder.MatchString(name) && info.Dir:
		return tableformat.Subfolder, nil
	case unionFolder.MatchString(name) || !isData(name):
		return ignored, nil
	case info.Special:
		return tableformat.Stray, errSpecial
	default:
		return tableformat.Stray, errNotPartition
	}
}

func (t folders) HasFile(ctx context.Context, file ledger.Path) (bool, error) {
	return store.Exists(ctx, t.store, string(file))
}

func (t folders) HasPartition(ctx context.Context, folder string) (bool, error) {
	if folder == tableformat.Root {
		return true, nil
	}
	return store.Exists(ctx, t.store, folder+"/")
}
