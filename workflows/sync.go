package workflows

import (
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file is how the Table workflow follows the receipts, also when its table has gone, moved or been restored.

// open answers a run that begins, or an operator who accepts the table as it is.
func (t *table) open(ctx workflow.Context, in protocol.OpenInput) (protocol.OpenResult, error) {
	in.Create = in.Create && t.mayCreate(in)
	err := t.sync(ctx, in)
	if t.Location != in.Table.Location {
		return protocol.OpenResult{}, err
	}
	t.Registration = t.With(in.Jobs)
	if err != nil {
		return protocol.OpenResult{}, err
	}
	if slices.Contains(t.controls.Forgotten, in.Feed.Source) {
		t.enqueue(ctx, ledger.Order{Signal: ledger.Watch, Source: in.Feed.Source})
	}
	if in.Accept {
		t.accept(ctx)
	}
	opened := protocol.OpenResult{Missing: t.Missing != nil, Failing: slices.ContainsFunc(t.Failures, in.Feed.Mends)}
	if t.State != nil {
		opened.UUID = t.State.UUID
		opened.Schema = t.State.Schema
	}
	return opened, nil
}

// mayCreate reports whether a run may make a table where there is none. A paused one may not: its table may be on the move.
func (t *table) mayCreate(in protocol.OpenInput) bool {
	if in.Feed.AddsRows() && t.controls.IngestPaused {
		return false
	}
	return !in.Table.StopIfMissing || !location.Same(t.Location, in.Table.Location) || !t.expectsTable()
}

// expectsTable reports whether rows were being added to a table at the location, and nobody has accepted that it is gone.
func (t *table) expectsTable() bool { return t.Missing != nil || t.State != nil && t.Fed() }

func (t *table) needsFold() bool { return t.State.NeedsFold() || t.upgraded() && t.State.Crowded() }

// sync replaces the state by what the receipts say.
func (t *table) sync(ctx workflow.Context, open protocol.OpenInput) error {
	open.Jobs = protocol.Registration{}
	in := protocol.SyncInput{OpenInput: open, Bound: t.Location, BeganAgain: !t.controls.BeganAgain.IsZero()}
	if t.State != nil {
		in.Position = &t.State.Position
		in.Pages = t.State.Pages
		in.Fold = t.needsFold()
	}
	result, err := call[protocol.SyncResult](ctx, forTable, protocol.Sync, "", in)
	if kind := typeOf(err); kind == protocol.ErrSettings || kind == protocol.ErrNameTaken {
		return temporal.NewNonRetryableApplicationError(messageOf(err), kind, nil)
	}
	if err != nil {
		return t.block(err)
	}
	t.Blocked = ""
	if !result.Unchanged {
		t.upgrade(ctx)
		t.takeState(ctx, open.Table.Location, result.State)
	}
	return nil
}

func (t *table) block(err error) error {
	t.Blocked = messageOf(err)
	return temporal.NewNonRetryableApplicationError("the table is blocked: "+t.Blocked, protocol.ErrBlocked, nil)
}

// takeState goes on with what was found at a location, which is nil if there is no table. The operators' orders outlast a
// table that is gone, replaced or restored: the next run would otherwise take all that they held back.
func (t *table) takeState(ctx workflow.Context, at string, found *ledger.State) {
	moved := t.Location != "" && !location.Same(t.Location, at)
	same := found != nil && found.UUID == t.uuid()
	var orders []ledger.Order
	switch {
	case moved && (!same || !t.upgraded()): // the rest was meant for the table that had the name before
		orders = t.controls.Pauses()
		t.Registration = protocol.Registration{}
		t.Inbox = nil
		t.Failures = nil
	case t.State == nil, same && !isRestored(*t.State, *found):
	case t.upgraded():
		orders = t.controls.Orders()
	case !same:
		orders = t.controls.Pauses()
	}
	lost := t.upgraded() && !moved && !same && t.expectsTable()
	now := workflow.Now(ctx).UTC()
	switch {
	case !lost:
		t.Missing = nil
	case found != nil:
		t.Missing = nil
		orders = append(orders, ledger.Order{Signal: ledger.BeganAgain, Time: now})
	case t.Missing == nil:
		t.Missing = &protocol.Missing{UUID: t.State.UUID, Head: t.State.Head, Since: now}
	}
	t.State = found
	t.Location = at
	for _, order := range orders {
		t.enqueue(ctx, order)
	}
	t.controls = t.Controls()
}

// uuid is that of the table which is at the location, or was last.
func (t *table) uuid() string {
	switch {
	case t.State != nil:
		return t.State.UUID
	case t.Missing != nil:
		return t.Missing.UUID
	}
	return ""
}

// isRestored reports whether a table's log has lost receipts, as it does when an older copy is put in its place.
func isRestored(before, now ledger.State) bool {
	return now.Head < before.Head || now.Head == before.Head && now.Tip != before.Tip
}
