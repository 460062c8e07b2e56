package ingest

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/step"
	"github.com/millrace-io/millrace/internal/job/hooks"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

// CheckHooks returns an error unless this program has the hooks of some names.
func CheckHooks(transforms []string, handler string, listeners []string) error {
	_, err := hooks.Find[pipeline.Transform]("transform", transforms...)
	if err == nil && handler != "" {
		_, err = hooks.Find[pipeline.Handler]("handler", handler)
	}
	if err == nil {
		_, err = hooks.Find[pipeline.Listener]("listener", listeners...)
	}
	return err
}

func transformsOf(ctx context.Context, job protocol.Job) (all []step.Step, _ error) {
	found, err := hooks.Find[pipeline.Transform]("transform", job.Transforms...)
	for i, transform := range found {
		all = append(all, step.Transform{
			Name: job.Transforms[i], Func: func(b arrow.RecordBatch) (arrow.RecordBatch, error) { return transform(ctx, b) },
		})
	}
	return all, err
}

// hand gives a file to the job's handler. Nothing is staged: the commit only marks the file consumed.
func hand(ctx context.Context, file *convert.File, in protocol.ProcessInput, progress func(rows, bytes int64)) (int64, error) {
	job := in.Job
	found, err := hooks.Find[pipeline.Handler]("handler", job.Handler)
	if err != nil {
		return 0, err
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", job.Table.UUID, job.Source.ID, in.File.Path))
	given := pipeline.File{Table: job.Table.Name, Source: job.Source.Root, Path: string(in.File.Path), Key: fmt.Sprintf("%x", key[:16])}
	return file.Hand(ctx, func(rows array.RecordReader) error {
		err := parallel.Catch(func() error { return found[0](ctx, given, rows) })
		if p, ok := errors.AsType[*parallel.Panic](err); ok {
			return fault.Filef(fault.Hook, "the handler %q failed: %v\n%s", job.Handler, p, p.Stack)
		} else if err != nil && fault.AsFile(err) == nil {
			return fmt.Errorf("the handler %q failed: %s", job.Handler, err.Error()) // as text, lest it pass for one of Millrace's own
		}
		return err
	}, progress)
}

// Tell tells a table's listeners of the commits that they have not heard of. One that fails does not hold up another.
func Tell(ctx context.Context, table store.Store, in protocol.TellInput) error {
	log := receipts.Log{Table: table}
	listeners, err := hooks.Find[pipeline.Listener]("listener", in.Listeners...)
	if err = errors.Join(err, log.Expect(ctx, in.Table.UUID)); err != nil {
		return err
	}
	for i, listener := range listeners {
		err = errors.Join(err, log.Tell(ctx, in.Listeners[i], func(r receipts.Receipt) error {
			for _, c := range r.Commits {
				commit := pipeline.Commit{
					Table: in.Table.Name, Location: in.Table.Location, ID: c.ID, Compaction: c.Merged != "", Partitions: c.Partitions(),
				}
				if len(commit.Partitions) == 0 {
					continue
				}
				if err := parallel.Catch(func() error { return listener(ctx, commit) }); err != nil {
					return fmt.Errorf("the listener %q failed, and is told again by the next run: %s", in.Listeners[i], err.Error())
				}
			}
			return nil
		}))
	}
	return err
}
