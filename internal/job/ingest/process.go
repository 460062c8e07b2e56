package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/registry"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// ErrUnreadable marks a file that may not be opened. That is no fault of the file, and no reason to stop the rest.
var ErrUnreadable = errors.New("the file cannot be read")

// ErrReadFailed marks any other error of the store in reading a source file. If it lasts while the store still answers for
// the file, as a bad sector or a lost block does, the file counts as unreadable too.
var ErrReadFailed = errors.New("a read of the file failed")

// sourceFile marks the errors of its reads.
type sourceFile struct{ store.Reader }

func (f sourceFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.Reader.ReadAt(p, offset)
	return n, markReadFailed(err)
}

func markReadFailed(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrPermission) || errors.Is(err, discover.ErrChanged) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrReadFailed, err)
}

// readShare is the part of a file's memory that reads ahead in a remote store.
const readShare = 8

// RulesOf says what becomes of a job's rows.
func RulesOf(ctx context.Context, job protocol.Job, shape protocol.Shape) (rules convert.Rules, err error) {
	rules = convert.Rules{Schema: shape.Schema, Widen: job.Widen, SourceColumn: job.SourceColumn, Limits: job.Limits, Classic: job.Table.Classic}
	if rules.Partitions, err = partition.Parse(shape.Layout.Terms, shape.Layout.Zone); err == nil {
		rules.Steps, err = transformsOf(ctx, job)
	}
	return rules, err
}

// opened is a source file whose start has been read.
type opened struct {
	*convert.File
	io.Closer
	records format.File
}

func open(ctx context.Context, s Stores, in protocol.ProcessInput) (o opened, err error) {
	rules, err := RulesOf(ctx, in.Job, in.Shape)
	if err != nil {
		return o, err
	}
	reader, err := discover.Open(ctx, s.Source, in.File)
	if err != nil {
		return o, markUnreadable(err)
	}
	reader = store.ReadAhead(s.Source, sourceFile{reader}, in.File.Size, in.Memory/readShare)
	o.Closer = reader
	o.records, err = decode(reader, in.File.Size, in.Job, in.Shape)
	if err == nil {
		o.File, err = convert.New(o.records, string(in.File.Path), rules)
	}
	if err != nil {
		_ = reader.Close() // only read from
	}
	return o, markUnreadable(err)
}

func decode(file io.ReaderAt, size int64, job protocol.Job, shape protocol.Shape) (format.File, error) {
	inputFormat, err := registry.Named(job.InputFormat())
	if err != nil {
		return nil, err
	}
	return inputFormat.Open(file, size, ConfigOf(job, shape))
}

// ConfigOf says how a job's files, or its stream's records, are read.
func ConfigOf(job protocol.Job, shape protocol.Shape) format.Config {
	config := format.Config{Options: job.InputOptions(), Zone: cmp.Or(shape.Zone, job.Timezone, shape.Layout.Zone), Limits: job.Limits}
	if len(job.Transforms) == 0 {
		config.Table = shape.Schema
	}
	return config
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
	file, err := open(ctx, s, in)
	if err != nil {
		return protocol.ProcessResult{}, err
	}
	defer file.Close()
	if in.Job.Handler != "" {
		count, err := hand(ctx, file.File, in, progress)
		return protocol.ProcessResult{ID: id, Rows: count, Records: file.records.Tally()}, err
	}
	if s.Source.Traits().Remote() {
		in.Memory -= min(in.Memory/readShare, in.File.Size)
	}
	staged, err := file.Stage(ctx, convert.Target{
		Table: s.Table, ID: id, FileSize: in.Job.FileSize, Memory: in.Memory, Progress: progress,
	})
	result := ResultOf(id, file.File, staged, in.Shape)
	result.Records = file.records.Tally()
	return result, err
}

// ResultOf describes what was staged for a shape.
func ResultOf(id string, file *convert.File, staged []stage.File, shape protocol.Shape) protocol.ProcessResult {
	result := protocol.ProcessResult{ID: id, Files: len(staged)}
	for _, f := range staged {
		result.Rows += f.Rows
		result.Bytes += f.Size
	}
	if len(staged) > 0 { // a file with no rows says nothing about the table
		if result.Writes = schema.Fingerprint(&file.Schema); result.Writes != schema.Fingerprint(shape.Schema) {
			result.Schema = &file.Schema
		}
	}
	return result
}
