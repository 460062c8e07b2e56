package receipts

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const toldFolder = Folder + "/told"

// Tell gives a listener each complete receipt that it has not heard of, in order, and remembers how far it got. After
// a crash, or beside another caller, it gives some again.
func (l Log) Tell(ctx context.Context, listener string, tell func(Receipt) error) (err error) {
	cursor := path.Join(toldFolder, "to-"+listener)
	text, err := store.ReadFile(ctx, l.Table, cursor)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	saved, _ := strconv.ParseInt(string(text), 10, 64) // with none it starts from the beginning
	last, savedAt := saved, time.Now()
	save := func() error {
		if last == saved {
			return nil
		}
		saved, savedAt = last, time.Now()
		return store.WriteFile(context.WithoutCancel(ctx), l.Table, cursor, strconv.AppendInt(nil, last, 10))
	}
	defer func() { err = errors.Join(err, save()) }()
	for {
		next, complete, err := l.after(ctx, last)
		if err != nil || !complete {
			return err
		}
		for _, r := range next {
			if err := errors.Join(ctx.Err(), tell(r)); err != nil {
				return err
			}
			if last = r.Number; time.Since(savedAt) < time.Second {
				continue
			}
			if err := save(); err != nil {
				return err
			}
		}
	}
}

// Each gives take all receipts after a number, in order. Only the last may not be complete.
func (l Log) Each(ctx context.Context, number int64, take func(r Receipt, complete bool) error) error {
	for {
		next, complete, err := l.after(ctx, number)
		for i := 0; err == nil && i < len(next); i++ {
			number, err = next[i].Number, take(next[i], complete)
		}
		if err != nil || len(next) == 0 {
			return err
		}
	}
}

// after returns some receipts that follow a number, if there is any yet, and whether they are complete.
func (l Log) after(ctx context.Context, number int64) (_ []Receipt, complete bool, _ error) {
	r, err := l.read(ctx, number+1)
	complete = err == nil && !r.hasFiles()
	if err == nil && !complete {
		complete, err = store.Exists(ctx, l.Table, doneMark(r.Number))
	}
	// As ever, what was read counts only if no fold has passed it.
	switch mark, markErr := l.mark(ctx); {
	case markErr != nil:
		return nil, false, markErr
	case mark > number:
		all, err := l.archived(ctx, number)
		return all, len(all) > 0, err
	case errors.Is(err, fs.ErrNotExist):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	}
	return []Receipt{r}, complete, nil
}

// Head returns the number of the last receipt.
func (l Log) Head(ctx context.Context) (int64, error) {
	numbers, err := l.numbers(ctx, logFolder)
	if len(numbers) == 0 {
		return 0, err
	}
	return numbers[len(numbers)-1], err
}

// UpTo returns some receipts, in order, of which the last has a number.
func (l Log) UpTo(ctx context.Context, number int64) ([]Receipt, error) {
	mark, err := l.mark(ctx)
	if err != nil {
		return nil, err
	}
	if number <= mark {
		all, err := l.archiveOf(ctx, number)
		return slices.DeleteFunc(all, func(r Receipt) bool { return r.Number > number }), err
	}
	all := make([]Receipt, min(number-mark, receiptsAtOnce))
	err = l.each(len(all), func(i int) (err error) {
		all[i], err = l.read(ctx, number-int64(len(all)-1-i))
		return err
	})
	after, markErr := l.mark(ctx)
	if markErr == nil && after != mark { // a fold has passed them
		return l.UpTo(ctx, number)
	}
	return all, cmp.Or(markErr, err)
}

const receiptsAtOnce = 32

func (l Log) archived(ctx context.Context, number int64) ([]Receipt, error) {
	all, err := l.archiveOf(ctx, number+1)
	return slices.DeleteFunc(all, func(r Receipt) bool { return r.Number <= number }), err
}

// archiveOf returns all receipts of the archive that has one.
func (l Log) archiveOf(ctx context.Context, number int64) ([]Receipt, error) {
	archives, err := l.Table.List(ctx, archiveFolder)
	if err != nil {
		return nil, err
	}
	for _, a := range archives {
		var from, to int64
		if _, err := fmt.Sscanf(strings.Replace(path.Base(a.Path), "-", " ", 1), "%d %d.gz", &from, &to); err != nil || from > number || to < number {
			continue
		}
		packed, err := store.ReadFile(ctx, l.Table, a.Path)
		if err != nil {
			return nil, err
		}
		all, err := unarchive(packed)
		if err != nil {
			return nil, fmt.Errorf("%s is damaged (%w): %w", l.where(a.Path), err, ErrDamaged)
		}
		return all, nil
	}
	return nil, fmt.Errorf("receipt %d is in none of the files in %s: %w", number, l.where(archiveFolder), ErrDamaged)
}

func unarchive(packed []byte) (all []Receipt, err error) {
	z, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	for lines := json.NewDecoder(z); ; {
		var r Receipt
		if err := lines.Decode(&r); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
}

// Partitions lists the folders in which a commit added files. That of a table with no keys is ".".
func (c Record) Partitions() (folders []string) {
	for _, f := range c.Files {
		folders = append(folders, path.Dir(string(f.Path)))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// EachEntry visits every entry that the receipts have, oldest first, with its path under the present one of some roots.
func (l Log) EachEntry(ctx context.Context, roots ledger.Roots, visit func(ledger.Entry)) error {
	var state ledger.State
	return l.Each(ctx, 0, func(r Receipt, _ bool) error {
		state.Recent = nil
		state = state.Apply(r.Changes())
		return ledger.State{Roots: roots, Recent: state.Recent}.Scan(0, nil, visit)
	})
}
