package receipts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

const (
	// swappers is how many of a merge's inputs are checked or deleted at once on a local disk.
	swappers = 8

	// manyInputs is the number from which a listing of a bucket's folder tells of them in fewer requests.
	manyInputs = 16
)

// The fates of a merge that has its receipt. The first to write one decides for all who complete that receipt.
const (
	fateSwap = "swap" // the merged file is in place, and its inputs go
	fateVoid = "void" // the inputs stay, and the merged file goes
)

var (
	errInputChanged = errors.New("an input has changed or gone since it was merged")
	errPublished    = errors.New("the merge is in the table already")
)

// stagedMerge returns the file of a merge, or why that cannot replace its inputs.
func (l Log) stagedMerge(ctx context.Context, c ledger.Commit) ([]stage.File, error) {
	// "Is this mine?" comes first: once published, a merge finds its own inputs gone.
	if mine, err := store.Exists(ctx, l.Table, string(c.Merged)); err != nil || mine {
		return nil, cmp.Or(err, errPublished)
	}
	files, err := stage.ReadManifest(ctx, l.Table, c.ID)
	if err != nil {
		return nil, err
	}
	if len(files) != 1 || files[0].Path != c.Merged {
		return nil, fmt.Errorf("%w: the manifest of %s is not that of %s", store.ErrInTheWay, c.ID, c.Merged)
	}
	found, err := l.survey(ctx, files[0].Replaces)
	if err != nil || len(found.intact) < len(files[0].Replaces) {
		return nil, cmp.Or(err, errInputChanged)
	}
	moves := stage.Moves(c.ID, files)
	moves[0].Evicts = found.intact
	return files, l.Table.Prepare(ctx, moves)
}

// inputs is what has become of a merge's inputs. Those in neither list are gone.
type inputs struct{ intact, changed []store.Info }

