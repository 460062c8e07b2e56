package receipts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/formats"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	"github.com/millrace-io/millrace/internal/table/tableformat"
)

// CompleteHead completes the receipt at a position, in case whoever wrote it stopped half-way. No receipt is written
// before the one before it is complete, so only the head can need this.
func (l Log) CompleteHead(ctx context.Context, p ledger.Position) error {
	r, err := l.readReceipt(ctx, p.Head)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err != nil || r.ID != p.Tip {
		return l.expectFolded(ctx, p.Head)
	}
	format, err := formats.Open(p.TableFormat, l.Table)
	if err != nil {
		return err
	}
	_, err = l.complete(ctx, format, r)
	return err
}

// expectFolded returns [ErrLostRace] unless a fold explains why a receipt is gone. Only complete receipts are folded.
func (l Log) expectFolded(ctx context.Context, number int64) error {
	folded, err := l.lastFold(ctx)
	if err != nil {
		return err
	}
	if folded == 0 || folded < number {
		return ErrLostRace
	}
	return nil
}

// complete applies a receipt and writes its done marker. Without the marker, a file that is neither staged nor in place could
// be a lost one, or part of a partition that the user has since dropped. It reports whether a merge may have been voided.
func (l Log) complete(ctx context.Context, format tableformat.Format, r Receipt) (voided bool, err error) {
	if !r.hasFiles() {
		return false, nil
	}
	doneBefore, err := store.Exists(ctx, l.Table, doneMarkerPath(r.Number))
	if err != nil {
		return false, err
	}
	if doneBefore {
		// Another process has applied it, and this one cannot tell how the merges ended.
		return r.removesFiles(), l.removeStaging(ctx, r, doneBefore)
	}
	voided, err = format.Apply(ctx, l.forFormat(r))
	if err != nil {
		return false, fmt.Errorf("receipt %d cannot be completed: %w", r.Number, err)
	}
	if err := store.WriteFile(ctx, l.Table, doneMarkerPath(r.Number), nil); err != nil {
		return false, err
	}
	return voided, l.removeStaging(ctx, r, doneBefore)
}

func (l Log) forFormat(r Receipt) tableformat.Receipt {
	return tableformat.Receipt{
		ID:         r.ID,
		Effects:    r.Effects(),
		DoneMarker: l.where(doneMarkerPath(r.Number)),
		NotePath:   func(commit string) string { return receiptPath(r.Number) + "." + commit },
		Folded: func(ctx context.Context) (bool, error) {
			folded, err := l.lastFold(ctx)
			return folded >= r.Number, err
		},
	}
}

// removeStaging removes the staging folders of a complete receipt, in which only the manifests are left. It ignores the
// store's errors, since a sweep removes what stays. In a bucket, it saves the requests if the receipt was done before.
func (l Log) removeStaging(ctx context.Context, r Receipt, doneBefore bool) error {
	var ids []string
	for _, c := range r.Commits {
		if len(c.Files) > 0 {
			ids = append(ids, c.Folders()...)
		}
	}
	traits := l.Table.Traits()
	return l.forEach(len(ids), func(i int) error {
		if !traits.Flat || traits.KeepsEmptyFolders {
			_ = l.Table.RemoveAll(ctx, stage.Path(ids[i], ""))
		} else if !doneBefore {
			_ = l.Table.Remove(ctx, stage.ManifestPath(ids[i]))
		}
		return nil
	})
}
