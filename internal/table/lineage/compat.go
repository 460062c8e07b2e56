package lineage

import "github.com/millrace-io/millrace/internal/store"

// Book is [History].
//
//go:fix inline
type Book = History

// NewBook is [NewHistory].
//
//go:fix inline
func NewBook(table store.Store) *History { return NewHistory(table) }
