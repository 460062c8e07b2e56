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

// GuardAbove is Format.GuardAbove.
func GuardAbove(ctx context.Context, table store.Store) error {
	return hive.Open(table).GuardAbove(ctx)
}

// GuardRoot is Format.GuardRoot.
func GuardRoot(ctx context.Context, table store.Store) error { return hive.Open(table).GuardRoot(ctx) }

// GuardFolder is a part of Format.List.
func GuardFolder(ctx context.Context, table store.Store, entries []store.Info) error {
	return hive.GuardFolder(ctx, table, entries)
}

// IsData is a part of Format.List.
func IsData(name string) bool { return hive.IsData(name) }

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
