package footer

import (
	"errors"
	"fmt"

	"github.com/millrace-io/millrace/internal/format/parquet/chunk"
	"github.com/millrace-io/millrace/internal/format/parquet/thrift"
)

// This file checks the counts in a footer, for which the library allocates before it has seen what they count.

const (
	maxFooterItems = 4_000_000 // in all its lists: about 500,000 column chunks
	maxFields      = 200_000
)

// SchemaSpan finds the schema in a footer. It goes through all of it, so that no count in it is more than its bytes hold.
func SchemaSpan(footer []byte) (from, to int, _ error) {
	const schemaField = 2
	c := thrift.Cursor{Data: footer}
	for id, kind := c.Field(0); kind != 0; id, kind = c.Field(id) {
		start := len(footer) - len(c.Data)
		c.Skip(kind, 0)
		if id == schemaField && kind == thrift.KindList {
			from = start
			to = len(footer) - len(c.Data)
		}
	}
	switch {
	case c.Items > maxFooterItems:
		return 0, 0, fmt.Errorf("its lists claim more than %d items", maxFooterItems)
	case c.Err != nil:
		return 0, 0, c.Err
	case to == 0:
		return 0, 0, errors.New("it has no schema")
	}
	return from, to, checkTree(thrift.Cursor{Data: footer[from:to]})
}

func checkTree(c thrift.Cursor) error {
	const nameField, childrenField = 4, 5
	count, kind := c.List()
	if count > maxFields || kind != thrift.KindStruct {
		return fmt.Errorf("its schema is no list of up to %d fields", maxFields)
	}
	type group struct{ left, path int }
	open := []group{{left: 1}}
	paths := 0
	for i := range int(count) {
		for len(open) > 1 && open[len(open)-1].left == 0 {
			open = open[:len(open)-1]
		}
		open[len(open)-1].left--
		own := group{path: open[len(open)-1].path + 1}
		for id, kind := c.Field(0); kind != 0; id, kind = c.Field(id) {
			switch {
			case id == nameField && kind == thrift.KindBinary:
				own.path += len(c.Take(c.Uvarint()))
			case id == childrenField && kind == thrift.KindI32:
				own.left = int(int32(c.Varint()))
			default:
				c.Skip(kind, 0)
			}
		}
		open = append(open, own)
		paths = paths + own.path
		switch {
		case own.left < 0 || own.left >= int(count)-i:
			return fmt.Errorf("a group claims %d fields", own.left)
		case len(open) > chunk.MaxNesting:
			return fmt.Errorf("its schema is nested more than %d deep", chunk.MaxNesting)
		case paths > maxFooterSize:
			return fmt.Errorf("the paths of its columns take more than %d MB", maxFooterSize>>20)
		}
	}
	return c.Err
}
