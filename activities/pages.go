package activities

import (
	"context"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file keeps a Page workflow open for each page of a table's ledger.

func hasPage(pages []ledger.PageRef, id string) bool {
	return slices.ContainsFunc(pages, func(p ledger.PageRef) bool { return p.ID == id })
}

// startPages starts the workflows of the pages that Table does not know yet, or for a rebuild those of all.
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
