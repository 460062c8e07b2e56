package receipts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"syscall"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/parallel"
	"github.com/millrace-io/millrace/internal/stage"
	"github.com/millrace-io/millrace/internal/store"
)

// swappers is how many of a merge's inputs are checked or deleted at once.
const swappers = 8

// The fates of a merge that has its receipt. The first to write one decides for all who complete that receipt.
const (
	fateSwap = "swap" // the merged file is in place, and its inputs go
	fateVoid = "void" // the inputs stay, and the merged file goes
)

var errInputChanged = errors.New("an input has changed or gone since it was merged")

// stagedMerge returns the file of a merge, and gives the commit a verdict if that cannot replace its inputs.
// claimed says which merge before it in the same receipt has an input.
func (l Log) stagedMerge(ctx context.Context, c ledger.Commit, claimed map[ledger.Path]string, verdicts map[string]ledger.Verdict,
) ([]stage.File, error) {
	// "Is this mine?" comes first: once published, a merge finds its own inputs gone.
	if mine, err := store.Exists(ctx, l.Table, string(c.Merged)); err != nil {
		return nil, judge(c.ID, err, verdicts)
	} else if mine {
		verdicts[c.ID] = ledger.Verdict{Outcome: ledger.Committed}
		return nil, nil
	}
	files, err := stage.ReadManifest(ctx, l.Table, c.ID)
	if err != nil {
		return nil, judge(c.ID, err, verdicts)
	}
	if len(files) != 1 || files[0].Path != c.Merged {
		return nil, judge(c.ID, fmt.Errorf("%w: the manifest of %s is not that of %s", store.ErrInTheWay, c.ID, c.Merged), verdicts)
	}
	found, err := l.survey(ctx, files[0].Replaces)
	if err != nil {
		return nil, judge(c.ID, err, verdicts)
	}
	free := len(found.intact) == len(files[0].Replaces)
	for _, in := range files[0].Replaces {
		free, claimed[in.Path] = free && cmp.Or(claimed[in.Path], c.ID) == c.ID, c.ID
	}
	if !free {
		return nil, judge(c.ID, errInputChanged, verdicts)
	}
	moves := stage.Moves(c.ID, files)
	moves[0].Evicts = found.intact
	return files, judge(c.ID, l.Table.Prepare(ctx, moves), verdicts)
}

// inputs is what has become of a merge's inputs. Those in neither list are gone.
type inputs struct{ intact, changed []store.Info }

func (l Log) survey(ctx context.Context, files []ledger.File) (inputs, error) {
	now := make([]store.Info, len(files))
	err := parallel.For(len(files), swappers, func(i int) (err error) {
		if now[i], err = l.Table.Stat(ctx, string(files[i].Path)); errors.Is(err, fs.ErrNotExist) {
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

func same(now store.Info, was ledger.File) bool {
	return now.Path != "" && !now.Dir && now.Size == was.Size && now.Version == was.Version
}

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
	changed := make([]bool, len(s.merged.Replaces))
	err = parallel.For(len(changed), swappers, func(i int) (err error) {
		changed[i], err = s.remove(ctx, s.merged.Replaces[i])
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

// remove deletes an input with the checksum file that Hadoop keeps beside it.
func (s swap) remove(ctx context.Context, in ledger.File) (changed bool, err error) {
	dir, name := path.Split(string(in.Path))
	switch now, err := s.Table.Stat(ctx, string(in.Path)); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return false, err
	case !same(now, in):
		return true, nil
	default:
		if err := s.Table.Remove(ctx, string(in.Path)); err != nil {
			return false, err
		}
	}
	if err := s.Table.Remove(ctx, dir+"."+name+".crc"); !errors.Is(err, syscall.ENAMETOOLONG) {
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
