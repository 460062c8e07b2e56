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

// readListing returns no bytes if no run has left its settings.
func readListing(ctx context.Context, table store.Store, source string) ([]byte, error) {
	text, err := store.ReadFile(ctx, table, listingPath(source))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// NoteListing keeps the settings that decide which files a job takes, if they are others than before.
func NoteListing(ctx context.Context, table store.Store, job protocol.Job) error {
	text, err := json.Marshal(job.Listing())
	if err != nil {
		return err
	}
	before, err := readListing(ctx, table, job.Source.ID)
	if err != nil {
		return err
	}
	if bytes.Equal(before, text) {
		return nil
	}
	return store.WriteFile(ctx, table, listingPath(job.Source.ID), text)
}

// ListingOf returns a job that lists a source as its last run did. If no run has left its settings, it has the defaults, and
// the format that the source's consumed files end in.
func ListingOf(ctx context.Context, table store.Store, source ledger.Source, l Ledger) (protocol.Job, error) {
	text, err := readListing(ctx, table, source.ID)
	if err != nil {
		return protocol.Job{}, err
	}
	var job protocol.Job
	if err := json.Unmarshal(text, &job); err == nil {
		job.Source = source
		return job, nil
	}
	job = protocol.Job{Source: source, MinAge: time.Duration(pipeline.DefaultMinAge)}
	name, err := guessFormat(source.ID, l)
	job.SetInput(name, format.Options{})
	return job, err
}

// guessFormat names the first format but the default that one of a source's files ends in, or else the default.
func guessFormat(source string, l Ledger) (string, error) {
	usual := registry.Default().Name()
	guess := usual
	err := l.Scan(0, l.Read, func(e ledger.Entry) {
		if guess != usual || e.Source != source {
			return
		}
		if matching, found := registry.Matching(string(e.Path)); found {
			guess = matching.Name()
		}
	})
	return guess, err
}
