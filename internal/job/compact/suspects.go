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

// books has what each run has read of its table's receipts, so that it need not read them again for each page of its plan.
var books sync.Map

// keepBook outlasts the merges of most pages.
const keepBook = 10 * time.Minute

// bookOf returns a book of its own to a run that has no table yet, or no key.
func bookOf(files store.Store, uuid, run string) *lineage.Book {
	if uuid == "" || run == "" {
		return lineage.NewBook(files)
	}
	key := [3]string{files.Location(), uuid, run}
	book, known := books.LoadOrStore(key, lineage.NewBook(files))
	if !known {
		time.AfterFunc(keepBook, func() { books.Delete(key) })
	}
	return book.(*lineage.Book)
}

// forgetBook frees a run's book once it has no more to plan.
func forgetBook(files store.Store, uuid, run string) {
	books.Delete([3]string{files.Location(), uuid, run})
}

// withoutSuspects returns those of a partition's small files that may be merged. It names the others if report is set.
func (p *planner) withoutSuspects(ctx context.Context, all, small []store.Info, report bool) ([]store.Info, error) {
	if len(small) == 0 || p.goal == sortColumns {
		return small, nil
	}
	if p.book == nil {
		p.book = bookOf(p.table.Store, p.Job.Table.UUID, p.run)
	}
	suspects, err := p.book.Suspects(ctx, all)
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
