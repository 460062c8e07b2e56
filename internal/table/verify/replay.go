package verify

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// replay is a table as its receipts tell it, from the first.
type replay struct {
	Report
	state   ledger.State          // with no entries
	entries map[ledger.Key]uint64 // a hash of the last of each file
	added   []stage.DataFile      // by complete receipts, in order
	settled int64                 // the last of those
	filled  time.Time             // when Millrace first added rows of its own
	broken  bool                  // the receipts cannot be followed to their end

	accepted map[ledger.Path]ledger.Accepted
}

func newReplay(first receipts.Receipt) *replay {
	return &replay{
		Report: Report{Dropped: []ledger.Path{}, Differences: []Difference{}}, entries: map[ledger.Key]uint64{},
		state: ledger.State{Position: ledger.Position{UUID: first.UUID, Tip: first.ID}}, accepted: map[ledger.Path]ledger.Accepted{},
	}
}

func hashOf(value any) uint64 {
	data, _ := json.Marshal(value) // as all that is stored can be
	return xxhash.Sum64(data)
}

var errBroken = errors.New("the receipts do not follow each other")

func (r *replay) run(ctx context.Context, log receipts.Log, views map[string]*View) error {
	compare := func() {
		for _, who := range slices.Sorted(maps.Keys(views)) {
			if view := views[who]; view == nil || view.Head == r.state.Head {
				r.compare(who, view)
				delete(views, who)
			}
		}
	}
	compare()
	err := log.Each(ctx, 0, func(receipt receipts.Receipt, complete bool) error {
		if r.apply(receipt, complete); r.state.Tip != receipt.ID {
			r.differs(Receipts, "", "receipt %d does not follow from those before it", receipt.Number)
			return errBroken
		}
		compare()
		return nil
	})
	switch r.Receipts, r.broken = r.state.Head, err != nil; {
	case errors.Is(err, receipts.ErrDamaged):
		r.differs(Receipts, "", "%v", err)
	case err != nil && !errors.Is(err, errBroken):
		return err
	case err == nil:
		for _, who := range slices.Sorted(maps.Keys(views)) {
			r.differs(Ledger, "", "%s is at receipt %d, and the receipts end at %d", who, views[who].Head, r.state.Head)
		}
	}
	return ctx.Err()
}

func (r *replay) apply(receipt receipts.Receipt, complete bool) {
	r.state = r.state.Apply(receipt.Changes())
	for _, e := range r.state.Recent {
		r.entries[e.Key()] = hashOf(e)
	}
	r.state.Recent = nil
	for _, c := range receipt.Commits {
		taken, written := int64(0), int64(0)
		for _, e := range c.Entries {
			taken += e.Rows
		}
		if c.Stream != nil {
			taken = c.Stream.Rows
		}
		for _, f := range c.Files {
			written += f.Rows
		}
		if c.Rows != nil && taken != written {
			r.differs(Receipts, "", "the commit %s in receipt %d took %d rows, and its files have %d", c.ID, receipt.Number, taken, written)
		}
		if c.Rows != nil && r.filled.IsZero() {
			r.filled = receipt.Time
		}
		for _, a := range c.Accepts {
			r.accepted[a.Path] = a
		}
		if complete {
			r.added = append(r.added, c.Files...)
		}
	}
	if complete {
		r.settled = receipt.Number
	}
}

// compare holds a view against the replay, which has reached its head.
func (r *replay) compare(who string, view *View) {
	if view == nil {
		return
	}
	theirs, ours := view.State, r.state
	if theirs.UUID != ours.UUID || theirs.Tip != ours.Tip {
		r.differs(Ledger, "", "%s holds another table, or another copy of this one", who)
		return
	}
	theirs.Folded, theirs.Pages, theirs.Recent = 0, nil, nil
	if hashOf(theirs) != hashOf(ours) {
		r.differs(Ledger, "", "%s has another schema, partitioning, source, offset, pause or skip at receipt %d", who, ours.Head)
	}
	held := make(map[ledger.Key]uint64, len(r.entries))
	if err := view.ScanStored(0, view.Read, func(e ledger.Entry) { held[e.Key()] = hashOf(e) }); err != nil {
		r.differs(Ledger, "", "%s lacks a page of the ledger: %v", who, err)
		return
	}
	for key, hash := range r.entries {
		if held[key] != hash {
			r.differs(Ledger, key.Path, "%s lacks this source file, or says something else of it", who)
		}
		delete(held, key)
	}
	for key := range held {
		r.differs(Ledger, key.Path, "%s has this source file, and no receipt does", who)
	}
}
