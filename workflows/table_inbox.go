package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// enqueue puts an order into effect, and into the inbox. It is joined to a like one before it, and those that it overrides are
// dropped, so that a burst takes little room. One of those may be on its way into a receipt, which is harmless: orders can be repeated.
func (t *tableKeeper) enqueue(ctx workflow.Context, order ledger.Order) {
	t.controls = t.controls.With(order)

	inbox := slices.Clone(t.Inbox) // recordInbox may be holding the old one
	last := len(inbox) - 1
	switch {
	case order.Files == nil:
		inbox = slices.DeleteFunc(inbox, func(waiting ledger.Commit) bool { return order.Overrides(*waiting.Order) })
	case last >= 0 && inbox[last].Order.Signal == order.Signal:
		order.Files = slices.Concat(inbox[last].Order.Files, order.Files)
		inbox = inbox[:last]
	}
	inbox = append(inbox, ledger.Commit{ID: t.ids.next(ctx), Order: &order})
	t.Inbox = inbox
	t.inboxStuck = false
}

func (t *tableKeeper) canRecordInbox() bool {
	return (len(t.Inbox) > 0 || t.needsSync) && !t.inboxStuck
}

// recordInbox commits the first orders of the inbox. If it cannot, they wait for the next request or signal.
func (t *tableKeeper) recordInbox(ctx workflow.Context) {
	table, found := t.findTable(ctx)
	t.needsSync = false
	if !found {
		t.inboxStuck = true
		return
	}
	if len(t.Inbox) == 0 {
		return
	}

	orders := t.nextOrders()
	commits := slices.Clone(orders)
	var revived protocol.ReviveResult
	if isRetry(orders[0]) {
		var err error
		revived, err = t.reviveDeadLetters(ctx, table, orders[0].Order.Files)
		if err != nil {
			t.Blocked = errorMessage(err)
			t.inboxStuck = true
			return
		}
	}
	if len(revived.Commit.Entries) > 0 {
		revived.Commit.ID = t.ids.next(ctx)
		commits = append(commits, revived.Commit)
	}

	verdicts, err := t.commit(ctx, table, commits)
	t.inboxStuck = err != nil
	if err != nil {
		return
	}
	if revived.More || verdicts[len(verdicts)-1].Outcome == ledger.Taken {
		return // the retry stays in the inbox, for the dead letters that are left
	}
	t.removeFromInbox(orders)
}

// findTable syncs, and reports whether there is a table to commit to.
func (t *tableKeeper) findTable(ctx workflow.Context) (protocol.Table, bool) {
	table := protocol.Table{Name: t.Name, Location: t.Location}
	if t.Location == "" {
		return table, false
	}
	err := t.sync(ctx, protocol.OpenInput{Table: table})
	if err != nil || t.State == nil {
		return table, false
	}
	table.UUID = t.State.UUID
	return table, true
}

// nextOrders returns a retry by itself, or else all orders up to the next retry.
func (t *tableKeeper) nextOrders() []ledger.Commit {
	firstRetry := slices.IndexFunc(t.Inbox, isRetry)
	if firstRetry < 0 {
		return t.Inbox
	}
	return t.Inbox[:max(firstRetry, 1)]
}

func isRetry(order ledger.Commit) bool { return order.Order.Signal == ledger.Retry }

// reviveDeadLetters has some of the dead letters that match made ready for another try.
func (t *tableKeeper) reviveDeadLetters(ctx workflow.Context, table protocol.Table, files []ledger.Pattern) (protocol.ReviveResult, error) {
	in := protocol.ReviveInput{Table: table, Files: files}
	revived, err := call[protocol.ReviveResult](ctx, tableStep, protocol.Revive, string(files[0].Text), in)
	if err == nil && revived.Failure != "" && !revived.More {
		t.addNotice(ctx, ledger.Retry, revived.Failure)
	}
	return revived, err
}

// removeFromInbox goes by ID, since signals may have changed the inbox while the orders were committed.
func (t *tableKeeper) removeFromInbox(recorded []ledger.Commit) {
	t.Inbox = slices.DeleteFunc(slices.Clone(t.Inbox), func(waiting ledger.Commit) bool {
		return slices.ContainsFunc(recorded, func(done ledger.Commit) bool { return done.ID == waiting.ID })
	})
}
