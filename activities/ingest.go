package activities

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/deadletter"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

func listPending(ctx context.Context, in protocol.ListInput) (result protocol.ListResult, err error) {
	stores := ingest.StoresOf(in.Job)
	err = withLedger(ctx, in.Job.Table, func(l ingest.Ledger) error {
		plan, err := ingest.MakePlan(ctx, stores, in, l)
		if err != nil {
			return err
		}
		pending, cut := plan.Portion(in)
		result = protocol.ListResult{Shape: plan.Shape, Census: plan.Census, Moved: plan.Moved, Shift: plan.Shift, Cut: cut}
		result.Queue, err = ingest.Enqueue(ctx, stores.Table, stagingID(ctx), pending, l.Head)
		if err != nil {
			return err
		}
		if err := plan.NoteSweep(ctx, stores.Table, in.Job); err != nil {
			return err
		}
		return ingest.NoteListing(ctx, stores.Table, in.Job)
	})
	return result, err
}

func readPending(ctx context.Context, in protocol.ReadInput) (result protocol.ReadResult, err error) {
	err = withLedger(ctx, in.Table, func(l ingest.Ledger) (err error) {
		result, err = ingest.ReadPage(ctx, store.Open(in.Table.Location), in, l)
		return err
	})
	return result, err
}

func processPack(ctx context.Context, in protocol.PackInput) (protocol.PackResult, error) {
	if err := readers.Acquire(ctx, 1); err != nil {
		return protocol.PackResult{}, err
	}
	defer readers.Release(1)
	return ingest.ProcessPack(ctx, ingest.StoresOf(in.Job), in, func() string { return stagingID(ctx) })
}

func deadLetter(ctx context.Context, in protocol.DeadLetterInput) (protocol.DeadLetterResult, error) {
	stores := ingest.StoresOf(in.Job)
	if err := (receipts.Log{Table: stores.Table}).Expect(ctx, in.Job.Table.UUID); err != nil {
		return protocol.DeadLetterResult{}, err
	}
	location, err := deadletter.Copy(ctx, stores.Source, store.Open(in.Job.DeadLetter), in)
	if errors.Is(err, discover.ErrChanged) {
		return protocol.DeadLetterResult{Changed: true}, nil
	}
	return protocol.DeadLetterResult{Copy: ledger.Path(location)}, err
}

func removeSource(ctx context.Context, in protocol.DeadLetterInput) (struct{}, error) {
	state, err := receipts.Log{Table: store.Open(in.Job.Table.Location)}.Load(ctx)
	if err == nil && state.UUID != in.Job.Table.UUID {
		err = fmt.Errorf("%s: %w", in.Job.Table.Location, receipts.ErrReplaced)
	}
	retried := false
	for _, stored := range state.Recent {
		if e, inside := state.Roots.Translate(stored); inside && e.Key() == (ledger.Key{Source: in.Job.Source.ID, Path: in.File.Path}) {
			retried = e.Status != ledger.Dead
		}
	}
	if err != nil || retried {
		return struct{}{}, err
	}
	return struct{}{}, deadletter.RemoveSource(ctx, store.Open(in.Job.Source.Root), in.File)
}
