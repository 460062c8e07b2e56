package workflows

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const (
	// tableEvents is low because every one-off run is a new process, which replays them.
	tableEvents = 400

	// maxOutruns is how often one group of commits may lose the race for a receipt's number.
	maxOutruns = 20
)

// table serves requests one after another, so nothing else changes the table while it decides.
type table struct {
	protocol.TableInput
	queue    []*request
	draining bool

	controls ledger.Controls // kept as [protocol.TableInput.Controls] would give them
	mail     *mailbox
	stuck    bool // the inbox could not be recorded, and nothing has happened since
	unread   bool // it was told where the table is, and has not read the receipts
	pushing  bool
	unpushed []ledger.Order
	ids      commitIDs
	upgrades int // how often it has asked whether it may go by the present rules
}

// request is an update that waits for its answer: an open, or else commits.
type request struct {
	open     *protocol.OpenInput
	commit   protocol.CommitInput
	done     bool
	opened   protocol.OpenResult
	verdicts []ledger.Verdict
	err      error
}

func tableWorkflow(ctx workflow.Context, in protocol.TableInput) error {
	if err := checkFormat(in.Format); err != nil {
		return err
	}
	t := &table{TableInput: in, controls: in.Controls()}
	if err := t.listen(ctx); err != nil {
		return err
	}
	t.mail = openMailbox(ctx, t.receive)
	for ctx.Err() == nil {
		t.describe(ctx)
		await(ctx, func() bool {
			return len(t.queue) > 0 || t.recordable() || historyFull(ctx, tableEvents) || ctx.Err() != nil
		})
		t.upgrade(ctx)
		t.draining = t.draining || historyFull(ctx, tableEvents)
		switch {
		case ctx.Err() != nil:
		case t.recordable() && !t.draining:
			t.record(ctx)
		case len(t.queue) > 0:
			t.serve(ctx)
		default:
			await(ctx, func() bool {
				return workflow.AllHandlersFinished(ctx) && t.mail.idle(ctx) && !t.pushing || len(t.queue) > 0
			})
			if len(t.queue) == 0 {
				return workflow.NewContinueAsNewError(ctx, protocol.TableWorkflow, t.TableInput)
			}
		}
	}
	return ctx.Err()
}

// upgrade has a workflow that an earlier release began go by the present rules, from the end of its history on. Each call has
// a change ID of its own, since the answer for an ID never changes.
func (t *table) upgrade(ctx workflow.Context) {
	if t.upgraded() {
		return
	}
	t.upgrades++
	if changed(ctx, fmt.Sprintf("rules-%d-%d", protocol.TableRules, t.upgrades)) {
		t.Rules = protocol.TableRules
	}
}

func (t *table) upgraded() bool { return t.Rules >= protocol.TableRules }

func (t *table) listen(ctx workflow.Context) error {
	open := func(ctx workflow.Context, in protocol.OpenInput) (protocol.OpenResult, error) {
		if in.Report != nil {
			t.noteRun(ctx, in.Table, *in.Report)
			return protocol.OpenResult{}, nil
		}
		t.watch(in.Run)
		r := t.ask(ctx, &request{open: &in})
		r.opened.View = t.view(ctx)
		return r.opened, r.err
	}
	commit := func(ctx workflow.Context, in protocol.CommitInput) (protocol.CommitResult, error) {
		t.watch(in.Run)
		r := t.ask(ctx, &request{commit: in})
		result := protocol.CommitResult{Verdicts: r.verdicts}
		if view := t.view(ctx); view.Fingerprint() != in.Knows {
			result.View = view
		}
		return result, r.err
	}
	// If the workflow is cancelled, those who wait ask again, and so start it anew.
	options := workflow.UpdateHandlerOptions{UnfinishedPolicy: workflow.HandlerUnfinishedPolicyAbandon}
	openOptions, commitOptions := options, options
	openOptions.Validator = func(protocol.OpenInput) error { return t.admit() }
	commitOptions.Validator = func(protocol.CommitInput) error { return t.admit() }
	return errors.Join(
		workflow.SetQueryHandler(ctx, protocol.StateQuery, t.state),
		workflow.SetUpdateHandlerWithOptions(ctx, protocol.OpenUpdate, open, openOptions),
		workflow.SetUpdateHandlerWithOptions(ctx, protocol.CommitUpdate, commit, commitOptions),
	)
}

