package convert

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/data/rows"
)

var errEnough = errors.New("no more rows are wanted")

// eachBatch decodes the file on one goroutine.
func (f *Conversion) eachBatch(take func(rows.Batch) error) error {
	var rowsBefore int64
	takeAndCount := func(b rows.Batch) error {
		err := f.first.numberRow(take(b), rowsBefore)
		rowsBefore += int64(b.Rows.Len())
		return err
	}
	for {
		chunk, readErr := f.input.Chunk()
		if chunk != nil {
			if err := chunk.Decode(f.first.batchSize(maxBatchSize), takeAndCount); err != nil {
				return err
			}
		}
		if isEnd(readErr) {
			return f.input.Verdict()
		}
		if readErr != nil {
			return readErr
		}
	}
}

// Hand gives the file's rows to a user's function, and returns their number. A fault in the file counts whatever that
// function returns. progress is told the totals so far.
func (f *Conversion) Hand(ctx context.Context, handle func(array.RecordReader) error, progress func(rows, bytes int64)) (int64, error) {
	var count int64
	readErr := errEnough // as long as the handler has not read to the end
	seen := rows.ArrowSchema(f.first.steps.Schema())
	reader := array.ReaderFromIter(seen, func(yield func(arrow.RecordBatch, error) bool) {
		readErr = f.eachExport(ctx, seen, func(batch arrow.RecordBatch) bool {
			count += batch.NumRows()
			progress(count, f.input.Offset())
			return yield(batch, nil)
		})
		if readErr != nil && !errors.Is(readErr, errEnough) {
			yield(nil, readErr)
		}
	})
	defer reader.Release()
	handlerErr := handle(reader)
	if errors.Is(readErr, errEnough) {
		return 0, cmp.Or(handlerErr, errors.New("the handler returned before it had read all rows"))
	}
	return count, cmp.Or(readErr, handlerErr)
}

// eachExport gives take a copy of each batch as the steps leave it. It ends with errEnough once take returns false.
func (f *Conversion) eachExport(ctx context.Context, as *arrow.Schema, take func(arrow.RecordBatch) bool) error {
	return f.eachBatch(func(b rows.Batch) error {
		var exported []arrow.RecordBatch
		err := f.first.steps.Apply(b, func(shaped rows.Batch) error {
			exported = append(exported, rows.Export(as, shaped.Rows))
			return nil
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, batch := range exported {
			wantsMore := take(batch)
			if !wantsMore {
				return errEnough
			}
		}
		return nil
	})
}
