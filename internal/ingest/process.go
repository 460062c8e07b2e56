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

// readShare is the part of a file's memory that reads ahead in a remote store.
const readShare = 8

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
	if err != nil {
		return nil, nil, markUnreadable(err)
	}
	reader = store.ReadAhead(s.Source, reader, in.File.Size, in.Memory/readShare)
	file, err := convert.Open(reader, in.File.Size, string(in.File.Path), convert.Rules{
		Partitions: spec, Schema: in.Shape.Schema, Widen: in.Job.Widen, SourceColumn: in.Job.SourceColumn, Transforms: transforms,
	})
	if err != nil {
		_ = reader.Close() // only read from
		return nil, nil, markUnreadable(err)
	}
	return file, reader, nil
}

func markUnreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return err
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
	_ = s.Table.RemoveAll(ctx, stage.Path(id, "")) // what stays is swept later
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
	if s.Source.Traits().Remote() {
		in.Memory -= min(in.Memory/readShare, in.File.Size)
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
