package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/deadletter"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

func relay(ctx context.Context, in protocol.RelayInput) (struct{}, error) {
	return struct{}{}, tableclient.Signal(ctx, activity.GetClient(ctx), in.Table.Name, protocol.RelaySignal, in.Signal)
}

// revive reads the receipts, since the Table workflow that waits for it could not rebuild a page meanwhile.
func revive(ctx context.Context, in protocol.ReviveInput) (protocol.ReviveResult, error) {
	t, err := table.Open(ctx, in.Table.Location, in.Table.UUID)
	if err != nil {
		return protocol.ReviveResult{}, err
	}
	state, err := t.Log.Load(ctx)
	if err != nil {
		return protocol.ReviveResult{}, err
	}
	history := func(visit func(ledger.Entry)) error { return t.Log.EachEntry(ctx, state.Roots, visit) }
	return deadletter.Revive(ctx, state, t.Log.PageReader(ctx, state.Folded), history, in.Files)
}

func tellListeners(ctx context.Context, in protocol.TellInput) (struct{}, error) {
	return struct{}{}, ingest.Tell(ctx, store.Open(in.Table.Location), in)
}
