package footer

import "github.com/millrace-io/millrace/internal/format/parquet/thrift"

// parseKnown is [parse] with no logical type that the library would refuse as unknown. It changes the data.
func parseKnown(data []byte) (*Footer, error) {
	from, to, err := SchemaSpan(data)
	if err != nil {
		return nil, err
	}
	untyped := hideUnknownTypes(data[from:to])
	f, err := parse(data)
	if err != nil {
		return nil, err
	}
	f.Untyped = untyped
	return f, nil
}

// hideUnknownTypes renumbers the Thrift field that holds such a type, so that the library skips it. It returns the names
// of the schema's fields that had one.
func hideUnknownTypes(schema []byte) (names []string) {
	const nameField, logicalField = 4, 10
	c := thrift.Cursor{Data: schema}
	count, _ := c.List()
	for range count {
		var name []byte
		header := c.Data
		for id, kind := c.Field(0); kind != 0; id, kind = c.Field(id) {
			switch {
			case id == nameField && kind == thrift.KindBinary:
				name = c.Take(c.Uvarint())
			case id == logicalField && kind == thrift.KindStruct && !isKnownType(c):
				renumber(header)
				names = append(names, string(name))
				c.Skip(kind, 0)
			default:
				c.Skip(kind, 0)
			}
			header = c.Data
		}
	}
	return names
}

// isKnownType looks at the union LogicalType of parquet.thrift, which has no member 9.
func isKnownType(c thrift.Cursor) bool {
	const first, reserved, geography = 1, 9, 18
	id, _ := c.Field(0)
	return id >= first && id <= geography && id != reserved
}

// renumber adds five to the number in a field's header, which is a difference in its first byte or else follows that.
func renumber(header []byte) {
	const shift = 5
	if header[0]>>4 == 0 {
		header[1] += 2 * shift
		return
	}
	header[0] += shift << 4
}
