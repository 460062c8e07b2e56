package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// Names cross Temporal a page at a time. With what a commit adds to each, a page fits [protocol.MaxGroupSize].
const (
	pageFiles = 250
	pageSize  = 32 << 10
)

// Enqueue returns the first page of pending files, and spills the rest to the staging folder of an ID. checked is the
// ledger's head at which they were pending.
func Enqueue(ctx context.Context, table store.Store, id string, pending []discover.Found, checked int64,
) (protocol.Queue, error) {
	queue := protocol.Queue{Checked: checked}
	size := 0
	for _, f := range pending {
		if len(queue.Files) >= pageFiles || size >= pageSize {
			break
		}
		queue.Files = append(queue.Files, f.FileVersion)
		size += ledger.Size(f.FileVersion)
	}
	rest := pending[len(queue.Files):]
	if len(rest) == 0 {
		return queue, nil
	}
	if err := spill(ctx, table, id, rest); err != nil {
		return queue, err
	}
	queue.Rest = &protocol.Cursor{ID: id, Checked: checked}
	return queue, nil
}

// spill writes files as JSON, one a line.
func spill(ctx context.Context, table store.Store, id string, files []discover.Found) error {
	out, err := table.Create(ctx, stage.Path(id, stage.ListingName))
	if err != nil {
		return err
	}
	defer out.Abort()
	lines := json.NewEncoder(out)
	for _, f := range files {
		if err := lines.Encode(f.FileVersion); err != nil {
			return err
		}
	}
	return out.Commit()
}

// ReadPage returns the next page of a spilled listing, less the files that have been settled since it was made: consumed
// or dead-lettered, by another run.
func ReadPage(ctx context.Context, table store.Store, in protocol.ReadInput, l Ledger) (protocol.ReadResult, error) {
	unreadable := func(err error) error { return fmt.Errorf("read the run's list of pending files: %w", err) }
	files, rest, err := readSpilled(ctx, table, in.Cursor)
	if err != nil {
		return protocol.ReadResult{}, unreadable(err)
	}
	// A folder that nobody writes to for a day is swept, and a backfill can take longer.
	if err := store.WriteFile(ctx, table, stage.Path(in.Cursor.ID, ".in-use"), nil); err != nil {
		return protocol.ReadResult{}, unreadable(err)
	}
	listed := make(map[ledger.Path]ledger.FileVersion, len(files))
	for _, f := range files {
		listed[f.Path] = f
	}
	settled := map[ledger.Path]bool{}
	err = l.scanFor(files, in.Cursor.Checked, func(e ledger.Entry) {
		if f, ok := listed[e.Path]; ok && e.Source == in.Source {
			// Rule: a spilled listing is checked against the ledger as it is read.
			settled[e.Path] = e.Settles(f)
		}
	})
	if err != nil {
		return protocol.ReadResult{}, err
	}
	files = slices.DeleteFunc(files, func(f ledger.FileVersion) bool { return settled[f.Path] })
	return protocol.ReadResult{Queue: protocol.Queue{Files: files, Checked: l.Head, Rest: rest}, Taken: len(listed) - len(files)}, nil
}

// readSpilled returns the page at a cursor, and the cursor after it, which is nil at the end.
func readSpilled(ctx context.Context, table store.Store, at protocol.Cursor) ([]ledger.FileVersion, *protocol.Cursor, error) {
	in, err := table.Open(ctx, stage.Path(at.ID, stage.ListingName))
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	lines := json.NewDecoder(io.NewSectionReader(in, at.Offset, 1<<62))
	var files []ledger.FileVersion
	for len(files) < pageFiles && lines.InputOffset() < pageSize {
		var f ledger.FileVersion
		err := lines.Decode(&f)
		if errors.Is(err, io.EOF) {
			return files, nil, nil
		}
		if err != nil {
			return nil, nil, err
		}
		files = append(files, f)
	}
	at.Offset += lines.InputOffset()
	return files, &at, nil
}
