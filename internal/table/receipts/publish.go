package receipts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// ErrOutrun says that the log is not where the caller believed, perhaps through its own earlier attempt.
// The caller catches up and judges its commits again.
var ErrOutrun = errors.New("the table's log has moved on")

// Publish makes accepted commits final as the receipt after a state, and puts their files in place. Of the state it
// needs the position, the pages and the roots.
//
// If some commits turn out to be impossible it changes nothing, and returns their verdicts by commit ID. After any
// error but [ErrOutrun] the receipt may or may not exist.
func (l Log) Publish(ctx context.Context, at ledger.State, commits []ledger.Commit, rechecks []ledger.Recheck,
) (map[string]ledger.Verdict, error) {
	needs := ledger.Needs(commits)
	r := Receipt{Format: ledger.FormatOf(needs), Needs: needs, UUID: at.UUID, Number: at.Head + 1, ID: at.NextTip(commits), Time: time.Now().UTC()}
	verdicts := map[string]ledger.Verdict{}
	err := l.recheck(ctx, at, commits, rechecks, verdicts)
	if err == nil {
		r.Commits, err = l.records(ctx, commits, verdicts)
	}
	// The position is checked after the staged files. Were it before, another attempt could publish them in between,
	// and files that are in the table would be reported lost.
	switch here, atErr := l.At(ctx, at.Position); {
	case atErr != nil:
		return nil, atErr
	case !here:
		return nil, ErrOutrun
	case err != nil:
		return nil, err
	case len(verdicts) > 0:
		return verdicts, nil
	}
	if err := l.createJSON(ctx, numbered(logFolder, r.Number), r); errors.Is(err, fs.ErrExist) {
		return nil, ErrOutrun
	} else if err != nil {
		return nil, err
	}
	if err := l.Expect(ctx, at.UUID); errors.Is(err, ErrReplaced) { // just now, and the receipt would spoil the new table's log
		return nil, cmp.Or(l.takeBack(ctx, r), ErrOutrun)
	} else if err != nil {
		return nil, err
	}
	// The number may have been free only because a fold deleted its real receipt. Then this one is void: no reader of
	// the log looks below the mark, and moving its files would double their rows.
	if mark, err := l.mark(ctx); err != nil {
		return nil, err
	} else if mark >= r.Number {
		return nil, ErrOutrun
	}
	voided, err := l.finish(ctx, r)
	if voided && err == nil {
		return nil, ErrOutrun // asked again, it finds out which of its merges stand
	}
	return nil, err
}

// takeBack removes a receipt, unless it went with the old table and the new one has written its own.
func (l Log) takeBack(ctx context.Context, r Receipt) error {
	switch there, err := l.read(ctx, r.Number); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || there.UUID != r.UUID:
		return err
	}
	return l.Table.Remove(ctx, numbered(logFolder, r.Number))
}

// recheck looks in the pages for files that were settled and archived after their commit found them pending.
func (l Log) recheck(ctx context.Context, at ledger.State, commits []ledger.Commit, rechecks []ledger.Recheck,
	verdicts map[string]ledger.Verdict,
) error {
	since, last := at.Folded, map[ledger.Key]*ledger.Entry{}
	keyOf := func(r ledger.Recheck) ledger.Key {
		return ledger.Key{Source: commits[r.Commit].Source.ID, Path: commits[r.Commit].Entries[r.Entry].Path}
	}
	for _, r := range rechecks {
		since, last[keyOf(r)] = min(since, commits[r.Commit].Checked), nil
	}
	err := at.Scan(since, l.PageReader(ctx, at.Folded), func(e ledger.Entry) {
		if _, wanted := last[e.Key()]; wanted {
			last[e.Key()] = &e
		}
	})
	for _, r := range rechecks {
		if c, before := commits[r.Commit], last[keyOf(r)]; before != nil {
			if v := c.Against(*before, c.Entries[r.Entry]); v != nil {
				verdicts[c.ID] = *v
			}
		}
	}
	return err
}

// records finds the files of the commits that have no verdict, and gives one to those whose files cannot be put in place.
func (l Log) records(ctx context.Context, commits []ledger.Commit, verdicts map[string]ledger.Verdict) ([]Record, error) {
	records, errs := make([]Record, len(commits)), make([]error, len(commits))
	err := l.each(len(commits), func(i int) error {
		c := commits[i]
		records[i].Commit = c
		switch _, judged := verdicts[c.ID]; {
		case judged:
		case c.Rows != nil:
			records[i].Files, errs[i] = l.staged(ctx, c)
		case c.Merged != "":
			records[i].Files, errs[i] = l.stagedMerge(ctx, c)
		}
		return nil
	})
	claimed := map[ledger.Path]string{} // which merge has an input
	for i, r := range records {
		if errs[i] == nil && r.Merged != "" && len(r.Files) > 0 {
			for _, in := range r.Files[0].Replaces {
				if claimed[in.Path] = cmp.Or(claimed[in.Path], r.ID); claimed[in.Path] != r.ID {
					errs[i] = errInputChanged
				}
			}
		}
		err = cmp.Or(err, judge(r.ID, errs[i], verdicts))
	}
	return records, err
}

