// Package receipts keeps a table's log beside its data: the numbered receipts that make commits final, and from which
// the table's state can always be rebuilt. docs/internals.md describes the files and the protocol.
package receipts

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/store/location"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// Folder is where Millrace keeps its own files in a table.
const Folder = "_millrace"

const (
	logFolder     = Folder + "/log"
	foldsFolder   = Folder + "/folds"
	pagesFolder   = Folder + "/pages"
	archiveFolder = Folder + "/archive"
)

var (
	// ErrNoTable says that a location has no receipt 0.
	ErrNoTable = errors.New("there is no Millrace table")

	// ErrDamaged marks an error of the log's own files, and not of their store.
	ErrDamaged = errors.New("restore it from a backup")

	// ErrReplaced says that the table is not the one that a run began with.
	ErrReplaced = errors.New("the table was deleted or replaced during the run, or this worker sees another disk")
)

// Receipt records one group of commits. Receipt 0 has none: it gives the table its identity.
type Receipt struct {
	Format  int       `json:"format"`
	Needs   []string  `json:"needs,omitempty"`
	UUID    string    `json:"uuid"`
	Number  int64     `json:"number"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Name    string    `json:"name,omitempty"` // in receipt 0: the name that the table was made under
	Commits []Record  `json:"commits,omitempty"`
}

// Record is a commit with the files that it adds.
type Record struct {
	ledger.Commit
	Files []stage.File `json:"files,omitempty"`
}

// Changes are its commits, without their files.
func (r Receipt) Changes() []ledger.Commit {
	commits := make([]ledger.Commit, len(r.Commits))
	for i, c := range r.Commits {
		commits[i] = c.Commit
	}
	return commits
}

// Log is the log of the table in a store. Any number of processes may use one at once.
type Log struct{ Table store.Store }

func numbered(folder string, n int64) string { return fmt.Sprintf("%s/%012d", folder, n) }

// numbers lists a folder's numbered files, in order.
func (l Log) numbers(ctx context.Context, folder string) ([]int64, error) {
	infos, err := l.Table.List(ctx, folder)
	var numbers []int64
	for _, info := range infos {
		if n, err := strconv.ParseInt(path.Base(info.Path), 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

func (l Log) where(name string) string { return location.Join(l.Table.Location(), name) }

// readJSON checks the format before anything else, since a newer one may not even decode.
func (l Log) readJSON(ctx context.Context, name string, into any) error {
	data, err := store.ReadFile(ctx, l.Table, name)
	if err != nil {
		return err
	}
	var head struct {
		Format int
		Needs  []string
	}
	if err = json.Unmarshal(data, &head); err == nil {
		if err := ledger.CheckNeeds(l.where(name), head.Format, head.Needs); err != nil {
			return err
		}
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w): %w", l.where(name), err, ErrDamaged)
	}
	return nil
}

func (l Log) createJSON(ctx context.Context, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return l.Table.CreateIfAbsent(ctx, name, append(data, '\n'))
}

func (l Log) read(ctx context.Context, n int64) (Receipt, error) {
	var r Receipt
	err := l.readJSON(ctx, numbered(logFolder, n), &r)
	return r, err
}

// Identity returns receipt 0, or [ErrNoTable].
func (l Log) Identity(ctx context.Context) (Receipt, error) {
	r, err := l.read(ctx, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w at %s", ErrNoTable, l.Table.Location())
	}
	return r, err
}

// Expect returns [ErrReplaced] unless the table is the one with a UUID.
func (l Log) Expect(ctx context.Context, uuid string) error {
	first, err := l.Identity(ctx)
	if errors.Is(err, ErrNoTable) || err == nil && first.UUID != uuid {
		return fmt.Errorf("%s: %w", l.Table.Location(), ErrReplaced)
	}
	return err
}

// CheckExclusive refuses a store on which two writers could both take a receipt's number.
func (l Log) CheckExclusive(ctx context.Context) error {
	exclusive, err := l.Table.Exclusive(ctx, Folder)
	if exclusive || err != nil {
		return err
	}
	return fault.Settingsf("the store of %s ignores create-if-absent, or lacks it. So nothing guards the table against two "+
		"writers at once, such as a second Temporal or a worker that was frozen and goes on: rows could be doubled or lost. "+
		"To accept that, pass --single-writer, or set single_writer: true beside the table's location", l.Table.Location())
}

// Create makes the location a table, unless it is one by now.
func (l Log) Create(ctx context.Context, name string) error {
	numbers, err := l.numbers(ctx, logFolder)
	if err != nil {
		return err
	}
	if len(numbers) > 0 && numbers[0] != 0 {
		return fmt.Errorf("%s is missing, though later receipts are there: restore it, or delete the whole table to start again",
			l.where(numbered(logFolder, 0)))
	}
	var id [16]byte
	rand.Read(id[:])
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	uuid := fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	err = l.createJSON(ctx, numbered(logFolder, 0), Receipt{
		Format: ledger.Format, UUID: uuid, ID: uuid, Time: time.Now().UTC(), Name: name,
	})
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Load rebuilds the table's state from its last fold and the receipts after it. It writes nothing.
func (l Log) Load(ctx context.Context) (ledger.State, error) {
	for {
		mark, err := l.mark(ctx)
		if err != nil {
			return ledger.State{}, err
		}
		state, err := l.loadFrom(ctx, mark)
		// A fold made meanwhile frees numbers, so what was read, or found missing, counts only if the mark stood still.
		after, markErr := l.mark(ctx)
		if markErr != nil || after == mark {
			return state, errors.Join(err, markErr)
		}
	}
}

func (l Log) loadFrom(ctx context.Context, mark int64) (ledger.State, error) {
	first, err := l.Identity(ctx)
	if err != nil {
		return ledger.State{}, err
	}
	state := ledger.State{Position: ledger.Position{UUID: first.UUID, Tip: first.ID}}
	if mark > 0 {
		f, err := l.readFold(ctx, mark)
		if err != nil {
			return state, err
		}
		if state = f.State; state.UUID != first.UUID {
			return state, fmt.Errorf("%s belongs to another table", l.where(numbered(foldsFolder, mark)))
		}
	}
	numbers, err := l.numbers(ctx, logFolder)
	if err != nil || len(numbers) == 0 {
		return state, err
	}
	for last := numbers[len(numbers)-1]; state.Head < last; {
		next := make([]Receipt, min(last-state.Head, int64(store.Width(l.Table, 1))))
		err := parallel.For(len(next), len(next), func(i int) (err error) {
			n := state.Head + 1 + int64(i)
			if next[i], err = l.read(ctx, n); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is missing, though later receipts are there: %w", l.where(numbered(logFolder, n)), ErrDamaged)
			}
			for k := range next[i].Commits {
				next[i].Commits[k].Files = nil // the bulk of a receipt, and no part of the state
			}
			return err
		})
		if err != nil {
			return state, err
		}
		for _, r := range next {
			if r.UUID != "" && r.UUID != state.UUID {
				return state, fmt.Errorf("%s is of a table that was here before: delete it", l.where(numbered(logFolder, state.Head+1)))
			}
			if state = state.Apply(r.Changes()); state.Tip != r.ID {
				return state, fmt.Errorf("%s does not follow from the receipts before it: it belongs to another copy of the table; %w",
					l.where(numbered(logFolder, state.Head)), ErrDamaged)
			}
		}
	}
	return state, nil
}

// each calls work for 0 to count-1: in order on a local disk, and at once where each waits for answers.
func (l Log) each(count int, work func(i int) error) error {
	return parallel.For(count, store.Width(l.Table, 1), work)
}

// At reports whether the log ends exactly at a position.
func (l Log) At(ctx context.Context, p ledger.Position) (bool, error) {
	head, err := l.read(ctx, p.Head)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil || head.ID != p.Tip {
		return false, err
	}
	if more, err := store.Exists(ctx, l.Table, numbered(logFolder, p.Head+1)); more || err != nil {
		return false, err
	}
	// The mark is read last: a fold is written before it deletes the receipt that was just found absent.
	mark, err := l.mark(ctx)
	return err == nil && mark == p.Folded, err
}
