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

// Enqueue returns the first page of pending files, and spills the rest to the staging folder of an ID.
func Enqueue(ctx context.Context, table store.Store, id string, pending []discover.Found, checked int64,
) (protocol.Queue, error) {
	queue, size := protocol.Queue{Checked: checked}, 0
	for len(pending) > 0 && len(queue.Files) < pageFiles && size < pageSize {
		queue.Files, size, pending = append(queue.Files, pending[0].File), size+ledger.Size(pending[0].File), pending[1:]
	}
	if len(pending) == 0 {
		return queue, nil
	}
	out, err := table.Create(ctx, stage.Path(id, stage.ListingName))
	if err != nil {
		return queue, err
	}
	defer out.Abort()
	lines := json.NewEncoder(out)
	for _, f := range pending {
		if err := lines.Encode(f.File); err != nil {
			return queue, err
		}
	}
	queue.Rest = &protocol.Cursor{ID: id, Checked: checked}
	return queue, out.Commit()
}

// ReadPage returns the next page of a spilled listing, less the files that have been settled since it was made.
func ReadPage(ctx context.Context, table store.Store, in protocol.ReadInput, l Ledger) (protocol.ReadResult, error) {
	files, rest, err := readFiles(ctx, table, in.Cursor)
	if err == nil { // a folder that nobody writes to for a day is swept, and a backfill can take longer
		err = store.WriteFile(ctx, table, stage.Path(in.Cursor.ID, ".in-use"), nil)
	}
	if err != nil {
		return protocol.ReadResult{}, fmt.Errorf("read the run's list of pending files: %w", err)
	}
	listed, settled := make(map[ledger.Path]ledger.File, len(files)), map[ledger.Path]bool{}
	for _, f := range files {
		listed[f.Path] = f
	}
	err = l.scanFor(files, in.Cursor.Checked, func(e ledger.Entry) {
		if f, ok := listed[e.Path]; ok && e.Source == in.Source {
			settled[e.Path] = e.Settles(f)
		}
	})
	files = slices.DeleteFunc(files, func(f ledger.File) bool { return settled[f.Path] })
	return protocol.ReadResult{Queue: protocol.Queue{Files: files, Checked: l.Head, Rest: rest}, Taken: len(listed) - len(files)}, err
}

func readFiles(ctx context.Context, table store.Store, at protocol.Cursor) ([]ledger.File, *protocol.Cursor, error) {
	in, err := table.Open(ctx, stage.Path(at.ID, stage.ListingName))
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	lines := json.NewDecoder(io.NewSectionReader(in, at.Offset, 1<<62))
	var files []ledger.File
	for len(files) < pageFiles && lines.InputOffset() < pageSize {
		var f ledger.File
		if err := lines.Decode(&f); errors.Is(err, io.EOF) {
			return files, nil, nil
		} else if err != nil {
			return nil, nil, err
		}
		files = append(files, f)
	}
	at.Offset += lines.InputOffset()
	return files, &at, nil
}
