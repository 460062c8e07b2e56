package receipts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/stage"
	"github.com/millrace-io/millrace/internal/store"
)

// ErrOutrun says that the log is not where the caller believed, perhaps through its own earlier attempt.
// The caller catches up and judges its commits again.
var ErrOutrun = errors.New("the table's log has moved on")

// Publish makes accepted commits final as the receipt after a state, and puts their files in place. Of the state it
// needs the position and the pages.
//
// If some commits turn out to be impossible it changes nothing, and returns their verdicts by commit ID. After any
// error but [ErrOutrun] the receipt may or may not exist.
func (l Log) Publish(ctx context.Context, at ledger.State, commits []ledger.Commit, rechecks []ledger.Recheck,
) (map[string]ledger.Verdict, error) {
	r := Receipt{Format: ledger.Format, UUID: at.UUID, Number: at.Head + 1, ID: at.NextTip(commits), Time: time.Now().UTC()}
	verdicts := map[string]ledger.Verdict{}
	err := l.recheck(ctx, at, commits, rechecks, verdicts)
	for _, c := range commits {
		record := Record{Commit: c}
		if _, judged := verdicts[c.ID]; err == nil && !judged && c.Rows != nil {
			record.Files, err = l.staged(ctx, c.ID, verdicts)
		}
		r.Commits = append(r.Commits, record)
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
	// The number may have been free only because a fold deleted its real receipt. Then this one is void: no reader of
	// the log looks below the mark, and moving its files would double their rows.
	if mark, err := l.mark(ctx); err != nil {
		return nil, err
	} else if mark >= r.Number {
		return nil, ErrOutrun
	}
	return nil, l.finish(ctx, r)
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

// staged returns a commit's files, and gives it a verdict if they cannot be put in place.
func (l Log) staged(ctx context.Context, id string, verdicts map[string]ledger.Verdict) ([]stage.File, error) {
	files, err := stage.ReadManifest(ctx, l.Table, id)
	if err == nil {
		if err = l.Table.Prepare(ctx, stage.Moves(id, files)); errors.Is(err, store.ErrInTheWay) {
			verdicts[id] = ledger.Verdict{Outcome: ledger.Refused, Reason: err.Error()}
			return nil, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		verdicts[id] = ledger.Verdict{Outcome: ledger.Lost, Reason: err.Error()}
		return nil, nil
	}
	return files, err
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
	return l.finish(ctx, r)
}

// finish leaves a mark once the files are in place. Without one, a file that is neither staged nor in place could be
// a lost one or part of a partition that the user has since dropped.
func (l Log) finish(ctx context.Context, r Receipt) error {
	var moves []store.Move
	for _, c := range r.Commits {
		moves = append(moves, stage.Moves(c.ID, c.Files)...)
	}
	if len(moves) == 0 {
		return nil
	}
	marker := numbered(logFolder, r.Number) + doneSuffix
	done, err := store.Exists(ctx, l.Table, marker)
	if err != nil {
		return err
	}
	if !done {
		if err := l.Table.Move(ctx, moves); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("receipt %d cannot be completed: %w; put the file back, or accept the loss of the rows "+
				"that are not in place by creating the empty file %s", r.Number, err, l.where(marker))
		} else if err != nil {
			return fmt.Errorf("receipt %d cannot be completed: %w", r.Number, err)
		}
		if err := store.WriteFile(ctx, l.Table, marker, nil); err != nil {
			return err
		}
	}
	for _, c := range r.Commits {
		if len(c.Files) > 0 {
			_ = l.Table.Remove(ctx, stage.Path(c.ID, "")) // only a manifest is left, which a sweep removes otherwise
		}
	}
	return nil
}

// CatchUp loads the table's state, completes its last receipt, and folds it if that is due.
func (l Log) CatchUp(ctx context.Context) (ledger.State, error) {
	for {
		state, err := l.Load(ctx)
		if err == nil {
			err = l.Finish(ctx, state.Position)
		}
		if err != nil || !state.NeedsFold() {
			return state, err
		}
		if err := l.Fold(ctx, state); err != nil {
			if here, atErr := l.At(ctx, state.Position); here || atErr != nil {
				return state, err
			}
		}
	}
}
