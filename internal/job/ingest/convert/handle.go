package convert

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/internal/data/rows"
)

var errEnough = errors.New("no more rows are wanted")

// eachBatch decodes the file on one goroutine.
func (f *File) eachBatch(take func(rows.Batch) error) error {
	for {
		chunk, after := f.input.Chunk()
		if chunk != nil {
			if err := chunk.Decode(f.batchSize(maxBatchSize), take); err != nil {
				return err
			}
		}
		if after == io.EOF { //nolint:errorlint // an error that wraps it is no end
			return f.input.Verdict()
		} else if after != nil {
			return after
		}
	}
}

// Hand gives the file's rows to a user's function, and returns their number. A fault in the file counts whatever that
// function returns. progress is told the totals so far.
func (f *File) Hand(ctx context.Context, handle func(array.RecordReader) error, progress func(rows, bytes int64)) (count int64, err error) {
	readErr := errEnough
	reader := array.ReaderFromIter(arrowSchema(f.row), func(yield func(arrow.RecordBatch, error) bool) {
		readErr = f.eachBatch(func(b rows.Batch) error {
			batch, err := f.transform(b)
			if err = cmp.Or(err, ctx.Err()); err != nil || batch.Len() == 0 {
				return err
			}
			count += int64(batch.Len())
			if progress(count, f.input.Offset()); !yield(export(f.row, batch), nil) {
				return errEnough
			}
			return nil
		})
		if readErr != nil && !errors.Is(readErr, errEnough) {
			yield(nil, readErr)
		}
	})
	defer reader.Release()
	if err = handle(reader); errors.Is(readErr, errEnough) {
		return 0, cmp.Or(err, errors.New("the handler returned before it had read all rows"))
	}
	return count, cmp.Or(readErr, err)
}

// SampleFolders returns the partitions of the file's first rows, or the fault in those rows. It writes nothing.
func (f *File) SampleFolders() (folders []string, err error) {
	err = f.eachBatch(func(b rows.Batch) error {
		_, groups, err := f.route(b, f.binding.Router(f.rules.Limits))
		for _, g := range groups {
			folders = append(folders, g.Folder)
		}
		return cmp.Or(err, errEnough)
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return folders, err
}
