package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/protocol"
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
	signal := l.read(ctx)
	switch l.name {
	case protocol.RegisterSignal:
		var r protocol.Registration
		if json.Unmarshal(signal.Input, &r) == nil && cmp.Or(t.Location, r.Location) == r.Location {
			t.Location, t.Ingest, t.Compact, t.stuck = r.Location, cmp.Or(r.Ingest, t.Ingest), cmp.Or(r.Compact, t.Compact), false
			t.unread = t.State == nil
		}
		return
	case protocol.RelaySignal:
		if relayed := (protocol.Signal{}); json.Unmarshal(signal.Input, &relayed) == nil {
			signal = relayed
		}
	}
	order, err := signal.Order(t.Sources())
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

// enqueue joins an order to a like one before it, and drops the pauses and resumes that it overrides, so that a burst
// takes little room. One of those may be on its way into a receipt, which is harmless: orders can be repeated.
func (t *table) enqueue(ctx workflow.Context, order ledger.Order) {
	t.controls = t.controls.With(order)
	t.Inbox = slices.Clone(t.Inbox) // record may be holding the old one
	if last := len(t.Inbox) - 1; order.Files == nil {
		t.Inbox = slices.DeleteFunc(t.Inbox, func(c ledger.Commit) bool {
			return c.Order.Files == nil && (order.Only == "" || order.Only == c.Order.Only)
		})
	} else if last >= 0 && t.Inbox[last].Order.Signal == order.Signal {
		order.Files, t.Inbox = slices.Concat(t.Inbox[last].Order.Files, order.Files), t.Inbox[:last]
	}
	t.Inbox, t.stuck = append(t.Inbox, ledger.Commit{ID: t.ids.next(ctx), Order: &order}), false
}

func (t *table) view(ctx workflow.Context) protocol.View {
	return protocol.View{Controls: t.controls, At: workflow.Now(ctx).UTC()}
}

// watch notes a run that wants to hear of orders. A schedule's run takes the place of an older one.
func (t *table) watch(run string) {
	scheduleOf := func(run string) string {
		for _, id := range protocol.ScheduleIDs(t.Name) {
			if strings.HasPrefix(run, id+"-") {
				return id
			}
		}
		return ""
	}
	if run == "" {
		return
	}
	t.Runs = append(slices.DeleteFunc(t.Runs, func(r string) bool { return r == run }), run)
	for _, schedule := range append(protocol.ScheduleIDs(t.Name), "") {
		limit, others := maxOverlap, func(r string) bool { return scheduleOf(r) != schedule }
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
		revived, err := call[protocol.ReviveResult](ctx, brief, protocol.Revive, string(in.Files[0].Text), in)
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

// keepPause carries a pause over to a table that takes the place of a deleted one, which would otherwise fill at once.
func (t *table) keepPause(ctx workflow.Context, before ledger.Controls) {
	for _, o := range []struct {
		job    string
		paused bool
	}{{ledger.IngestJob, before.IngestPaused}, {ledger.CompactJob, before.CompactPaused}} {
		if o.paused {
			t.enqueue(ctx, ledger.Order{Signal: ledger.Pause, Only: o.job})
		}
	}
}
