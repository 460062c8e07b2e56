// Package verify audits a table: its receipts against each other, against the ledger that Temporal holds, and against the
// files that are there. It writes nothing, and the table may be in use meanwhile.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// The kinds of difference.
const (
	Receipts = "receipts" // they do not add up
	Ledger   = "ledger"   // a fold, or Temporal, says something else than they do
	Missing  = "missing"
	Changed  = "changed"
	Foreign  = "foreign"
	Doubled  = "doubled" // a file is there beside the one that it was merged into
)

// Difference is something that is not as the receipts say.
type Difference struct {
	Kind  string      `json:"kind"`
	Path  ledger.Path `json:"path,omitempty"`
	Cause string      `json:"cause"`

	Acceptable bool `json:"acceptable,omitempty"` // by millrace accept
}

// Report is what an audit found.
type Report struct {
	Receipts    int64         `json:"receipts"`
	Files       int           `json:"files"` // that the receipts account for, and that are there
	Rows        int64         `json:"rows"`  // in those
	Others      int           `json:"otherFiles"`
	Unsettled   int           `json:"unsettledFiles"` // that a commit was changing, and so were not judged
	History     bool          `json:"historyChecked"`
	Dropped     []ledger.Path `json:"droppedPartitions"`
	Differences []Difference  `json:"differences"`

	Acceptable []Acceptable `json:"-"`
}

// Acceptable is a data file that differs from the receipts in a way that an operator may have meant.
type Acceptable struct {
	ledger.Accepted
	Cause string
}

func (r *Report) differs(kind string, name ledger.Path, format string, args ...any) {
	r.Differences = append(r.Differences, Difference{Kind: kind, Path: name, Cause: fmt.Sprintf(format, args...)})
}

// View is a table's state as someone holds it, with the way to its pages.
type View struct {
	ledger.State
	Read ledger.PageReader
}

// Audit looks at a table. history is what Temporal held before the call, or nil.
func Audit(ctx context.Context, table store.Store, history *View) (Report, error) {
	log := receipts.Log{Table: table}
	first, err := log.Identity(ctx)
	if err != nil {
		return Report{}, err
	}
	r := newReplay(first)
	views := map[string]*View{"Temporal": history}
	switch folded, err := log.Load(ctx); {
	case errors.Is(err, receipts.ErrDamaged):
		r.differs(Receipts, "", "%v", err)
		return r.Report, nil
	case err != nil:
		return Report{}, err
	default:
		views["the last fold"] = &View{folded, log.PageReader(ctx, folded.Folded)}
	}
	if err := r.run(ctx, log, views); err != nil {
		return Report{}, err
	}
	r.History = history != nil
	if !r.broken {
		err = r.checkFiles(ctx, log)
	}
	slices.SortStableFunc(r.Differences, func(a, b Difference) int { return cmp.Compare(a.Path, b.Path) })
	return r.Report, err
}

// Unreceipted lists the files with names of Millrace's in a folder that has no receipts.
func Unreceipted(ctx context.Context, table store.Store) (report Report, _ error) {
	if there, err := store.Exists(ctx, table, ""); err != nil || !there {
		return report, err
	}
	a := &audit{replay: newReplay(receipts.Receipt{}), table: table}
	if err := a.list(ctx); err != nil {
		return report, err
	}
	err := a.checkPresent(ctx)
	return a.Report, err
}
