package activities

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/job/accept"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// acceptTable commits for itself, since all that it has found would not fit in a history. A second attempt finds what is left.
func acceptTable(ctx context.Context, in protocol.AcceptInput) (protocol.AcceptResult, error) {
	table := protocol.Table{Name: in.Name, Location: in.Location}
	opened, err := openTable(ctx, protocol.OpenInput{Table: table})
	if err != nil {
		return protocol.AcceptResult{}, err
	}
	state, err := query[protocol.TableInput](ctx, protocol.TableID(in.Name), protocol.StateQuery)
	if err != nil {
		return protocol.AcceptResult{}, err
	}
	plan, err := accept.MakePlan(ctx, store.Open(in.Location), state.Ingest, state.Controls().Forgotten)
	if err != nil {
		return protocol.AcceptResult{}, err
	}
	plan.Result.AddWorkflow(state)
	if in.DryRun {
		return plan.Result, nil
	}
	table.UUID = opened.UUID
	opened, err = openTable(ctx, protocol.OpenInput{Table: table, Accept: true})
	if err == nil && table.UUID == "" && len(plan.Commits) > 0 {
		opened, err = openTable(ctx, protocol.OpenInput{Table: table, Create: true})
		table.UUID = opened.UUID
	}
	for i := 0; err == nil && i < len(plan.Commits); i++ {
		err = commitAccepted(ctx, table, plan.Commits[i])
	}
	return plan.Result, err
}

func commitAccepted(ctx context.Context, table protocol.Table, c ledger.Commit) error {
	c.ID = stagingID(ctx)
	result, err := commit(ctx, protocol.CommitInput{Table: table, Commits: []ledger.Commit{c}})
	if err == nil && result.Verdicts[0].Outcome != ledger.Committed {
		err = errors.New(result.Verdicts[0].Reason)
	}
	return err
}
