package stream

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/source"
)

// These keep a batch's payloads and its history small. Past maxReads, an activity reads several splits.
const (
	maxOffset  = 32 << 10
	maxSplits  = 128 << 10
	maxReads   = 32
	readBudget = 1 << 20
)

// Plan finds a stream's next range. It writes nothing.
func Plan(ctx context.Context, table store.Store, in protocol.BatchInput, state ledger.State) (protocol.Batch, error) {
	job, at := in.Job, state.Stream(in.Job.Source.ID)
	batch := protocol.Batch{From: at.Offset, To: at.Offset, Stopped: at.Stopped, Named: at.Named, MostlyBad: at.MostlyBad}
	if at.Offset != "" && at.Source != job.Name {
		return batch, fault.Settingsf("the table's stream %q has offsets of the source %q, not %q: give it another source_id", at.ID, at.Source, job.Name)
	}
	if err := ingest.CheckHooks(job.Transforms, "", nil); err != nil {
		return batch, err
	}
	var splits []source.Split
	err := with(ctx, job, func(s source.Source) (err error) {
		var to source.Offset
		if at.Offset == "" {
			to, err = s.Initial(ctx)
		} else if to, batch.More, err = s.Latest(ctx, source.Offset(at.Offset), in.Limit); err == nil && string(to) != at.Offset {
			splits, err = s.Plan(ctx, source.Offset(at.Offset), to)
		}
		if err == nil {
			batch.To, err = string(to), check(to, splits)
		}
		return err
	})
	if errors.Is(err, source.ErrGap) {
		batch.Gap, err = fault.Clip(err.Error(), maxCause), nil
	}
	if err != nil || batch.To == batch.From {
		return batch, err
	}
	if batch.Shape, err = ingest.ShapeOf(ctx, table, job.Job, state); err != nil {
		return batch, err
	}
	batch.Splits = make([][]string, min(len(splits), readsOf(job, batch.Shape, state)))
	for i, split := range splits {
		read := &batch.Splits[i*len(batch.Splits)/len(splits)]
		*read = append(*read, string(split))
	}
	return batch, nil
}

// readsOf is how many activities a batch may have, going by what each one's input and result can carry.
func readsOf(job protocol.StreamJob, shape protocol.Shape, state ledger.State) int {
	each := 1 + len(job.Options) + 3*len(job.Records.Schema) + ledger.Size(state.Skips)
	if shape.Schema != nil {
		each += 2 * shape.Schema.EncodedSize()
	}
	if job.Records.Schema == "" { // the source's own may be of any size
		return min(max(readBudget/each, 1), max(job.Concurrency, readBudget/schema.MaxEncodedSize))
	}
	return min(max(readBudget/each, 1), maxReads)
}

func check(offset source.Offset, splits []source.Split) error {
	if offset == "" || len(offset) > maxOffset || !utf8.ValidString(string(offset)) {
		return fault.Settingsf("it gave an offset of %d bytes; one is UTF-8 text of 1 byte to %d KB", len(offset), maxOffset>>10)
	}
	size := 0
	for _, split := range splits {
		if size += len(split) + 3; size > maxSplits || !utf8.ValidString(string(split)) {
			return fault.Settingsf("its %d splits are not UTF-8 text of at most %d KB in all", len(splits), maxSplits>>10)
		}
	}
	return nil
}
