package compact

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/lineage"
)

// This file keeps a merge from hiding rows that are in the table twice.

// histories has what each run has read of its table's receipts, so that it need not read them again for each page of its plan.
var histories sync.Map

// keepBook outlasts the merges of most pages.
const keepBook = 10 * time.Minute

// historyOf returns a history of its own to a run that has no table yet, or no key.
func historyOf(files store.Store, uuid, run string) *lineage.History {
	if uuid == "" || run == "" {
		return lineage.NewHistory(files)
	}
	key := [3]string{files.Location(), uuid, run}
	history, known := histories.LoadOrStore(key, lineage.NewHistory(files))
	if !known {
		time.AfterFunc(keepBook, func() { histories.Delete(key) })
	}
	return history.(*lineage.History)
}

// forgetBook frees a run's history once it has no more to plan.
func forgetBook(files store.Store, uuid, run string) {
	histories.Delete([3]string{files.Location(), uuid, run})
}

// withoutSuspects returns those of a partition's small files that may be merged. It names the others if report is set.
func (p *planner) withoutSuspects(ctx context.Context, all, small []store.Info, report bool) ([]store.Info, error) {
	if len(small) == 0 || p.goal == sortColumns {
		return small, nil
	}
	if p.history == nil {
		p.history = historyOf(p.table.Store, p.Job.Table.UUID, p.run)
	}
	suspects, err := p.history.Suspects(ctx, all)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(suspects)) {
		if report && suspects[name] != nil {
			p.noteLeft(ledger.Path(name), suspects[name])
		}
	}
	return slices.DeleteFunc(small, func(f store.Info) bool {
		_, suspect := suspects[f.Path]
		return suspect
	}), nil
}
