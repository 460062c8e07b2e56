package receipts

import (
	"bytes"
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
		next, err := l.after(ctx, last)
		if err != nil || len(next) == 0 {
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

// after returns some complete receipts that follow a number, or none if there is none yet.
func (l Log) after(ctx context.Context, number int64) ([]Receipt, error) {
	r, err := l.read(ctx, number+1)
	complete := err == nil && !r.hasFiles()
	if err == nil && !complete {
		complete, err = store.Exists(ctx, l.Table, doneMark(r.Number))
	}
	// As ever, what was read counts only if no fold has passed it.
	switch mark, markErr := l.mark(ctx); {
	case markErr != nil:
		return nil, markErr
	case mark > number:
		return l.archived(ctx, number)
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil || !complete:
		return nil, err
	}
	return []Receipt{r}, nil
}

func (l Log) archived(ctx context.Context, number int64) ([]Receipt, error) {
	archives, err := l.Table.List(ctx, archiveFolder)
	if err != nil {
		return nil, err
	}
	for _, a := range archives {
		var from, to int64
		if _, err := fmt.Sscanf(strings.Replace(path.Base(a.Path), "-", " ", 1), "%d %d.gz", &from, &to); err != nil || from > number+1 || to <= number {
			continue
		}
		all, err := l.unarchive(ctx, a.Path)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", l.where(a.Path), err)
		}
		return slices.DeleteFunc(all, func(r Receipt) bool { return r.Number <= number }), nil
	}
	return nil, fmt.Errorf("receipt %d is in none of the files in %s: restore them from a backup", number+1, l.where(archiveFolder))
}

func (l Log) unarchive(ctx context.Context, name string) (all []Receipt, err error) {
	packed, err := store.ReadFile(ctx, l.Table, name)
	if err != nil {
		return nil, err
	}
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
