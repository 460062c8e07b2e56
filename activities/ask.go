package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// errRebuild says that Temporal has lost a part of a table's state, which the receipts still have.
var errRebuild = errors.New("the table's workflows lack a part of its ledger")

func openTable(ctx context.Context, in protocol.OpenInput) (protocol.OpenResult, error) {
	return ask[protocol.OpenResult](ctx, in.Table.Name, protocol.OpenUpdate, in)
}

func commit(ctx context.Context, in protocol.CommitInput) (protocol.CommitResult, error) {
	return ask[protocol.CommitResult](ctx, in.Table.Name, protocol.CommitUpdate, in)
}

// ask sends an update to a table's workflow, and starts the workflow if it is not running.
func ask[Result any](ctx context.Context, name, update string, in any) (Result, error) {
	c := activity.GetClient(ctx)
	for {
		var result Result
		options, first := tableclient.Start(name)
		start := c.NewWithStartWorkflowOperation(options, protocol.TableWorkflow, first)
		handle, err := c.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: start,
			UpdateOptions: client.UpdateWorkflowOptions{
				UpdateName: update, Args: []any{in}, WaitForStage: client.WorkflowUpdateStageCompleted,
			},
		})
		if err == nil {
			err = handle.Get(ctx, &result)
		}
		app, answered := errors.AsType[*temporal.ApplicationError](err)
		switch {
		case err == nil:
			return result, nil
		case answered && app.Type() == protocol.ErrDraining:
		case answered && (app.Type() == protocol.ErrSettings || app.Type() == protocol.ErrNameTaken || app.Type() == protocol.ErrBlocked):
			return result, app
		default: // also a workflow that ended before it answered, which Temporal calls final, though asking again works
			return result, fmt.Errorf("ask the workflow %s: %s", protocol.TableID(name), err.Error())
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return result, ctx.Err()
		}
	}
}

// withLedger gives use the table's ledger as its workflows hold it. If a part is gone, because a fold retired a page or
// someone deleted a workflow, it has the table rebuilt and calls use again.
func withLedger(ctx context.Context, table protocol.Table, use func(ingest.Ledger) error) error {
	attempt := func() error {
		state, err := query[protocol.TableInput](ctx, protocol.TableID(table.Name), protocol.StateQuery)
		switch {
		case err != nil:
			return err
		case state.State == nil || state.State.UUID != table.UUID || state.Location != table.Location:
			return errRebuild
		}
		state.State.Controls = state.Controls()
		log := receipts.Log{Table: store.Open(table.Location)}
		return use(ingest.Ledger{State: *state.State, Read: func(id string) ([]byte, error) {
			// The history names a page by the hash of its bytes, so the table's copy is as good, and far cheaper to get.
			if page, err := log.SealedPage(ctx, id); err == nil && ledger.PageID(page) == id {
				return page, nil
			}
			return query[[]byte](ctx, protocol.PageID(table.Name, id), protocol.PageQuery)
		}})
	}
	if err := attempt(); !errors.Is(err, errRebuild) {
		return err
	}
	opened, err := openTable(ctx, protocol.OpenInput{Table: table, Rebuild: true})
	switch {
	case err != nil:
		return err
	case opened.UUID != table.UUID:
		return fmt.Errorf("%s: %w", table.Location, receipts.ErrReplaced)
	}
	return attempt()
}

func query[Result any](ctx context.Context, workflowID, name string) (result Result, err error) {
	answer, err := activity.GetClient(ctx).QueryWorkflowWithOptions(ctx, &client.QueryWorkflowWithOptionsRequest{
		WorkflowID: workflowID, QueryType: name, QueryRejectCondition: enumspb.QUERY_REJECT_CONDITION_NOT_OPEN,
	})
	if _, gone := errors.AsType[*serviceerror.NotFound](err); gone || err == nil && answer.QueryRejected != nil {
		return result, fmt.Errorf("%w: %s is not running", errRebuild, workflowID)
	}
	if err != nil {
		return result, fmt.Errorf("query the workflow %s: %w", workflowID, err)
	}
	err = answer.QueryResult.Get(&result)
	return result, err
}
