package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/registry"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// ErrUnreadable marks a file that may not be opened. That is no fault of the file, and no reason to stop the rest.
var ErrUnreadable = errors.New("the file cannot be read")

// ErrReadFailed marks any other error of the store in reading a source file. If it lasts while the store still answers for
// the file, as a bad sector or a lost block does, the file counts as unreadable too.
var ErrReadFailed = errors.New("a read of the file failed")

// readShare is the part of a file's memory that reads ahead in a remote store: one in eight.
const readShare = 8

// ConfigOf says how a job's files, or its stream's records, are read.
func ConfigOf(job protocol.Job, shape protocol.Shape) format.Config {
	config := format.Config{Options: job.InputOptions(), Zone: cmp.Or(shape.Zone, job.Timezone, shape.Layout.Zone), Limits: job.Limits}
	if len(job.Transforms) == 0 {
		config.Table = shape.Schema
	}
	return config
}

// RulesOf says what becomes of a job's rows once they are read.
func RulesOf(ctx context.Context, job protocol.Job, shape protocol.Shape) (convert.Rules, error) {
	partitions, err := partition.Parse(shape.Layout.Terms, shape.Layout.Zone)
	if err != nil {
		return convert.Rules{}, err
	}
	steps, err := transformsOf(ctx, job)
	if err != nil {
		return convert.Rules{}, err
	}
	return convert.Rules{
		Partitions:   partitions,
		Schema:       shape.Schema,
		Widen:        job.Widen,
		SourceColumn: job.SourceColumn,
		Steps:        steps,
		Limits:       job.Limits,
		Classic:      job.Table.Classic,
	}, nil
}

// recipe is all that takes a job's files from bytes to the table's rows.
type recipe struct {
	format format.Format
	config format.Config
	rules  convert.Rules
}

func recipeOf(ctx context.Context, job protocol.Job, shape protocol.Shape) (recipe, error) {
	inputFormat, err := registry.Named(job.InputFormat())
	if err != nil {
		return recipe{}, err
	}
	rules, err := RulesOf(ctx, job, shape)
	if err != nil {
		return recipe{}, err
	}
	return recipe{format: inputFormat, config: ConfigOf(job, shape), rules: rules}, nil
}

// sourceFile is a file whose start has been read and suits the table.
type sourceFile struct {
	reader     store.Reader
	input      format.File         // decodes what the reader reads
	conversion *convert.Conversion // stages what the input decodes
}

func (f *sourceFile) close() {
	_ = f.reader.Close() // only read from
}

// openFile reads the start of a pending file. The caller closes the result.
func openFile(ctx context.Context, source store.Store, in protocol.ProcessInput) (*sourceFile, error) {
	r, err := recipeOf(ctx, in.Job, in.Shape)
	if err != nil {
		return nil, err
	}
	reader, err := openReader(ctx, source, in.File, in.Memory/readShare)
	if err != nil {
		return nil, err
	}
	f := &sourceFile{reader: reader}
	f.input, err = r.format.Open(reader, in.File.Size, r.config)
	if err != nil {
		f.close()
		return nil, markUnreadable(err)
	}
	f.conversion, err = convert.New(f.input, string(in.File.Path), r.rules)
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// checkFile returns an error unless the columns of a pending file suit a shape.
func checkFile(ctx context.Context, source store.Store, job protocol.Job, shape protocol.Shape, file ledger.FileVersion) error {
	r, err := recipeOf(ctx, job, shape)
	if err != nil {
		return err
	}
	reader, err := openReader(ctx, source, file, 0)
	if err != nil {
		return err
	}
	columns, err := r.format.Infer(reader, file.Size, r.config)
	if err != nil {
		_ = reader.Close() // only read from
		return markUnreadable(err)
	}
	unsuited := convert.Check(columns, string(file.Path), r.rules)
	return cmp.Or(unsuited, reader.Close())
}

// openReader opens the version of a file that was listed. In a remote store it reads some bytes ahead.
func openReader(ctx context.Context, source store.Store, file ledger.FileVersion, ahead int64) (store.Reader, error) {
	reader, err := fileversion.Open(ctx, source, file)
	if err != nil {
		return nil, markUnreadable(err)
	}
	return store.ReadAhead(source, markingReader{reader}, file.Size, ahead), nil
}

// markingReader adds [ErrReadFailed] to the errors of its reads that have no meaning of their own.
type markingReader struct{ store.Reader }

func (r markingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	if err == nil || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrChanged) {
		return n, err
	}
	return n, fmt.Errorf("%w: %w", ErrReadFailed, err)
}

func markUnreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return err
}
