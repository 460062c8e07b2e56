// Package foreign is the old name of what package hive and a table's Format now do.
package foreign

import (
	"context"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/hive"
	"github.com/millrace-io/millrace/internal/table/tableformat"
)

// Guard is Format.GuardAll.
func Guard(ctx context.Context, table store.Store) error { return hive.Open(table).GuardAll(ctx) }

// Visible is the filter of Format.Walk.
//
//go:fix inline
func Visible(name string, dir bool) bool { return hive.Visible(name, dir) }

// Table is [tableformat.Contents].
type Table tableformat.Contents

// Inspect is Format.Inspect.
func Inspect(ctx context.Context, table store.Store, skip string) (*Table, error) {
	found, err := hive.Open(table).Inspect(ctx, skip)
	return (*Table)(found), err
}

// Admit is Format.Admit.
func (t *Table) Admit(table store.Store, spec partition.Spec) error {
	return hive.Open(table).Admit((*tableformat.Contents)(t), spec)
}
