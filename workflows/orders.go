package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file is the Table workflow's side of signals. An order takes effect when it arrives, and waits in the inbox
// until a receipt has it, so a table that is blocked or not there yet can be steered too.

const (
	maxNotices = 10
	maxRuns    = 24
	maxOverlap = 3        // runs of one schedule, which an operator can trigger beside each other
	maxOrders  = 40 << 10 // of the skips, and of the inbox, as JSON
)

func (t *table) receive(ctx workflow.Context, l letter) {
	defer t.describe(ctx)
	t.upgrade(ctx)
	signal := l.read(ctx)
	switch l.name {
	case protocol.RegisterSignal:
		var r protocol.Registration
		if json.Unmarshal(signal.Input, &r) == nil && cmp.Or(t.Location, r.Location) == r.Location {
			t.Registration = t.With(r)
			t.Location = r.Location
			t.stuck = false
			t.unread = t.State == nil
		}
		return
	case protocol.ForgetSignal:
		var source string
		if json.Unmarshal(signal.Input, &source) == nil && source != "" {
			t.forget(ctx, source)
		}
		return
	case protocol.RelaySignal:
		if relayed := (protocol.Signal{}); json.Unmarshal(signal.Input, &relayed) == nil {
			signal = relayed
		}
	}
	order, err := signal.Order(t.Sources())
	for i := 0; !t.upgraded() && i < len(order.Files); i++ {
		order.Files[i].AnyFolder = false // as the receipts of that time have it
	}
	if err == nil && order.Files != nil &&
		(ledger.Size(t.controls.With(order).Skips) > maxOrders || ledger.Size(t.Inbox)+len(signal.Input) > maxOrders) {
		err = errors.New(`too many files are skipped one by one, or wait to be: use a glob, or retry "**" to clear the list`)
	}
	if err != nil {
		t.notice(ctx, signal.Name, err.Error())
		return
	}
	t.enqueue(ctx, order)
	t.push(ctx, order)
}

func (t *table) notice(ctx workflow.Context, signal, reason string) {
	workflow.GetLogger(ctx).Warn("a signal was not carried out", "table", t.Name, "signal", signal, "cause", reason)
	t.Notices = append(t.Notices[max(len(t.Notices)+1-maxNotices, 0):],
		protocol.Notice{Time: workflow.Now(ctx).UTC(), Signal: signal, Reason: fault.Clip(reason, maxCause)})
}

// enqueue joins an order to a like one before it, and drops those that it overrides, so that a burst
// takes little room. One of those may be on its way into a receipt, which is harmless: orders can be repeated.
func (t *table) enqueue(ctx workflow.Context, order ledger.Order) {
	t.controls = t.controls.With(order)
	t.Inbox = slices.Clone(t.Inbox) // record may be holding the old one
	switch last := len(t.Inbox) - 1; {
	case order.Files == nil:
		t.Inbox = slices.DeleteFunc(t.Inbox, func(c ledger.Commit) bool { return order.Overrides(*c.Order) })
	case last >= 0 && t.Inbox[last].Order.Signal == order.Signal:
		order.Files = slices.Concat(t.Inbox[last].Order.Files, order.Files)
		t.Inbox = t.Inbox[:last]
	}
	t.Inbox, t.stuck = append(t.Inbox, ledger.Commit{ID: t.ids.next(ctx), Order: &order}), false
}

func (t *table) view(ctx workflow.Context) protocol.View {
	return protocol.View{Controls: t.controls, At: workflow.Now(ctx).UTC()}
}

// watch notes a run that wants to hear of orders. A schedule's run takes the place of an older one.
func (t *table) watch(run string) {
	if run == "" {
		return
	}
	t.Runs = append(slices.DeleteFunc(t.Runs, func(r string) bool { return r == run }), run)
	for _, schedule := range append(protocol.ScheduleIDs(t.Name), "") {
		limit, others := maxOverlap, func(r string) bool { return protocol.ScheduleOf(t.Name, r) != schedule }
		if schedule == "" {
			limit = maxRuns
		}
		if like := slices.DeleteFunc(slices.Clone(t.Runs), others); len(like) > limit {
			t.Runs = slices.DeleteFunc(t.Runs, func(r string) bool { return r == like[0] })
		}
	}
}

// push tells the runs under way of an order, once for all signals that came together. One that it misses learns
// of them with its next commit.
func (t *table) push(ctx workflow.Context, order ledger.Order) {
	if t.unpushed = append(t.unpushed, order); t.pushing {
		return
	}
	t.pushing = true
	workflow.Go(uncancelled(ctx), func(ctx workflow.Context) {
		for len(t.unpushed) > 0 {
			news := protocol.News{View: t.view(ctx), Orders: t.unpushed}
			news.Skips, t.unpushed = nil, nil
			runs, sent := slices.Clone(t.Runs), []workflow.Future{}
			for _, run := range runs {
				sent = append(sent, workflow.SignalExternalWorkflow(ctx, run, "", protocol.ControlsSignal, news))
			}
			for i, f := range sent {
				if f.Get(ctx, nil) != nil { // it has ended
					t.Runs = slices.DeleteFunc(t.Runs, func(r string) bool { return r == runs[i] })
				}
			}
		}
		t.pushing = false
	})
}

func (t *table) recordable() bool { return (len(t.Inbox) > 0 || t.unread) && !t.stuck }

// record commits the first orders of the inbox. If it cannot, they wait for the next request or signal.
func (t *table) record(ctx workflow.Context) {
	meant := protocol.Table{Name: t.Name, Location: t.Location}
	if t.Location == "" || t.sync(ctx, protocol.OpenInput{Table: meant}) != nil || t.State == nil {
		t.stuck, t.unread = true, false
		return
	}
	if meant.UUID, t.unread = t.State.UUID, false; len(t.Inbox) == 0 {
		return
	}
	orders := t.Inbox[:1]
	for len(orders) < len(t.Inbox) && orders[0].Order.Signal != ledger.Retry && t.Inbox[len(orders)].Order.Signal != ledger.Retry {
		orders = t.Inbox[:len(orders)+1]
	}
	commits, more := slices.Clone(orders), false
	if orders[0].Order.Signal == ledger.Retry {
		in := protocol.ReviveInput{Table: meant, Files: orders[0].Order.Files}
		revived, err := call[protocol.ReviveResult](ctx, forTable, protocol.Revive, string(in.Files[0].Text), in)
		if err != nil {
			t.Blocked, t.stuck = messageOf(err), true
			return
		} else if revived.Failure != "" && !revived.More {
			t.notice(ctx, ledger.Retry, revived.Failure)
		}
		if more = revived.More; len(revived.Commit.Entries) > 0 {
			revived.Commit.ID = t.ids.next(ctx)
			commits = append(commits, revived.Commit)
		}
	}
	verdicts, err := t.commit(ctx, meant, commits)
	if t.stuck = err != nil; t.stuck || more || verdicts[len(verdicts)-1].Outcome == ledger.Taken {
		return
	}
	t.Inbox = slices.DeleteFunc(slices.Clone(t.Inbox), func(c ledger.Commit) bool {
		return slices.ContainsFunc(orders, func(done ledger.Commit) bool { return done.ID == c.ID })
	})
}
