package receipts

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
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
// replace, is in the fold itself; the others are files that are never deleted, so no fold can refer to a missing page.
type fold struct {
	Format int          `json:"format"`
	Needs  []string     `json:"needs,omitempty"`
	State  ledger.State `json:"state"`
	Tail   []byte       `json:"tail,omitempty"`
}

// mark is the number of the last folded receipt. Receipts up to it mean nothing, whether or not they are there.
func (l Log) mark(ctx context.Context) (int64, error) {
	numbers, err := l.numbers(ctx, foldsFolder)
	if len(numbers) == 0 {
		return 0, err
	}
	return numbers[len(numbers)-1], err
}

func (l Log) readFold(ctx context.Context, mark int64) (fold, error) {
	var f fold
	err := l.readJSON(ctx, numbered(foldsFolder, mark), &f)
	return f, err
}

// SealedPage reads any page but the last.
func (l Log) SealedPage(ctx context.Context, id string) ([]byte, error) {
	return store.ReadFile(ctx, l.Table, path.Join(pagesFolder, id))
}

// PageReader reads the pages of the fold at a mark.
func (l Log) PageReader(ctx context.Context, mark int64) ledger.PageReader {
	return func(id string) ([]byte, error) {
		page, err := l.SealedPage(ctx, id)
		if !errors.Is(err, fs.ErrNotExist) {
			return page, err
		}
		f, foldErr := l.readFold(ctx, mark)
		if foldErr == nil && ledger.PageID(f.Tail) == id {
			return f.Tail, nil
		}
		return nil, errors.Join(err, foldErr)
	}
}

// Fold archives a state's recent entries and the receipts that made them. Its last receipt must be complete.
func (l Log) Fold(ctx context.Context, state ledger.State) error {
	next, err := l.packRecent(ctx, state)
	if err != nil {
		return err
	}
	if err := l.archive(ctx, state.Position); err != nil {
		return err
	}
	// The fold comes before the deletions: a publisher that finds a number free must then find the mark too.
	if err := l.createJSON(ctx, numbered(foldsFolder, state.Head), next); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// The head stays, to check positions against. So does the fold before, for those who are reading it.
	return errors.Join(l.removeBelow(ctx, logFolder, state.Head), l.removeBelow(ctx, foldsFolder, state.Folded))
}

// packRecent adds the recent entries to the last page if they fit, and else starts a new one.
func (l Log) packRecent(ctx context.Context, state ledger.State) (fold, error) {
	pages, refs := ledger.Pack(state.Recent), slices.Clone(state.Pages)
	if last := len(refs) - 1; last >= 0 {
		tail, err := l.PageReader(ctx, state.Folded)(refs[last].ID)
		if err != nil {
			return fold{}, err
		}
		entries, err := ledger.Unpack(refs[last].ID, tail)
		if err != nil {
			return fold{}, err
		}
		if merged := ledger.Pack(append(entries, state.Recent...)); len(merged) == 1 {
			pages, refs = merged, refs[:last]
		} else if err := l.seal(ctx, tail); err != nil {
			return fold{}, err
		}
	}
	for i, page := range pages {
		refs = append(refs, ledger.PageRef{ID: ledger.PageID(page), Last: state.Head})
		if i < len(pages)-1 {
			if err := l.seal(ctx, page); err != nil {
				return fold{}, err
			}
		}
	}
	state.Folded, state.Pages, state.Recent = state.Head, refs, nil
	return fold{Format: ledger.FormatOf(state.Needs()), Needs: state.Needs(), State: state, Tail: pages[len(pages)-1]}, nil
}

func (l Log) seal(ctx context.Context, page []byte) error {
	return store.WriteFile(ctx, l.Table, path.Join(pagesFolder, ledger.PageID(page)), page)
}

// archive keeps the receipts' own text, one a line: they alone say which data files each commit added.
func (l Log) archive(ctx context.Context, p ledger.Position) error {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	for n := p.Folded + 1; n <= p.Head; {
		texts := make([][]byte, min(p.Head+1-n, int64(store.Width(l.Table, 1))))
		err := l.each(len(texts), func(i int) (err error) {
			texts[i], err = store.ReadFile(ctx, l.Table, numbered(logFolder, n+int64(i)))
			return err
		})
		for i := 0; err == nil && i < len(texts); i, n = i+1, n+1 {
			_, err = z.Write(texts[i])
		}
		if err != nil {
			return err
		}
	}
	if err := z.Close(); err != nil {
		return err
	}
	if mark, err := l.mark(ctx); err != nil {
		return err
	} else if mark != p.Folded {
		return ErrOutrun // what was read may have been void receipts
	}
	name := fmt.Sprintf("%s-%012d.gz", numbered(archiveFolder, p.Folded+1), p.Head)
	return store.WriteFile(ctx, l.Table, name, packed.Bytes())
}

func (l Log) removeBelow(ctx context.Context, folder string, limit int64) error {
	infos, err := l.Table.List(ctx, folder)
	if err != nil {
		return err
	}
	return l.each(len(infos), func(i int) error {
		number, _, _ := strings.Cut(path.Base(infos[i].Path), ".")                 // a receipt's marks go with it
		abandoned := number == "" && time.Since(infos[i].ModTime) > abandonedAfter // what a killed process was writing
		if n, err := strconv.ParseInt(number, 10, 64); !abandoned && (err != nil || n == 0 || n >= limit) {
			return nil
		}
		return l.Table.Remove(ctx, infos[i].Path)
	})
}
