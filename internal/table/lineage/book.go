package lineage

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// Book is what a stretch of a table's receipts says of its data files. The stretch begins at the last receipt, and grows
// backwards only as far as a question needs, so that work on recent partitions does not read years of receipts.
type Book struct {
	log receipts.Log

	mu          sync.Mutex
	opened      bool
	after, last int64         // it has the receipts after the one, up to the other
	sizes       map[key]int64 // as they were written
	accepted    map[key]int64
	inputs      map[key][]Input // of merged files
	changing    map[key]bool    // the inputs of the last receipt, while that is not complete
}

// NewBook reads nothing yet. A folder with no receipts has an empty book.
func NewBook(table store.Store) *Book {
	return &Book{log: receipts.Log{Table: table}, sizes: map[key]int64{}, accepted: map[key]int64{}, inputs: map[key][]Input{}}
}

// note takes a receipt that is newer than all so far, or older.
func (b *Book) note(r receipts.Receipt, newer bool) {
	for _, c := range r.Commits {
		for _, f := range c.Files {
			b.sizes[keyOf(f.Path)] = f.Size
			inputs := make([]Input, len(f.Replaces))
			for i := range inputs {
				inputs[i] = InputOf(f, i)
			}
			if len(inputs) > 0 {
				b.inputs[keyOf(f.Path)] = inputs
			}
		}
		for _, a := range c.Accepts {
			if _, known := b.accepted[keyOf(a.Path)]; !a.Gone && (newer || !known) {
				b.accepted[keyOf(a.Path)] = a.Size
			}
		}
	}
}

// catchUp reads the receipts that are newer than the book.
func (b *Book) catchUp(ctx context.Context) error {
	if !b.opened {
		head, err := b.log.Head(ctx)
		if err != nil {
			return err
		}
		b.after = max(head-1, 0)
		b.last = b.after
		b.opened = true
	}
	b.changing = map[key]bool{}
	return b.log.Each(ctx, b.last, func(r receipts.Receipt, complete bool) error {
		b.note(r, true)
		if complete {
			b.last = r.Number
			clear(b.changing)
			return nil
		}
		for _, c := range r.Commits {
			for _, f := range c.Files {
				b.changing[keyOf(f.Path)] = true
				for _, in := range f.Replaces {
					b.changing[keyOf(in.Path)] = true
				}
			}
		}
		return nil
	})
}

func (b *Book) knows(file key) bool {
	_, written := b.sizes[file]
	return written
}

// seek reads older receipts until it has the one that wrote a file, or all.
func (b *Book) seek(ctx context.Context, file key) error {
	for b.after > 0 && !b.knows(file) {
		older, err := b.log.UpTo(ctx, b.after)
		if err != nil {
			return err
		}
		if len(older) == 0 {
			return fmt.Errorf("the archive of %s lacks receipt %d: %w", b.log.Table.Location(), b.after, receipts.ErrDamaged)
		}
		for _, r := range slices.Backward(older) {
			b.note(r, false)
		}
		b.after = older[0].Number - 1
	}
	return nil
}
