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
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// This file keeps the folders that a page of the plan had no room for, or each page would list their parents again.

const restName = ".folders"

// manyFolders is the number from which a list costs less than a listing.
const manyFolders = 200

// keepRest writes the folders that the walk has found and not entered.
func (p *planner) keepRest(ctx context.Context, id string) error {
	if len(p.rest) == 0 || len(p.rest) < manyFolders && len(p.Scan.Rest) == 0 {
		return nil
	}
	var text bytes.Buffer
	lines := json.NewEncoder(&text)
	for _, folder := range p.rest {
		if err := lines.Encode(ledger.Path(folder)); err != nil {
			return err
		}
	}
	p.Scan.Rest = slices.Insert(slices.Clone(p.Scan.Rest), 0, protocol.Cursor{ID: id})
	return store.WriteFile(ctx, p.Table, stage.Path(id, restName), text.Bytes())
}

// resume walks the lists of earlier pages. If there is none, or one has been swept, it finds its place from the root.
func (p *planner) resume(ctx context.Context) error {
	if len(p.Scan.Rest) == 0 {
		return p.walk(ctx, root)
	}
	if err := foreign.GuardRoot(ctx, p.Table); err != nil {
		return err
	}
	for p.Scan.Rest = slices.Clone(p.Scan.Rest); len(p.Scan.Rest) > 0; {
		at := &p.Scan.Rest[0]
		folders, offsets, err := readRest(ctx, p.Table, *at)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			p.Scan.Rest, p.Scan.After = nil, p.reached
			return p.walk(ctx, root)
		case err != nil:
			return err
		case len(folders) == 0:
			p.Scan.Rest = p.Scan.Rest[1:]
			continue
		}
		entered, err := p.walkSome(ctx, folders)
		if at.Offset = offsets[entered]; err != nil {
			return err
		}
	}
	return nil
}

// readRest returns the next folders of a list, and the offsets before each and after the last.
func readRest(ctx context.Context, table store.Store, at protocol.Cursor) (folders []string, offsets []int64, _ error) {
	in, err := table.Open(ctx, stage.Path(at.ID, restName))
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	lines := json.NewDecoder(io.NewSectionReader(in, at.Offset, 1<<62))
	for offsets = []int64{at.Offset}; len(folders) < manyFolders; {
		var folder ledger.Path
		if err := lines.Decode(&folder); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		folders, offsets = append(folders, string(folder)), append(offsets, at.Offset+lines.InputOffset())
	}
	return folders, offsets, nil
}