func (l Log) staged(ctx context.Context, c ledger.Commit) ([]stage.File, error) {
	folders := c.Folders()
	all := make([][]stage.File, len(folders))
	err := l.each(len(folders), func(i int) (err error) {
		if all[i], err = stage.ReadManifest(ctx, l.Table, folders[i]); err != nil {
			return err
		}
		for k := 0; folders[i] != c.ID && k < len(all[i]); k++ {
			all[i][k].Folder = folders[i]
		}
		return l.Table.Prepare(ctx, stage.Moves(c.ID, all[i]))
	})
	return slices.Concat(all...), err
}

// judge turns an error that no retry would mend into a commit's verdict, and returns any other.
func judge(id string, err error, verdicts map[string]ledger.Verdict) error {
	var outcome ledger.Outcome
	switch {
	case errors.Is(err, errPublished):
		verdicts[id] = ledger.Verdict{Outcome: ledger.Committed}
		return nil
	case errors.Is(err, store.ErrInTheWay), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		outcome = ledger.Refused
	case errors.Is(err, errInputChanged):
		outcome = ledger.Taken
	case errors.Is(err, fs.ErrNotExist):
		outcome = ledger.Lost
	default:
		return err
	}
	verdicts[id] = ledger.Verdict{Outcome: outcome, Reason: err.Error(), InTheWay: outcome == ledger.Refused}
	return nil
}

// Finish completes the receipt at a position, in case whoever wrote it stopped half-way. No receipt is written
// before the one before it is complete, so only the head can need this.
func (l Log) Finish(ctx context.Context, p ledger.Position) error {
	r, err := l.read(ctx, p.Head)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || r.ID != p.Tip {
		if mark, markErr := l.mark(ctx); markErr != nil || mark >= p.Head && mark > 0 {
			return markErr // only complete receipts are folded
		}
		return ErrOutrun
	}
	_, err = l.finish(ctx, r)
	return err
}

// finish leaves a mark once the files are in place. Without one, a file that is neither staged nor in place could be
// a lost one or part of a partition that the user has since dropped. It reports whether a merge may have been voided.
func (l Log) finish(ctx context.Context, r Receipt) (voided bool, err error) {
	if !r.hasFiles() {
		return false, nil
	}
	done, err := store.Exists(ctx, l.Table, doneMark(r.Number))
	if voided = done && slices.ContainsFunc(r.Commits, func(c Record) bool { return c.Merged != "" }); err == nil && !done {
		if voided, err = l.apply(ctx, r); err != nil {
			return false, fmt.Errorf("receipt %d cannot be completed: %w", r.Number, err)
		}
		err = store.WriteFile(ctx, l.Table, doneMark(r.Number), nil)
	}
	if err != nil {
		return false, err
	}
	var folders []string
	for _, c := range r.Commits {
		if len(c.Files) > 0 {
			folders = append(folders, c.Folders()...)
		}
	}
	return voided, l.each(len(folders), func(i int) error {
		// Only a manifest is left, which a sweep removes otherwise.
		if traits := l.Table.Traits(); !traits.Flat || traits.Husks {
			_ = l.Table.RemoveAll(ctx, stage.Path(folders[i], ""))
		} else if !done {
			_ = l.Table.Remove(ctx, stage.ManifestPath(folders[i]))
		}
		return nil
	})
}

func (r Receipt) hasFiles() bool {
	return slices.ContainsFunc(r.Commits, func(c Record) bool { return len(c.Files) > 0 })
}

func doneMark(n int64) string { return numbered(logFolder, n) + ".done" }

func (l Log) apply(ctx context.Context, r Receipt) (voided bool, err error) {
	var moves []store.Move
	for _, c := range r.Commits {
		if c.Merged == "" {
			moves = append(moves, stage.Moves(c.ID, c.Files)...)
		}
	}
	if err := l.Table.Move(ctx, moves); errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("%w; put the file back, or accept the loss of the rows "+
			"that are not in place by creating the empty file %s", err, l.where(doneMark(r.Number)))
	} else if err != nil {
		return false, err
	}
	stands := make([]bool, len(r.Commits))
	err = l.each(len(r.Commits), func(i int) (err error) {
		c := r.Commits[i]
		if stands[i] = c.Merged == ""; !stands[i] {
			stands[i], err = swap{l, r.Number, c.ID, c.Files[0]}.complete(ctx)
		}
		return err
	})
	return slices.Contains(stands, false), err
}

// CatchUp loads the table's state, completes its last receipt, and folds it if that is due.
func (l Log) CatchUp(ctx context.Context) (ledger.State, error) {
	for {
		state, err := l.Load(ctx)
		if err == nil {
			err = l.Finish(ctx, state.Position)
		}
		if err != nil || !state.NeedsFold() && !state.Crowded() {
			return state, err
		}
		if err := l.Fold(ctx, state); err != nil {
			if here, atErr := l.At(ctx, state.Position); here || atErr != nil {
				return state, err
			}
		}
	}
}
