package parquet

import (
	"errors"
	"fmt"
	"math"
)

// This file checks the counts in a footer, for which the library allocates before it has seen what they count.

const (
	maxFooterItems = 4_000_000 // in all its lists: about 500,000 column chunks
	maxFields      = 200_000
	maxNesting     = 2 * math.MaxUint8 // a group that is required adds no level
)

// schemaSpan finds the schema in a footer. It goes through all of it, so that no count in it is more than its bytes hold.
func schemaSpan(footer []byte) (from, to int, _ error) {
	const schemaField = 2
	c := cursor{data: footer}
	for id, kind := c.field(0); kind != 0; id, kind = c.field(id) {
		start := len(footer) - len(c.data)
		if c.skip(kind, 0); id == schemaField && kind == kindList {
			from, to = start, len(footer)-len(c.data)
		}
	}
	switch {
	case c.items > maxFooterItems:
		return 0, 0, fmt.Errorf("its lists claim more than %d items", maxFooterItems)
	case c.err != nil:
		return 0, 0, c.err
	case to == 0:
		return 0, 0, errors.New("it has no schema")
	}
	return from, to, checkTree(cursor{data: footer[from:to]})
}

func checkTree(c cursor) error {
	const nameField, childrenField = 4, 5
	count, kind := c.list()
	if count > maxFields || kind != kindStruct {
		return fmt.Errorf("its schema is no list of up to %d fields", maxFields)
	}
	type group struct{ left, path int }
	open, paths := []group{{left: 1}}, 0
	for i := range int(count) {
		for len(open) > 1 && open[len(open)-1].left == 0 {
			open = open[:len(open)-1]
		}
		open[len(open)-1].left--
		own := group{path: open[len(open)-1].path + 1}
		for id, kind := c.field(0); kind != 0; id, kind = c.field(id) {
			switch {
			case id == nameField && kind == kindBinary:
				own.path += len(c.take(c.uvarint()))
			case id == childrenField && kind == kindI32:
				own.left = int(int32(c.varint()))
			default:
				c.skip(kind, 0)
			}
		}
		switch open, paths = append(open, own), paths+own.path; {
		case own.left < 0 || own.left >= int(count)-i:
			return fmt.Errorf("a group claims %d fields", own.left)
		case len(open) > maxNesting:
			return fmt.Errorf("its schema is nested more than %d deep", maxNesting)
		case paths > maxFooterSize:
			return fmt.Errorf("the paths of its columns take more than %d MB", maxFooterSize>>20)
		}
	}
	return c.err
}
