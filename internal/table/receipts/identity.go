package receipts

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/table/formats"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Identity returns receipt 0, or [ErrNoTable]. It refuses a table whose format this release lacks.
func (l Log) Identity(ctx context.Context) (Receipt, error) {
	first, err := l.readReceipt(ctx, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Receipt{}, fmt.Errorf("%w at %s", ErrNoTable, l.Table.Location())
	}
	if err != nil {
		return Receipt{}, err
	}
	_, err = formats.Open(first.TableFormat, l.Table)
	return first, err
}

// ExpectIdentity returns receipt 0, or [ErrReplaced] unless the table is the one with a UUID.
func (l Log) ExpectIdentity(ctx context.Context, uuid string) (Receipt, error) {
	first, err := l.Identity(ctx)
	if err != nil && !errors.Is(err, ErrNoTable) {
		return Receipt{}, err
	}
	// Rule: a table is opened only if it has the UUID that the run began with.
	if err != nil || first.UUID != uuid {
		return Receipt{}, fmt.Errorf("%s: %w", l.Table.Location(), ErrReplaced)
	}
	return first, nil
}

// Expect is [Log.ExpectIdentity] for a caller that needs only the check.
func (l Log) Expect(ctx context.Context, uuid string) error {
	_, err := l.ExpectIdentity(ctx, uuid)
	return err
}

// CheckExclusive refuses a store on which two writers could both take a receipt's number.
func (l Log) CheckExclusive(ctx context.Context) error {
	exclusive, err := l.Table.Exclusive(ctx, Folder)
	if err != nil || exclusive {
		return err
	}
	return fault.Settingsf("the store of %s ignores create-if-absent, or lacks it. So nothing guards the table against two "+
		"writers at once, such as a second Temporal or a worker that was frozen and goes on: rows could be doubled or lost. "+
		"To accept that, pass --single-writer, or set single_writer: true beside the table's location", l.Table.Location())
}

// Create is [Log.CreateAs] for the default table format.
func (l Log) Create(ctx context.Context, name string) error {
	return l.CreateAs(ctx, name, formats.Default)
}

// CreateAs makes the location a table of some format, unless it is a table by now.
func (l Log) CreateAs(ctx context.Context, name, tableFormat string) error {
	numbers, err := l.listNumbers(ctx, logFolder)
	if err != nil {
		return err
	}
	if len(numbers) > 0 && numbers[0] != 0 {
		return fmt.Errorf("%s is missing, though later receipts are there: restore it, or delete the whole table to start again",
			l.where(receiptPath(0)))
	}
	uuid := newUUID()
	first := Receipt{UUID: uuid, ID: uuid, Time: time.Now().UTC(), Name: name}
	if tableFormat != formats.Default {
		first.TableFormat = tableFormat
	}
	first.Needs = first.InitialState().Needs()
	first.Format = ledger.FormatOf(first.Needs)
	err = l.createJSON(ctx, receiptPath(0), first)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func newUUID() string {
	var id [16]byte
	// Rule: each table has a UUID of its own.
	rand.Read(id[:])
	id[6] = id[6]&0x0f | 0x40 // version 4
	id[8] = id[8]&0x3f | 0x80 // the usual variant
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}
