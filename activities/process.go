package activities

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/semaphore"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
)

const (
	// maxSetbacks is how many attempts at a file the surroundings may spoil before the run gives up.
	maxSetbacks = 4

	// A file's own fault seldom passes with time, so its attempts follow each other closely.
	faultDelay = 100 * time.Millisecond
)

// readers counts the files that this process is reading, for any table. One that must be read alone takes all of it.
var readers = semaphore.NewWeighted(math.MaxInt32)

// attempt is what one attempt at a file has to tell.
type attempt struct {
	counts      protocol.Heartbeat // of the attempts before
	rows, bytes atomic.Int64
	alone       atomic.Bool
}

func (a *attempt) heartbeat() any {
	beat := a.counts
	beat.Rows, beat.Bytes, beat.Alone = a.rows.Load(), a.bytes.Load(), a.alone.Load()
	return beat
}

// processFile counts failed attempts by whose fault they were, and hands the counts to its next attempt in the
// heartbeat. A heartbeat that is lost costs one more attempt, and nothing else.
func processFile(parent context.Context, in protocol.ProcessInput, drain time.Duration) (result protocol.ProcessResult, err error) {
	var a attempt
	_ = activity.GetHeartbeatDetails(parent, &a.counts) // a first attempt has none
	ctx, stop := attend(parent, drain, a.heartbeat)
	defer stop()
	err = parallel.Catch(func() (err error) {
		result, err = a.read(ctx, in)
		return err
	})
	if err == nil {
		return result, nil
	}
	if p, ok := errors.AsType[*parallel.Panic](err); ok {
		err = fault.Filef(fault.Crash, "%v\n%s", p, p.Stack)
	}
	counts, bad := protocol.Heartbeat{Faults: a.counts.Faults, Setbacks: a.counts.Setbacks}, fault.AsFile(err)
	message := fault.Clip(err.Error(), maxMessage)
	lasting := "" // the type of an error of the surroundings that does not pass
	if errors.Is(err, ingest.ErrReadFailed) {
		lasting = protocol.ErrUnreadable
	}
	err = classify(ctx, err)
	switch {
	case ctx.Err() != nil:
	case bad != nil:
		counts.Faults++
		failure := protocol.Failure{File: *bad, Attempts: in.Crashes + counts.Faults}
		err = temporal.NewApplicationErrorWithOptions(bad.Error(), protocol.ErrFile, temporal.ApplicationErrorOptions{
			NonRetryable: failure.Attempts >= in.Job.MaxAttempts, Details: []any{failure}, NextRetryDelay: faultDelay,
		})
	default:
		counts.Setbacks++
		if counts.Setbacks >= maxSetbacks {
			err = temporal.NewNonRetryableApplicationError(message, lasting, nil)
		}
	}
	stop() // or a later beat could replace the counts
	activity.RecordHeartbeat(parent, counts)
	return result, err
}

func (a *attempt) read(ctx context.Context, in protocol.ProcessInput) (protocol.ProcessResult, error) {
	weight := int64(1)
	if in.Alone {
		weight = math.MaxInt32
	}
	if err := readers.Acquire(ctx, weight); err != nil {
		return protocol.ProcessResult{}, err
	}
	defer readers.Release(weight)
	if in.Alone { // Temporal must know of that before the file can kill the worker
		a.alone.Store(true)
		heartbeat(ctx, a.heartbeat())
	}
	return ingest.Process(ctx, ingest.StoresOf(in.Job), in, stagingID(ctx), func(rows, bytes int64) {
		a.rows.Store(rows)
		a.bytes.Store(bytes)
	})
}
