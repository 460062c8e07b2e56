package verify

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

const footerReaders = 8

// audit holds a table's data files against its receipts.
type audit struct {
	*replay
	table    store.Store
	present  map[ledger.Path]store.Info
	expected map[ledger.Path]stage.DataFile
}

func (a *audit) list(ctx context.Context) error {
	a.present = map[ledger.Path]store.Info{}
	return a.table.Walk(ctx, foreign.Visible, func(f store.Info) error {
		a.present[ledger.Path(f.Path)] = f
		return nil
	})
}

func (r *replay) checkFiles(ctx context.Context, log receipts.Log) error {
	a := &audit{replay: r, table: log.Table, expected: map[ledger.Path]stage.DataFile{}}
	if err := a.list(ctx); err != nil {
		return err
	}
	known := r.Differences
	r.Differences = nil
	if err := a.expect(ctx); err != nil {
		return err
	}
	if err := errors.Join(a.checkPresent(ctx), a.checkAbsent(ctx)); err != nil {
		return err
	}
	// The receipts are read after the files, so all that was done to those meanwhile is known.
	changing := map[ledger.Path]bool{}
	err := log.Each(ctx, r.settled, func(receipt receipts.Receipt, _ bool) error {
		for _, c := range receipt.Commits {
			for _, f := range c.Files {
				changing[f.Path] = true
				for _, in := range f.Replaces {
					changing[in.Path] = true
				}
			}
		}
		return nil
	})
	r.Unsettled = len(changing)
	r.Acceptable = slices.DeleteFunc(r.Acceptable, func(f Acceptable) bool { return changing[f.Path] })
	r.Differences = append(known, slices.DeleteFunc(r.Differences, func(d Difference) bool { return changing[d.Path] })...)
	return err
}

// isAccepted reports whether an operator has accepted a file as it is now, or that it is not there.
func (a *audit) isAccepted(name ledger.Path) bool {
	now, there := a.present[name]
	return a.accepted[name] == ledger.Accepted{Path: name, Size: now.Size, Gone: !there}
}

// offer notes a file that an operator can accept.
func (a *audit) offer(name ledger.Path, cause string) {
	now, there := a.present[name]
	a.Acceptable = append(a.Acceptable, Acceptable{ledger.Accepted{Path: name, Size: now.Size, Gone: !there}, cause})
}

// fileDiffers notes a difference that an operator can accept, unless one has.
func (a *audit) fileDiffers(kind string, name ledger.Path, format string, args ...any) {
	if a.isAccepted(name) {
		return
	}
	cause := fmt.Sprintf(format, args...)
	a.Differences = append(a.Differences, Difference{Kind: kind, Path: name, Cause: cause, Acceptable: true})
	a.offer(name, kind+": "+cause)
}

func (a *audit) checkPresent(ctx context.Context) error {
	var own []store.Info
	for name, info := range a.present {
		switch f, expected := a.expected[name]; {
		case (!expected || info.Size != f.Size) && a.isAccepted(name):
			a.Others++
		case expected && info.Size != f.Size:
			a.fileDiffers(Changed, name, "it has %d bytes, and was written with %d", info.Size, f.Size)
		case expected:
			own, a.Files, a.Rows = append(own, info), a.Files+1, a.Rows+f.Rows
		case stage.IsOwn(path.Base(info.Path)):
			a.fileDiffers(Foreign, name, "it is named as Millrace's files are, and no receipt has it")
		case info.Size > 0 && !a.filled.IsZero() && info.ModTime.After(a.filled):
			a.fileDiffers(Foreign, name, "someone else has written it since Millrace began to fill the table")
		default:
			a.Others++
		}
	}
	rows, causes := make([]int64, len(own)), make([]error, len(own))
	err := parallel.For(len(own), store.Width(a.table, footerReaders), func(i int) (err error) {
		rows[i], causes[i], err = a.countRows(ctx, own[i])
		return err
	})
	for i, info := range own {
		switch name := ledger.Path(info.Path); {
		case err != nil:
		case causes[i] != nil:
			a.fileDiffers(Changed, name, "%v", causes[i])
		case rows[i] >= 0 && rows[i] != a.expected[name].Rows:
			a.fileDiffers(Changed, name, "it has %d rows, and was written with %d", rows[i], a.expected[name].Rows)
		}
	}
	return err
}

// countRows returns -1 for a text file. damage is what is wrong with the file, and err with the store.
func (a *audit) countRows(ctx context.Context, file store.Info) (rows int64, damage, err error) {
	if ending := path.Ext(file.Path); !strings.HasPrefix(ending, ".parq") && !strings.HasPrefix(ending, ".pq") {
		return -1, nil, nil
	}
	in, err := a.table.OpenVersion(ctx, file.Path, file.Size, file.Version)
	if err == nil {
		defer in.Close()
		watched := &store.Watched{ReaderAt: in}
		var footer *parquet.Footer
		if footer, damage = parquet.ReadFooter(watched, file.Size); damage == nil {
			return footer.Rows(), nil, nil
		}
		err = watched.Err
	}
	if errors.Is(err, store.ErrChanged) || errors.Is(err, fs.ErrNotExist) {
		return 0, store.ErrChanged, nil
	}
	return 0, damage, err
}

// checkAbsent tells the files of a partition whose folder is gone from those that are missing.
func (a *audit) checkAbsent(ctx context.Context) error {
	byFolder := map[string][]stage.DataFile{}
	for name, f := range a.expected {
		if a.present[name].Path == "" && !a.isAccepted(name) {
			byFolder[path.Dir(string(name))] = append(byFolder[path.Dir(string(name))], f)
		}
	}
	folders := slices.Sorted(maps.Keys(byFolder))
	there := make([]bool, len(folders))
	err := parallel.For(len(folders), store.Width(a.table, 1), func(i int) (err error) {
		if there[i] = folders[i] == "."; !there[i] {
			there[i], err = store.Exists(ctx, a.table, folders[i]+"/")
		}
		return err
	})
	for i, folder := range folders {
		if !there[i] {
			a.Dropped = append(a.Dropped, ledger.Path(folder))
		}
		for _, f := range byFolder[folder] {
			if there[i] {
				a.fileDiffers(Missing, f.Path, "it had %d rows", f.Rows)
			} else {
				a.offer(f.Path, "its partition was dropped")
			}
		}
	}
	return err
}
