// Package table is the handle on one table: its store, its log of receipts, and the check that it is still the table
// that a run began with. The packages below it say what a table is and how it changes.
package table

import (
	"context"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// Table is a handle on the table at a location. It holds no open file, and is safe for concurrent use.
type Table struct {
	Store store.Store
	Log   receipts.Log
}

// At returns a handle on a location, which need not hold a table. It reads nothing.
func At(location string) *Table { return In(store.Open(location)) }

// In is [At] for a store that is open already.
func In(files store.Store) *Table {
	return &Table{Store: files, Log: receipts.Log{Table: files}}
}

// Open returns a handle on the table that a run began with, or [receipts.ErrReplaced] if another, or none, is there now.
func Open(ctx context.Context, location, uuid string) (*Table, error) {
	t := At(location)
	if err := t.Log.Expect(ctx, uuid); err != nil {
		return nil, err
	}
	return t, nil
}
