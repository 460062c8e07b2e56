package ingest

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// A new table's columns are inferred from the beginnings of some files.
const (
	maxSampledFiles = 16
	sampleSize      = 16 << 20 // of text, for all of them

	// unitSampleSize is for a job with a schema, which leaves only the units of timestamps to infer.
	unitSampleSize = 1 << 20

	// maxSampledSchema bounds the result, which travels in payloads beside the table's schema. Past it, the first file decides.
	maxSampledSchema = 64 << 10
)

// wholeFile is a sample's size that leaves nothing out.
const wholeFile = math.MaxInt64

// sampleColumns returns a source's columns as pending files show them, spread from the first to the last. It returns nil if
// nothing depends on that.
func sampleColumns(ctx context.Context, s Stores, job protocol.Job, shape protocol.Shape, pending []discover.Found) (*schema.Type, error) {
	if shape.Base != "" && !job.HasQuery() {
		return nil, nil
	}
	r, err := recipeOf(ctx, s.Table, job, shape)
	if err != nil || r.columns == nil {
		return nil, err
	}
	if shape.Base != "" && r.shaping.fits(r.columns.Known, string(pending[0].Path)) {
		return nil, nil
	}
	count := min(len(pending), maxSampledFiles)
	files := make([]ledger.FileVersion, count)
	for i := range files {
		files[i] = pending[i*(len(pending)-1)/max(count-1, 1)].FileVersion
	}
	size := int64(sampleSize)
	if r.config.Schema != "" {
		size = unitSampleSize
	}
	r.config.Wanted = nil // so that a misspelt name can be compared with all
	columns, err := r.inferFrom(ctx, s.Source, r.columns.Known, files, size/int64(count), saysNothingOfOthers)
	if err == nil && job.HasQuery() && len(pending) > count && !r.shaping.fits(columns, string(pending[0].Path)) {
		// The run begins if any of the probed files suits the query, so the columns of all those must be known.
		columns, err = r.inferFrom(ctx, s.Source, columns, firstFiles(pending, maxProbes), unitSampleSize, saysNothingOfOthers)
	}
	if err != nil || columns == nil || columns.EncodedSize() > maxSampledSchema {
		return nil, err
	}
	return columns, nil
}

func firstFiles(pending []discover.Found, count int) []ledger.FileVersion {
	var files []ledger.FileVersion
	for _, found := range pending[:min(len(pending), count)] {
		files = append(files, found.FileVersion)
	}
	return files
}

// saysNothingOfOthers reports whether an error is of one file alone, which its own attempts will meet again.
func saysNothingOfOthers(err error) bool {
	return fault.AsFile(err) != nil || errors.Is(err, ErrUnreadable) || errors.Is(err, ErrReadFailed) || errors.Is(err, store.ErrChanged)
}

func (r recipe) infers() bool {
	_, infers := r.format.(format.Inferrer)
	return infers
}

// inferFrom returns some known columns with those that the first maxBytes of some files add. It goes on after the errors
// that passOver accepts; that may be nil.
func (r recipe) inferFrom(ctx context.Context, source store.Store, known *schema.Type, files []ledger.FileVersion, maxBytes int64,
	passOver func(error) bool,
) (*schema.Type, error) {
	config := r.config
	config.Known = known
	sample, err := format.NewSample(r.format, config)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		err := r.addToSample(ctx, sample, source, file, maxBytes)
		if err != nil && (passOver == nil || !passOver(err)) {
			return nil, err
		}
	}
	return sample.Columns(), nil
}

func (r recipe) addToSample(ctx context.Context, sample format.Sample, source store.Store, file ledger.FileVersion, maxBytes int64) error {
	reader, err := r.openReader(ctx, source, file, min(maxBytes, sampleSize))
	if err != nil {
		return err
	}
	defer reader.Close()
	return markUnreadable(sample.AddFile(cancellable{ctx, reader}, file.Size, maxBytes))
}

// cancellable ends a long sample of a local file when its run is cancelled.
type cancellable struct {
	ctx context.Context
	io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.ReaderAt.ReadAt(p, offset)
}

// withColumns calls read with the recipe for some files. If they have something that the source's columns do not cover, it
// infers that from the whole of them, and calls read again.
func (r recipe) withColumns(ctx context.Context, source store.Store, files []ledger.FileVersion, read func(recipe) error) error {
	if err := r.shaping.describe(ctx, source, files...); err != nil {
		return err
	}
	if r.columns == nil {
		return read(r)
	}
	readWith := func(known *schema.Type) error {
		r.config.Known = known
		return read(r)
	}
	infer := func(known *schema.Type) (*schema.Type, error) {
		return r.inferFrom(ctx, source, known, files, wholeFile, nil)
	}
	return r.columns.Read(ctx, readWith, infer)
}

// forStartOf returns the recipe with columns that cover the first rows of a file. It keeps nothing, so a dry run may use it.
func (r recipe) forStartOf(ctx context.Context, source store.Store, file ledger.FileVersion) (recipe, error) {
	if err := r.shaping.describe(ctx, source, file); err != nil || r.columns == nil {
		return r, err
	}
	known, err := r.inferFrom(ctx, source, r.columns.Known, []ledger.FileVersion{file}, unitSampleSize, nil)
	r.config.Known = known
	return r, err
}
