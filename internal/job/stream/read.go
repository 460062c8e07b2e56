package stream

import (
	"context"
	"errors"
	"io"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/source"
)

const maxCause = 600

// Read stages some splits under a new ID. What stops the stream is in the result, since another attempt would meet it too.
func Read(ctx context.Context, table store.Store, in protocol.SplitInput, newID func() string) (protocol.SplitResult, error) {
	if err := (receipts.Log{Table: table}).Expect(ctx, in.Job.Table.UUID); err != nil {
		return protocol.SplitResult{}, err
	}
	rules, err := ingest.RulesOf(ctx, in.Job.Job, in.Shape)
	for err == nil {
		var result protocol.SplitResult
		result, err = attempt(ctx, table, in, rules, newID())
		grown, again := errors.AsType[*convert.Grown](err)
		switch bad := fault.AsFile(err); {
		case again:
			rules.Schema, err = &grown.Schema, nil
		case errors.Is(err, source.ErrGap):
			return protocol.SplitResult{Stop: &ledger.Stop{Cause: fault.Clip(err.Error(), maxCause)}, Gap: true}, nil
		case bad != nil:
			return protocol.SplitResult{Stop: &ledger.Stop{Cause: fault.Clip(bad.Cause, maxCause), Record: fault.Clip(bad.Record, maxCause)}}, nil
		default:
			return result, err
		}
	}
	return protocol.SplitResult{}, err
}

// feed is a [rows.Input] that a source fills from a goroutine of its own.
type feed struct {
	chunks chan rows.Chunk
	first  rows.Chunk
	schema *schema.Type
	err    error // set before chunks is closed
	read   int64
}

func (f *feed) Schema() *schema.Type { return f.schema }

func (f *feed) Offset() int64 { return f.read }

func (f *feed) Verdict() error { return nil }

func (f *feed) Chunk() (c rows.Chunk, _ error) {
	if c, f.first = f.first, nil; c == nil {
		c = <-f.chunks
	}
	if c == nil {
		return nil, f.err
	}
	f.read += c.Size()
	return c, nil
}

func attempt(ctx context.Context, table store.Store, in protocol.SplitInput, rules convert.Rules, id string) (protocol.SplitResult, error) {
	reading, cancel := context.WithCancel(ctx)
	f := &feed{chunks: make(chan rows.Chunk, 2)}
	out := newOutput(reading, in, f.chunks)
	go func() {
		defer close(f.chunks)
		f.err = out.finish(with(reading, in.Job, func(s source.Source) (err error) {
			for i := 0; err == nil && i < len(in.Splits); i++ {
				err = s.Read(reading, source.Split(in.Splits[i]), out)
			}
			return err
		}))
	}()
	defer func() {
		for cancel(); <-f.chunks != nil; {
		}
	}()
	if f.first = <-f.chunks; f.first == nil {
		if f.err != io.EOF { //nolint:errorlint // a source's own EOF is not the end
			return protocol.SplitResult{}, f.err
		}
		return out.result(protocol.ProcessResult{}), nil
	}
	f.schema = f.first.Schema()
	file, err := convert.New(f, "", rules)
	if err != nil {
		return protocol.SplitResult{}, f.first.Blame(err)
	}
	staged, err := file.Stage(ctx, convert.Target{Table: table, ID: id, FileSize: in.Job.FileSize, Memory: in.Memory})
	if err != nil {
		return protocol.SplitResult{}, err
	}
	return out.result(ingest.ResultOf(id, file, staged, in.Shape)), nil
}
