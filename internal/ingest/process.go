package ingest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/millrace-io/millrace/internal/convert"
	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/receipts"
	"github.com/millrace-io/millrace/internal/schema"
	"github.com/millrace-io/millrace/internal/stage"
	"github.com/millrace-io/millrace/internal/store"
)

// ErrUnreadable marks a file that may not be opened. That is no fault of the file, and no reason to stop the rest.
var ErrUnreadable = errors.New("the file cannot be read")

// open reads a file's header. The caller closes the reader.
func open(ctx context.Context, s Stores, in protocol.ProcessInput) (*convert.File, store.Reader, error) {
	spec, err := partition.Parse(in.Shape.Layout.Terms, in.Shape.Layout.Zone)
	if err != nil {
		return nil, nil, err
	}
	transforms, err := transformsOf(ctx, in.Job)
	if err != nil {
		return nil, nil, err
	}
	reader, err := discover.Open(ctx, s.Source, in.File)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	if err != nil {
		return nil, nil, err
	}
	file, err := convert.Open(reader, in.File.Size, string(in.File.Path), convert.Rules{
		Partitions: spec, Schema: in.Shape.Schema, Widen: in.Job.Widen, SourceColumn: in.Job.SourceColumn, Transforms: transforms,
	})
	if err != nil {
		_ = reader.Close() // only read from
		return nil, nil, err
	}
	return file, reader, nil
}

// Process stages one file under an ID. progress is told the rows and the bytes read so far.
func Process(ctx context.Context, s Stores, in protocol.ProcessInput, id string, progress func(rows, bytes int64),
) (protocol.ProcessResult, error) {
	if err := (receipts.Log{Table: s.Table}).Expect(ctx, in.Job.Table.UUID); err != nil {
		return protocol.ProcessResult{}, err
	}
	result, err := stageFile(ctx, s, in, id, progress)
	if errors.Is(err, ErrUnreadable) || ctx.Err() != nil {
		return result, errors.Join(err, ctx.Err())
	}
	// A file that changed while it was read may have looked corrupt, or whole. Neither counts.
	if !errors.Is(err, discover.ErrChanged) {
		moved := discover.Unchanged(ctx, s.Source, in.File)
		if moved == nil {
			return result, err
		}
		err = moved
	}
	_ = s.Table.Remove(ctx, stage.Path(id, "")) // what stays is swept later
	if errors.Is(err, discover.ErrChanged) {
		return protocol.ProcessResult{Changed: true}, nil
	}
	return protocol.ProcessResult{}, err
}

func stageFile(ctx context.Context, s Stores, in protocol.ProcessInput, id string, progress func(rows, bytes int64),
) (protocol.ProcessResult, error) {
	file, reader, err := open(ctx, s, in)
	if err != nil {
		return protocol.ProcessResult{}, err
	}
	defer reader.Close()
	if in.Job.Handler != "" {
		rows, err := hand(ctx, file, in, progress)
		return protocol.ProcessResult{ID: id, Rows: rows}, err
	}
	staged, err := file.Stage(ctx, convert.Target{
		Table: s.Table, ID: id, FileSize: in.Job.FileSize, Memory: in.Memory, Progress: progress,
	})
	result := protocol.ProcessResult{ID: id, Files: len(staged)}
	for _, f := range staged {
		result.Rows += f.Rows
		result.Bytes += f.Size
	}
	if len(staged) > 0 { // a file with no rows says nothing about the table
		if result.Writes = schema.Fingerprint(&file.Schema); result.Writes != schema.Fingerprint(in.Shape.Schema) {
			result.Schema = &file.Schema
		}
	}
	return result, err
}