func (t *table) state() (protocol.TableInput, error) {
	state := t.TableInput
	state.Busy = t.recordable() || t.pushing
	return state, nil
}

func (t *table) admit() error {
	if t.draining {
		return temporal.NewApplicationError("the table's workflow is about to continue as new", protocol.ErrDraining)
	}
	return nil
}

func (t *table) ask(ctx workflow.Context, r *request) *request {
	t.queue = append(t.queue, r)
	await(ctx, func() bool { return r.done })
	return r
}

// serve answers the first request, and with it all commits to the same table that wait right behind it.
func (t *table) serve(ctx workflow.Context) {
	first := t.queue[0]
	var commits []ledger.Commit
	count := 1
	var verdicts []ledger.Verdict
	var err error
	if first.open != nil {
		first.opened, err = t.open(ctx, *first.open)
	} else {
		commits, count = t.group()
		verdicts, err = t.commit(ctx, first.commit.Table, commits)
	}
	if ctx.Err() != nil {
		return
	}
	for _, r := range t.queue[:count] {
		if r.done, r.err = true, err; err == nil {
			r.verdicts, verdicts = verdicts[:len(r.commit.Commits)], verdicts[len(r.commit.Commits):]
		}
	}
	t.queue, t.stuck = t.queue[count:], t.stuck && err != nil
}

func (t *table) group() (commits []ledger.Commit, requests int) {
	size := 0
	for _, r := range t.queue {
		for _, c := range r.commit.Commits {
			size += ledger.Size(c)
		}
		if requests > 0 && (r.open != nil || r.commit.Table != t.queue[0].commit.Table || size > protocol.MaxGroupSize ||
			shifts(commits) || shifts(r.commit.Commits)) {
			break
		}
		commits, requests = append(commits, r.commit.Commits...), requests+1
	}
	return commits, requests
}

// shifts reports whether a commit moves a source's root up or down. Such a one has a receipt to itself.
func shifts(commits []ledger.Commit) bool {
	return slices.ContainsFunc(commits, func(c ledger.Commit) bool { return c.Shift != nil })
}

func (t *table) is(meant protocol.Table) bool {
	return t.State != nil && t.State.UUID == meant.UUID && t.Location == meant.Location
}

// commit publishes what can be published of a group. No verdict is given before that, since one may rest on another
// commit of the group.
func (t *table) commit(ctx workflow.Context, meant protocol.Table, commits []ledger.Commit) ([]ledger.Verdict, error) {
	known := map[string]ledger.Verdict{}
	behind := !t.is(meant) || t.Blocked != "" || t.needsFold()
	for _, c := range commits {
		behind = behind || c.Checked > t.State.Head // a reset takes the state back
	}
	for outruns := 0; outruns <= maxOutruns; {
		if behind {
			if err := t.sync(ctx, protocol.OpenInput{Table: meant}); err != nil {
				return nil, err
			}
		}
		if !t.is(meant) {
			return nil, temporal.NewNonRetryableApplicationError(
				meant.Location+": the table was deleted or replaced during the run", protocol.ErrBlocked, nil)
		}
		ordered := *t.State
		ordered.Controls = t.controls
		plan := ordered.Plan(commits, known)
		if len(plan.Accepted) == 0 {
			return plan.Verdicts, nil
		}
		result, err := t.publish(ctx, plan)
		switch behind = result.Outrun; {
		case err != nil:
			return nil, t.block(err)
		case result.Outrun:
			outruns++
			clear(known)
		case len(result.Verdicts) > 0:
			maps.Copy(known, result.Verdicts)
		default:
			next := t.State.Apply(plan.Accepted)
			t.State = &next
			if shifts(plan.Accepted) {
				t.controls = t.Controls() // the skips have been spelt anew
			}
			return plan.Verdicts, nil
		}
	}
	return nil, temporal.NewApplicationError(
		fmt.Sprintf("another Temporal wrote to %s first, %d times in a row", meant.Location, maxOutruns), "")
}

func (t *table) publish(ctx workflow.Context, plan ledger.Plan) (protocol.PublishResult, error) {
	in := protocol.PublishInput{Location: t.Location, Position: t.State.Position, Commits: plan.Accepted, Rechecks: plan.Rechecks}
	if len(plan.Rechecks) > 0 {
		in.Pages = t.State.Pages
		in.Roots = t.State.Roots
	}
	return call[protocol.PublishResult](ctx, forTable, protocol.Publish, fmt.Sprintf("receipt %d", t.State.Head+1), in)
}
