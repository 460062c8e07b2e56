package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/deadletter"
	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ingest"
	"github.com/millrace-io/millrace/internal/parallel"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
)

const (
	// spare is how many files past --max-files are queued, to stand in for those that change or that another run takes.
	spare = 100

	// maxSetbacks is how many attempts at a file the surroundings may spoil before the run gives up.
	maxSetbacks = 4

	// A file's own fault seldom passes with time, so its attempts follow each other closely.
	faultDelay = 100 * time.Millisecond
)

func listPending(ctx context.Context, in protocol.ListInput) (result protocol.ListResult, err error) {
	stores := ingest.StoresOf(in.Job)
	err = withLedger(ctx, in.Job.Table, func(l ingest.Ledger) error {
		plan, err := ingest.MakePlan(ctx, stores, in, l)
		if err != nil {
			return err
		}
		if limit := in.Job.MaxFiles; limit > 0 && len(plan.Pending)-spare > limit {
			plan.Pending = plan.Pending[:limit+spare]
		}
		result = protocol.ListResult{Shape: plan.Shape, Census: plan.Census, Moved: plan.Moved}
		result.Queue, err = ingest.Enqueue(ctx, stores.Table, stagingID(ctx), plan.Pending, l.Head)
		return err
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

// processFile counts failed attempts by whose fault they were, and hands the counts to its next attempt in the
// heartbeat. A heartbeat that is lost costs one more attempt, and nothing else.
func processFile(ctx context.Context, in protocol.ProcessInput) (result protocol.ProcessResult, err error) {
	var counts protocol.Heartbeat
	_ = activity.GetHeartbeatDetails(ctx, &counts) // a first attempt has none
	var rows, bytes atomic.Int64
	stop := heartbeat(ctx, func() any {
		return protocol.Heartbeat{Rows: rows.Load(), Bytes: bytes.Load(), Faults: counts.Faults, Setbacks: counts.Setbacks}
	})
	err = parallel.Catch(func() (err error) {
		result, err = ingest.Process(ctx, ingest.StoresOf(in.Job), in, stagingID(ctx), func(r, b int64) {
			rows.Store(r)
			bytes.Store(b)
		})
		return err
	})
	stop()
	if p, ok := errors.AsType[*parallel.Panic](err); ok {
		err = fault.Filef(fault.Crash, "%v\n%s", p, p.Stack)
	}
	if err == nil || ctx.Err() != nil {
		return result, classify(ctx, err)
	}
	counts.Rows, counts.Bytes = 0, 0
	defer func() { activity.RecordHeartbeat(ctx, counts) }()
	if bad := fault.AsFile(err); bad != nil {
		counts.Faults++
		failure := protocol.Failure{File: *bad, Attempts: in.Faults + counts.Faults}
		return result, temporal.NewApplicationErrorWithOptions(bad.Error(), protocol.ErrFile, temporal.ApplicationErrorOptions{
			NonRetryable: failure.Attempts >= in.Job.MaxAttempts, Details: []any{failure}, NextRetryDelay: faultDelay,
		})
	}
	if counts.Setbacks++; counts.Setbacks >= maxSetbacks {
		return result, temporal.NewNonRetryableApplicationError(fault.Clip(err.Error(), maxMessage), "", nil)
	}
	return result, classify(ctx, err)
}

func deadLetter(ctx context.Context, in protocol.DeadLetterInput) (protocol.DeadLetterResult, error) {
	stores := ingest.StoresOf(in.Job)
	if err := ingest.CheckTable(ctx, stores.Table, in.Job.Table); err != nil {
		return protocol.DeadLetterResult{}, err
	}
	location, err := deadletter.Copy(ctx, stores.Source, store.Open(in.Job.DeadLetter), in)
	if errors.Is(err, discover.ErrChanged) {
		return protocol.DeadLetterResult{Changed: true}, nil
	}
	return protocol.DeadLetterResult{Copy: location}, err
}

func removeSource(ctx context.Context, in protocol.DeadLetterInput) (struct{}, error) {
	return struct{}{}, deadletter.RemoveSource(ctx, store.Open(in.Job.Source.Root), in.File)
}