func (l Log) survey(ctx context.Context, files []ledger.File) (inputs, error) {
	listed, err := l.listInputs(ctx, files)
	if err != nil {
		return inputs{}, err
	}
	now := make([]store.Info, len(files))
	err = parallel.For(len(files), store.Width(l.Table, swappers), func(i int) (err error) {
		if listed != nil {
			now[i] = listed[string(files[i].Path)]
		} else if now[i], err = l.Table.Stat(ctx, string(files[i].Path)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	var found inputs
	for i, info := range now {
		if same(info, files[i]) {
			found.intact = append(found.intact, info)
		} else if info.Path != "" {
			found.changed = append(found.changed, info)
		}
	}
	return found, err
}

// listInputs returns all that is in the folder of a merge's inputs, by path, or nil if it is cheaper to ask for each.
func (l Log) listInputs(ctx context.Context, files []ledger.File) (map[string]store.Info, error) {
	if !l.Table.Traits().Flat || len(files) < manyInputs {
		return nil, nil
	}
	infos, err := l.Table.List(ctx, path.Dir(string(files[0].Path)))
	listed := make(map[string]store.Info, len(infos))
	for _, info := range infos {
		listed[info.Path] = info
	}
	return listed, err
}

func same(now store.Info, was ledger.File) bool { return now.Check(was.Size, was.Version) == nil }

// swap is a merge that has its receipt. Any number of processes may complete it at once, and any of them may stand
// still for as long as it likes.
type swap struct {
	Log
	receipt int64
	id      string
	merged  stage.File
}

func (s swap) fateMark() string { return numbered(logFolder, s.receipt) + "." + s.id }

func (s swap) folder() string { return path.Dir(string(s.merged.Path)) }

// complete reports whether the merge is known to stand.
func (s swap) complete(ctx context.Context) (stands bool, err error) {
	fate, err := store.ReadFile(ctx, s.Table, s.fateMark())
	if errors.Is(err, fs.ErrNotExist) {
		fate, err = s.decide(ctx)
	}
	if err != nil {
		return false, err
	}
	// A fold deletes the fates of complete receipts. A latecomer then finds the inputs gone and no fate, and would
	// void the only copy of their rows. So the fold's mark is read after the fate, as it is written before.
	if mark, err := s.mark(ctx); err != nil || mark >= s.receipt {
		return false, err
	}
	switch string(fate) {
	case fateVoid:
		return false, s.void(ctx)
	case fateSwap:
		return s.evict(ctx)
	default:
		return false, fmt.Errorf("%s is damaged: restore it from a backup", s.where(s.fateMark()))
	}
}

// decide records the fate, unless someone else is first.
func (s swap) decide(ctx context.Context) ([]byte, error) {
	fate := []byte(fateSwap)
	err := s.place(ctx)
	if errors.Is(err, errInputChanged) || errors.Is(err, fs.ErrNotExist) {
		fate = []byte(fateVoid)
	} else if err != nil {
		return nil, err
	}
	if err = s.Table.CreateIfAbsent(ctx, s.fateMark(), fate); errors.Is(err, fs.ErrExist) {
		return store.ReadFile(ctx, s.Table, s.fateMark())
	}
	return fate, err
}

// place puts the merged file in place if its inputs are all as they were.
//
// If a crash left it there, whoever has deleted inputs since may have been tidying up the rows that showed twice. It
// is then their only copy, and must stand.
func (s swap) place(ctx context.Context) error {
	placed, err := store.Exists(ctx, s.Table, string(s.merged.Path))
	if err != nil {
		return err
	}
	found, err := s.survey(ctx, s.merged.Replaces)
	gone := len(s.merged.Replaces) - len(found.intact) - len(found.changed)
	needed := placed && gone > 0
	switch {
	case err != nil:
		return err
	case !needed && len(found.intact) < len(s.merged.Replaces):
		return errInputChanged
	}
	if err := s.Table.Move(ctx, stage.Moves(s.id, []stage.File{s.merged})); err != nil || needed {
		return err
	}
	return s.checkInputs(ctx)
}

func (s swap) checkInputs(ctx context.Context) error {
	found, err := s.survey(ctx, s.merged.Replaces)
	if err == nil && len(found.intact) < len(s.merged.Replaces) {
		return errInputChanged
	}
	return err
}

// void removes the staged file first. The other way round, a slow mover could put it in place afterwards.
func (s swap) void(ctx context.Context) error {
	for _, name := range []string{stage.Path(s.id, s.merged.Staged), string(s.merged.Path)} {
		if err := s.Table.Remove(ctx, name); err != nil {
			return err
		}
	}
	return s.Table.Settle(ctx, s.folder())
}

// evict deletes the inputs, each only if it is unchanged.
func (s swap) evict(ctx context.Context) (stands bool, err error) {
	switch info, err := s.Table.Stat(ctx, string(s.merged.Path)); {
	case errors.Is(err, fs.ErrNotExist):
		return false, s.orphaned(ctx)
	case err != nil:
		return false, err
	case info.Size != s.merged.Size:
		return false, fmt.Errorf("%s has changed since it was merged: put it back as it was, or delete it", s.where(string(s.merged.Path)))
	}
	listed, err := s.listInputs(ctx, s.merged.Replaces)
	if err != nil {
		return false, err
	}
	changed := make([]bool, len(s.merged.Replaces))
	err = parallel.For(len(changed), store.Width(s.Table, swappers), func(i int) (err error) {
		changed[i], err = s.remove(ctx, s.merged.Replaces[i], listed)
		return err
	})
	if err == nil {
		err = s.Table.Settle(ctx, s.folder()) // or a power cut could bring inputs back after the receipt is done
	}
	for i := 0; err == nil && i < len(changed); i++ {
		if changed[i] {
			err = fmt.Errorf("%s is not the file of that name whose rows went into %s: if it is a new file, give it another "+
				"name; if it still has those rows, take them out of it first", s.where(string(s.merged.Replaces[i].Path)), path.Base(string(s.merged.Path)))
		}
	}
	return true, err
}

// remove deletes an input with the checksum file that Hadoop keeps beside it, unless a listing shows none.
func (s swap) remove(ctx context.Context, in ledger.File, listed map[string]store.Info) (changed bool, err error) {
	dir, name := path.Split(string(in.Path))
	if err := s.Table.RemoveVersion(ctx, string(in.Path), in.Size, in.Version); errors.Is(err, store.ErrChanged) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	checksum := dir + "." + name + ".crc"
	if listed != nil && listed[checksum].Path == "" || s.Table.Traits().Leases { // HDFS keeps its checksums itself
		return false, nil
	}
	if err := s.Table.Remove(ctx, checksum); !errors.Is(err, syscall.ENAMETOOLONG) {
		return false, err
	}
	return false, nil
}

// orphaned handles a merged file that someone removed in mid-swap. If no input is left either, the partition was
// dropped or overwritten; if all are, no row is missing.
func (s swap) orphaned(ctx context.Context) error {
	found, err := s.survey(ctx, s.merged.Replaces)
	if err != nil || len(found.intact) == 0 || len(found.intact) == len(s.merged.Replaces) {
		return err
	}
	return fmt.Errorf("%s is gone, and so are %d of the files that it was merged from: put it back, or accept the loss of "+
		"their rows by creating the empty file %s",
		s.where(string(s.merged.Path)), len(s.merged.Replaces)-len(found.intact), s.where(doneMark(s.receipt)))
}
