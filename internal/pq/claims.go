package pq

import (
	"bytes"
	"context"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// This file checks the counts in a footer, for which the library allocates before it has seen what they count.

const (
	maxFooterItems = 4_000_000 // in all its lists: about 500,000 column chunks
	maxFields      = 200_000
	maxNesting     = 2 * math.MaxUint8 // a group that is required adds no level
)

var errFooterItems = fmt.Errorf("its lists claim more than %d items", maxFooterItems)

// countedLists is the library's own protocol, with a bound on the items of all lists.
type countedLists struct {
	thrift.TProtocol
	items int
}

func (c *countedLists) ReadListBegin(ctx context.Context) (thrift.TType, int, error) {
	kind, size, err := c.TProtocol.ReadListBegin(ctx)
	if c.items += size; err == nil && c.items > maxFooterItems {
		err = errFooterItems
	}
	return kind, size, err
}

// another makes a value of a type that the library does not export.
func another[T any](*T) *T { return new(T) }

// checkClaims parses a footer as the library will, up to where that builds a tree of the schema.
func checkClaims(footer []byte) error {
	raw := another(metadata.FileMetaData{}.FileMetaData)
	in := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, nil)
	lists := &countedLists{TProtocol: in}
	if err := raw.Read(context.Background(), lists); lists.items > maxFooterItems {
		return errFooterItems // without what the library wraps it in
	} else if err != nil {
		return err
	}
	if len(raw.Schema) > maxFields {
		return fmt.Errorf("its schema has more than %d fields", maxFields)
	}
	type group struct{ left, path int }
	open, paths := []group{{left: 1}}, 0
	for i, field := range raw.Schema {
		for len(open) > 1 && open[len(open)-1].left == 0 {
			open = open[:len(open)-1]
		}
		parent := &open[len(open)-1]
		own := group{int(field.GetNumChildren()), parent.path + len(field.Name) + 1}
		parent.left--
		switch open, paths = append(open, own), paths+own.path; {
		case own.left < 0 || own.left >= len(raw.Schema)-i:
			return fmt.Errorf("a group claims %d fields", own.left)
		case len(open) > maxNesting:
			return fmt.Errorf("its schema is nested more than %d deep", maxNesting)
		case paths > maxFooterSize:
			return fmt.Errorf("the paths of its columns take more than %d MB", maxFooterSize>>20)
		}
	}
	return nil
}
