package hive

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	"github.com/millrace-io/millrace/internal/table/tableformat"
)

// mergeOutcome says whether a merge that has its receipt goes through. The first process to store one decides for all who
// complete that receipt, so that one cannot void a merge whose inputs another is deleting.
type mergeOutcome string

const (
	outcomeSwap mergeOutcome = "swap" // the merged file is in place, and its inputs go
	outcomeVoid mergeOutcome = "void" // the inputs stay, and the merged file goes
)

// swap replaces some files of one folder by the file that they were merged into. Any number of processes may complete it at
// once, and any of them may stall for as long as it likes.
type swap struct {
	folders
	receipt tableformat.Receipt
	commit  string
	merged  stage.DataFile
	inputs  []ledger.FileVersion
}

func (s swap) outcomePath() string { return s.receipt.NotePath(s.commit) }

func (s swap) mergedPath() string { return string(s.merged.Path) }

// complete reports whether the merge is known to stand.
func (s swap) complete(ctx context.Context) (stands bool, err error) {
	outcome, err := s.readOutcome(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		outcome, err = s.decideOutcome(ctx)
	}
	if err != nil {
		return false, err
	}
	// A fold deletes the outcomes of complete receipts. A process that comes late then finds the inputs gone and no outcome,
	// and would void the only copy of their rows. So it looks for a fold now: one is written before it deletes anything.
	folded, err := s.receipt.Folded(ctx)
	if err != nil {
		return false, err
	}
	// Rule: a merge's outcome counts only if no fold has passed its receipt.
	if folded {
		return false, nil
	}
	switch outcome {
	case outcomeVoid:
		return false, s.removeMerged(ctx)
	case outcomeSwap:
		return s.finishSwap(ctx)
	default:
		return false, fmt.Errorf("%s is damaged: restore it from a backup", s.where(s.outcomePath()))
	}
}

func (s swap) readOutcome(ctx context.Context) (mergeOutcome, error) {
	text, err := store.ReadFile(ctx, s.store, s.outcomePath())
	return mergeOutcome(text), err
}

// decideOutcome tries to put the merged file in place, and stores how that went. It returns the outcome that is stored.
func (s swap) decideOutcome(ctx context.Context) (mergeOutcome, error) {
	outcome := outcomeSwap
	err := s.placeMerged(ctx)
	if errors.Is(err, tableformat.ErrInputChanged) || errors.Is(err, fs.ErrNotExist) {
		outcome = outcomeVoid
	} else if err != nil {
		return "", err
	}
	err = s.store.CreateIfAbsent(ctx, s.outcomePath(), []byte(outcome))
	if errors.Is(err, fs.ErrExist) {
		// Rule: the first outcome that is stored holds.
		return s.readOutcome(ctx)
	}
	return outcome, err
}

// placeMerged puts the merged file in place. It returns [tableformat.ErrInputChanged] if the merge must be voided.
func (s swap) placeMerged(ctx context.Context) error {
	inPlace, err := store.Exists(ctx, s.store, s.mergedPath())
	if err != nil {
		return err
	}
	before, err := s.surveyInputs(ctx, s.inputs)
	if err != nil {
		return err
	}
	// If a crash left the merged file in place, whoever has deleted inputs since may have been tidying up the rows that
	// showed twice. It is then their only copy, and must stand.
	onlyCopy := inPlace && before.gone > 0
	// Rule: the inputs are checked before the merged file is moved.
	if !onlyCopy && !before.allIntact() {
		return tableformat.ErrInputChanged
	}
	if err := s.store.Move(ctx, stage.Moves(s.commit, []stage.DataFile{s.merged})); err != nil {
		return err
	}
	if onlyCopy {
		return nil
	}
	after, err := s.surveyInputs(ctx, s.inputs)
	if err != nil {
		return err
	}
	// Rule: an input that changes before the first deletion voids the merge.
	if !after.allIntact() {
		return tableformat.ErrInputChanged
	}
	return nil
}

// removeMerged removes the staged file first. The other way round, a slow process could move it into place afterwards.
func (s swap) removeMerged(ctx context.Context) error {
	if err := s.store.Remove(ctx, stage.Path(s.commit, s.merged.Staged)); err != nil {
		return err
	}
	if err := s.store.Remove(ctx, s.mergedPath()); err != nil {
		return err
	}
	return s.store.SyncDeletions(ctx, path.Dir(s.mergedPath()))
}

// finishSwap deletes the inputs, if the merged file is still there to replace them.
func (s swap) finishSwap(ctx context.Context) (stands bool, err error) {
	info, err := s.store.Stat(ctx, s.mergedPath())
	if errors.Is(err, fs.ErrNotExist) {
		return false, s.checkWithoutMerged(ctx)
	}
	if err != nil {
		return false, err
	}
	if info.Size != s.merged.Size {
		return false, fmt.Errorf("%s has changed since it was merged: put it back as it was, or delete it", s.where(s.mergedPath()))
	}
	return true, s.removeInputs(ctx)
}

// removeInputs deletes each input that is unchanged, and fails if any has changed.
func (s swap) removeInputs(ctx context.Context) error {
	listed, err := s.listInputFolder(ctx, s.inputs)
	if err != nil {
		return err
	}
	changed := make([]bool, len(s.inputs))
	err = parallel.For(len(s.inputs), store.Width(s.store, inputsAtOnce), func(i int) error {
		input := s.inputs[i]
		// Rule: each deletion of an input checks its version.
		err := s.store.RemoveVersion(ctx, string(input.Path), input.Size, input.Version)
		if errors.Is(err, store.ErrChanged) {
			changed[i] = true
			return nil
		}
		if err != nil {
			return err
		}
		return s.removeChecksumFile(ctx, input.Path, listed)
	})
	if err != nil {
		return err
	}
	// Unless the deletions are durable first, a power cut could bring inputs back after the receipt is marked done.
	if err := s.store.SyncDeletions(ctx, path.Dir(s.mergedPath())); err != nil {
		return err
	}
	// Rule: an input that changes after the outcome is stored blocks the table.
	if i := slices.Index(changed, true); i >= 0 {
		return fmt.Errorf("%s is not the file of that name whose rows went into %s: if it is a new file, give it another "+
			"name; if it still has those rows, take them out of it first", s.where(string(s.inputs[i].Path)), path.Base(s.mergedPath()))
	}
	return nil
}

// removeChecksumFile deletes the file that Hadoop keeps beside an input. listed is the input's folder, or nil.
func (s swap) removeChecksumFile(ctx context.Context, input ledger.Path, listed map[string]store.Info) error {
	if s.store.Traits().Leases { // HDFS keeps its checksums itself
		return nil
	}
	dir, name := path.Split(string(input))
	checksum := dir + "." + name + ".crc"
	if listed != nil && listed[checksum].Path == "" {
		return nil
	}
	err := s.store.Remove(ctx, checksum)
	if errors.Is(err, syscall.ENAMETOOLONG) { // so there is none
		return nil
	}
	return err
}

// checkWithoutMerged handles a merged file that someone removed in mid-swap. If no input is left either, the partition was
// dropped or overwritten; if all are, no row is missing.
func (s swap) checkWithoutMerged(ctx context.Context) error {
	inputs, err := s.surveyInputs(ctx, s.inputs)
	if err != nil {
		return err
	}
	if len(inputs.intact) == 0 || inputs.allIntact() {
		return nil
	}
	return fmt.Errorf("%s is gone, and so are %d of the files that it was merged from: put it back, or accept the loss of "+
		"their rows by creating the empty file %s", s.where(s.mergedPath()), inputs.gone+inputs.changed, s.receipt.DoneMarker)
}
