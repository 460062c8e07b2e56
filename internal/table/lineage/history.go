package lineage

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// History is what a stretch of a table's receipts says of its data files. The stretch begins at the last receipt, and grows
// backwards only as far as a question needs, so that work on recent partitions does not read years of receipts.
type History struct {
	log receipts.Log

	mu       sync.Mutex
	opened   bool
	after    int64         // it has the receipts after this one,
	last     int64         // up to this one, which is the last that is complete
	sizes    map[key]int64 // as they were written
	accepted map[key]int64
	inputs   map[key][]Input // of merged files
	changing map[key]bool    // the files that the head adds or removes, while it is not complete
}

// NewHistory reads nothing yet. A folder with no receipts has an empty history.
func NewHistory(table store.Store) *History {
	return &History{log: receipts.Log{Table: table}, sizes: map[key]int64{}, accepted: map[key]int64{}, inputs: map[key][]Input{}}
}

// add takes a receipt that is newer than all so far, or else older than all.
func (h *History) add(r receipts.Receipt, newer bool) {
	for _, c := range r.Commits {
		for _, file := range c.Files {
			h.sizes[keyOf(file.Path)] = file.Size
			if inputs := InputsOf(file); len(inputs) > 0 {
				h.inputs[keyOf(file.Path)] = inputs
			}
		}
		for _, accepted := range c.Accepts {
			_, known := h.accepted[keyOf(accepted.Path)]
			if !accepted.Gone && (newer || !known) {
				h.accepted[keyOf(accepted.Path)] = accepted.Size
			}
		}
	}
}

// catchUp reads the receipts that are newer than the history.
func (h *History) catchUp(ctx context.Context) error {
	if !h.opened {
		head, err := h.log.Head(ctx)
		if err != nil {
			return err
		}
		h.after = max(head-1, 0)
		h.last = h.after
		h.opened = true
	}
	h.changing = map[key]bool{}
	return h.log.Each(ctx, h.last, func(r receipts.Receipt, complete bool) error {
		h.add(r, true)
		if complete {
			h.last = r.Number
			clear(h.changing)
			return nil
		}
		for _, name := range r.Touched() {
			h.changing[keyOf(name)] = true
		}
		return nil
	})
}

func (h *History) knows(file key) bool {
	_, written := h.sizes[file]
	return written
}

// readBackTo reads older receipts until it has the one that wrote a file, or all.
func (h *History) readBackTo(ctx context.Context, file key) error {
	for h.after > 0 && !h.knows(file) {
		older, err := h.log.UpTo(ctx, h.after)
		if err != nil {
			return err
		}
		if len(older) == 0 {
			return fmt.Errorf("the archive of %s lacks receipt %d: %w", h.log.Table.Location(), h.after, receipts.ErrDamaged)
		}
		for _, r := range slices.Backward(older) {
			h.add(r, false)
		}
		h.after = older[0].Number - 1
	}
	return nil
}
