package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"time"

	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/registry"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/pipeline"
)

// Beside the receipts lie the settings by which each source was last listed, so that status can list it in the same way.

func listingPath(source string) string { return path.Join(receipts.Folder, "sources", "from-"+source) }

// NoteListing keeps the settings that decide which files a job takes, if they are others than before.
func NoteListing(ctx context.Context, table store.Store, job protocol.Job) error {
	text, err := json.Marshal(job.Listing())
	if err != nil {
		return err
	}
	before, err := store.ReadFile(ctx, table, listingPath(job.Source.ID))
	if err != nil && !errors.Is(err, fs.ErrNotExist) || bytes.Equal(before, text) {
		return err
	}
	return store.WriteFile(ctx, table, listingPath(job.Source.ID), text)
}

// ListingOf returns a job that lists a source as its last run did. If no run has left its settings, it has the defaults, and
// the format that the source's consumed files end in.
func ListingOf(ctx context.Context, table store.Store, source ledger.Source, l Ledger) (job protocol.Job, _ error) {
	text, err := store.ReadFile(ctx, table, listingPath(source.ID))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return job, err
	}
	if json.Unmarshal(text, &job) == nil {
		job.Source = source
		return job, nil
	}
	job = protocol.Job{Source: source, MinAge: time.Duration(pipeline.DefaultMinAge)}
	err = l.Scan(0, l.Read, func(e ledger.Entry) {
		if e.Source != source.ID || job.InputFormat() != registry.Default().Name() {
			return
		}
		if matching, found := registry.Matching(string(e.Path)); found {
			job.SetInput(matching.Name(), format.Options{})
		}
	})
	return job, err
}
