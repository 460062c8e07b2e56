package compact

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	"github.com/millrace-io/millrace/internal/table/tableformat"
)

// This file keeps the folders that a page of the plan had no room for, or each page would list their parents again.

const unvisitedName = ".folders"

// manyFolders is the number from which a list costs less than a listing.
const manyFolders = 200

// saveUnvisited writes the folders that the walk has found and not entered.
func (p *planner) saveUnvisited(ctx context.Context, id string) error {
	if len(p.unvisited) == 0 || len(p.unvisited) < manyFolders && len(p.Scan.Rest) == 0 {
		return nil
	}
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	for _, folder := range p.unvisited {
		if err := lines.Encode(ledger.Path(folder)); err != nil {
			return err
		}
	}
	p.Scan.Rest = slices.Insert(slices.Clone(p.Scan.Rest), 0, protocol.Cursor{ID: id})
	return store.WriteFile(ctx, p.table.Store, stage.Path(id, unvisitedName), text.Bytes())
}

// resume walks the lists of earlier pages. If there is none, or one has been swept, it finds its place from the root.
func (p *planner) resume(ctx context.Context) error {
	if len(p.Scan.Rest) == 0 {
		return p.walk(ctx, tableformat.Root)
	}
	if err := p.table.Format.GuardRoot(ctx); err != nil {
		return err
	}
	p.Scan.Rest = slices.Clone(p.Scan.Rest)
	for len(p.Scan.Rest) > 0 {
		at := &p.Scan.Rest[0]
		folders, offsets, err := readUnvisited(ctx, p.table.Store, *at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			p.Scan.Rest = nil
			p.Scan.After = p.reached
			return p.walk(ctx, tableformat.Root)
		case err != nil:
			return err
		case len(folders) == 0:
			p.Scan.Rest = p.Scan.Rest[1:]
			continue
		}
		entered, err := p.walkSome(ctx, folders)
		at.Offset = offsets[entered]
		if err != nil {
			return err
		}
	}
	return nil
}

// readUnvisited returns the next folders of a list, and the offsets before each and after the last.
func readUnvisited(ctx context.Context, files store.Store, at protocol.Cursor) (folders []string, offsets []int64, _ error) {
	in, err := files.Open(ctx, stage.Path(at.ID, unvisitedName))
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	lines := json.NewDecoder(io.NewSectionReader(in, at.Offset, 1<<62))
	offsets = []int64{at.Offset}
	for len(folders) < manyFolders {
		var folder ledger.Path
		err := lines.Decode(&folder)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, nil, err
		}
		folders = append(folders, string(folder))
		offsets = append(offsets, at.Offset+lines.InputOffset())
	}
	return folders, offsets, nil
}
