package receipts

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// fold is a table's state at one receipt, with all its entries in pages. The last page, which the next fold may
// replace, is in the fold itself. The others are sealed: they are files that are never deleted, so no fold can refer to a
// missing page.
type fold struct {
	Format int          `json:"format"`
	Needs  []string     `json:"needs,omitempty"`
	State  ledger.State `json:"state"`
	Tail   []byte       `json:"tail,omitempty"` // the last page
}

func (l Log) readFold(ctx context.Context, number int64) (fold, error) {
	text, err := l.readChecked(ctx, foldPath(number))
	if err != nil {
		return fold{}, err
	}
	var f fold
	if err := json.Unmarshal(text, &f); err != nil {
		return fold{}, l.damaged(foldPath(number), err)
	}
	return f, nil
}

// SealedPage reads any page but the last.
func (l Log) SealedPage(ctx context.Context, id string) ([]byte, error) {
	return store.ReadFile(ctx, l.Table, path.Join(pagesFolder, id))
}

func (l Log) sealPage(ctx context.Context, page []byte) error {
	return store.WriteFile(ctx, l.Table, path.Join(pagesFolder, ledger.PageID(page)), page)
}

// PageReader reads the pages of the fold that was made at a receipt.
func (l Log) PageReader(ctx context.Context, folded int64) ledger.PageReader {
	return func(id string) ([]byte, error) {
		page, err := l.SealedPage(ctx, id)
		if !errors.Is(err, fs.ErrNotExist) {
			return page, err
		}
		f, foldErr := l.readFold(ctx, folded)
		if foldErr != nil || ledger.PageID(f.Tail) != id {
			return nil, errors.Join(err, foldErr)
		}
		return f.Tail, nil
	}
}

// Fold archives a state's recent entries and the receipts that made them. Its last receipt must be complete.
func (l Log) Fold(ctx context.Context, state ledger.State) error {
	next, err := l.nextFold(ctx, state)
	if err != nil {
		return err
	}
	if err := l.archive(ctx, state.Position); err != nil {
		return err
	}
	// The other way round, a publisher could find a number free, and no fold to tell it why.
	// Rule: a fold is written before it deletes any receipt.
	err = l.createJSON(ctx, foldPath(state.Head), next)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// Rule: a fold keeps the head, which positions are checked against.
	receiptsErr := l.removeBelow(ctx, logFolder, state.Head)
	foldsErr := l.removeBelow(ctx, foldsFolder, state.Folded) // the fold before stays, for those who are reading it
	return errors.Join(receiptsErr, foldsErr)
}

// nextFold packs the recent entries, and seals all pages but the last.
func (l Log) nextFold(ctx context.Context, state ledger.State) (fold, error) {
	kept, pages, err := l.packRecent(ctx, state)
	if err != nil {
		return fold{}, err
	}
	last := len(pages) - 1
	for _, page := range pages[:last] {
		if err := l.sealPage(ctx, page); err != nil {
			return fold{}, err
		}
	}
	state.Pages = slices.Clone(kept)
	for _, page := range pages {
		state.Pages = append(state.Pages, ledger.PageRef{ID: ledger.PageID(page), Last: state.Head})
	}
	state.Folded = state.Head
	state.Recent = nil
	needs := state.Needs()
	return fold{Format: ledger.FormatOf(needs), Needs: needs, State: state, Tail: pages[last]}, nil
}

// packRecent returns the old pages that stay, and the new ones. It adds the recent entries to the last page if they fit, and
// else seals that page and starts another.
func (l Log) packRecent(ctx context.Context, state ledger.State) (kept []ledger.PageRef, pages [][]byte, err error) {
	if len(state.Pages) == 0 {
		return nil, ledger.Pack(state.Recent), nil
	}
	last := len(state.Pages) - 1
	tail, err := l.PageReader(ctx, state.Folded)(state.Pages[last].ID)
	if err != nil {
		return nil, nil, err
	}
	entries, err := ledger.Unpack(state.Pages[last].ID, tail)
	if err != nil {
		return nil, nil, err
	}
	together := ledger.Pack(append(entries, state.Recent...))
	if len(together) == 1 {
		return state.Pages[:last], together, nil
	}
	if err := l.sealPage(ctx, tail); err != nil {
		return nil, nil, err
	}
	return state.Pages, ledger.Pack(state.Recent), nil
}

// removeBelow removes a folder's files that are numbered below a limit, but for number 0.
func (l Log) removeBelow(ctx context.Context, folder string, limit int64) error {
	infos, err := l.Table.List(ctx, folder)
	if err != nil {
		return err
	}
	return l.forEach(len(infos), func(i int) error {
		if !isObsolete(infos[i], limit) {
			return nil
		}
		return l.Table.Remove(ctx, infos[i].Path)
	})
}

func isObsolete(file store.Info, limit int64) bool {
	digits, _, _ := strings.Cut(path.Base(file.Path), ".") // a receipt's done marker and notes go with it
	if digits == "" {
		return time.Since(file.ModTime) > abandonedAfter // a temporary file, which a killed process may have left
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	return err == nil && number != 0 && number < limit
}
