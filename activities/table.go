package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

var errNameTaken = errors.New("the name is taken")

// syncTable serves a Table workflow that is new, reset, outrun or due to be folded alike: the receipts win.
func syncTable(ctx context.Context, in protocol.SyncInput) (protocol.SyncResult, error) {
	log := receipts.Log{Table: store.Open(in.Table.Location)}
	if err := checkBinding(ctx, in); err != nil {
		return protocol.SyncResult{}, err
	}
	_, err := log.Identity(ctx)
	if errors.Is(err, receipts.ErrNoTable) {
		if !in.Create {
			retirePages(ctx, in.Table.Name, in.Pages, nil)
			return protocol.SyncResult{}, nil
		}
		err = create(ctx, log, in)
	} else if err == nil {
		err = reopen(ctx, log, in)
	}
	if err != nil {
		return protocol.SyncResult{}, err
	}
	if in.Position != nil && in.Bound == in.Table.Location && !in.Fold && !in.Rebuild {
		// The workflow takes a position only once its receipt is complete, but a restored copy may be from before that.
		if same, err := log.At(ctx, *in.Position); err != nil {
			return protocol.SyncResult{}, err
		} else if same {
			return protocol.SyncResult{Unchanged: true}, log.Finish(ctx, *in.Position)
		}
	}
	state, err := log.CatchUp(ctx)
	if err == nil {
		err = startPages(ctx, in, state.Pages, log.PageReader(ctx, state.Folded))
	}
	if err != nil {
		return protocol.SyncResult{}, err
	}
	retirePages(ctx, in.Table.Name, in.Pages, state.Pages)
	return protocol.SyncResult{State: &state}, nil
}

func create(ctx context.Context, log receipts.Log, in protocol.SyncInput) error {
	if err := foreign.Guard(ctx, log.Table); err != nil {
		return err
	}
	if err := checkExclusive(ctx, log, in); err != nil {
		return err
	}
	return log.Create(ctx, in.Table.Name)
}

// reopen looks for another tool's signs before a swap that a crash left half done is completed.
func reopen(ctx context.Context, log receipts.Log, in protocol.SyncInput) error {
	if err := foreign.GuardRoot(ctx, log.Table); err != nil {
		return err
	}
	if err := checkExclusive(ctx, log, in); err != nil {
		return err
	}
	return log.Sweep(ctx, in.Sweep)
}

// checkExclusive tries the store at the start of each run. Only a run knows the table's settings.
func checkExclusive(ctx context.Context, log receipts.Log, in protocol.SyncInput) error {
	if in.Run == "" || in.Table.SingleWriter {
		return nil
	}
	return log.CheckExclusive(ctx)
}

// checkBinding lets a name pass to another location only when no table is left at the one before.
func checkBinding(ctx context.Context, in protocol.SyncInput) error {
	if in.Bound == "" || location.Same(in.Bound, in.Table.Location) {
		return nil
	}
	_, err := receipts.Log{Table: store.Open(in.Bound)}.Identity(ctx)
	if errors.Is(err, receipts.ErrNoTable) {
		return nil
	}
	advice := ""
	if in.BeganAgain {
		advice = "; or, if it was moved from there, delete the table that has begun again in its place"
	}
	return fmt.Errorf("%w: %q is the table at %s, so the one at %s needs another --name%s",
		errNameTaken, in.Table.Name, in.Bound, in.Table.Location, advice)
}

func hasPage(pages []ledger.PageRef, id string) bool {
	return slices.ContainsFunc(pages, func(p ledger.PageRef) bool { return p.ID == id })
}

func startPages(ctx context.Context, in protocol.SyncInput, pages []ledger.PageRef, read ledger.PageReader) error {
	for _, ref := range pages {
		if !in.Rebuild && hasPage(in.Pages, ref.ID) {
			continue
		}
		page, err := read(ref.ID)
		if err != nil {
			return err
		}
		if _, err := ledger.Unpack(ref.ID, page); err != nil {
			return fmt.Errorf("%s: %w", in.Table.Location, err)
		}
		_, err = activity.GetClient(ctx).ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: protocol.PageID(in.Table.Name, ref.ID), TaskQueue: protocol.TableID(in.Table.Name),
			WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
			StaticSummary:            "Keeps older entries of the ledger of " + protocol.Label(in.Table.Name),
		}, protocol.PageWorkflow, protocol.PageInput{Format: ledger.Format, Page: page})
		if err != nil {
			return fmt.Errorf("start the workflow of the ledger page %s: %w", ref.ID, err)
		}
	}
	return nil
}

// retirePages closes the workflows of pages that are no longer used. One that stays open only takes room.
func retirePages(ctx context.Context, name string, before, now []ledger.PageRef) {
	for _, ref := range before {
		if !hasPage(now, ref.ID) {
			_ = activity.GetClient(ctx).TerminateWorkflow(ctx, protocol.PageID(name, ref.ID), "", "replaced by a newer page")
		}
	}
}

func publish(ctx context.Context, in protocol.PublishInput) (protocol.PublishResult, error) {
	log := receipts.Log{Table: store.Open(in.Location)}
	verdicts, err := log.Publish(ctx, ledger.State{Position: in.Position, Pages: in.Pages, Roots: in.Roots}, in.Commits, in.Rechecks)
	if errors.Is(err, receipts.ErrLostRace) {
		return protocol.PublishResult{Outrun: true}, nil
	}
	return protocol.PublishResult{Verdicts: verdicts}, err
}
