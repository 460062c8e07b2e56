package toolmeta

import (
	"bytes"
	"encoding/base64"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/millrace-io/millrace/internal/data/schema"
)

// hintsKey is where Arrow-based writers, such as Polars and pyarrow, say which Arrow type each column has. DataFusion
// refuses a table in which some files call a column a large string and others say nothing, so the files that Millrace
// adds to such a table repeat what its files say. Those of its own tables have no hints.
const hintsKey = "ARROW:schema"

func encodeFields(fields ...arrow.Field) []byte {
	var out bytes.Buffer
	_ = ipc.NewWriter(&out, ipc.WithSchema(arrow.NewSchema(fields, nil))).Close() // a buffer takes any write
	return out.Bytes()
}

// decodeSchema returns nothing for bytes that are no schema, as a reader would ignore them.
func decodeSchema(data []byte) *arrow.Schema {
	if !soundSchema(data) {
		return nil
	}
	r, err := ipc.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil
	}
	defer r.Release()
	return r.Schema()
}

func decodeFields(data []byte) []arrow.Field {
	if s := decodeSchema(data); s != nil {
		return s.Fields()
	}
	return nil
}

// ReadHints gives a row's fields the Arrow types in a footer's keys, where those say more than the Parquet types do.
func ReadHints(row schema.Type, keys []KeyValue) {
	text, found := findKey(keys, hintsKey)
	if !found {
		return
	}
	data, _ := base64.StdEncoding.DecodeString(text)
	for _, f := range decodeFields(data) {
		if i := row.Find(f.Name); i >= 0 && f.Type.Fingerprint() != row.Fields[i].Arrow().Fingerprint() {
			row.Fields[i].Hint = encodeFields(arrow.Field{Name: f.Name, Type: f.Type, Nullable: true})
		}
	}
}

// WriteHints returns the footer keys that repeat a schema's hints. There are none if it has no hints.
func WriteHints(row schema.Type, root *pqschema.GroupNode) ([]KeyValue, error) {
	if !slices.ContainsFunc(row.Fields, func(f schema.Type) bool { return f.Hint != nil }) {
		return nil, nil
	}
	plain, err := pqarrow.FromParquet(pqschema.NewSchema(root), nil, nil)
	if err != nil {
		return nil, err
	}
	fields := plain.Fields()
	for i := range fields {
		fields[i].Metadata = arrow.Metadata{}
		if at := row.Find(fields[i].Name); at >= 0 {
			for _, hinted := range decodeFields(row.Fields[at].Hint) {
				fields[i].Type = hinted.Type
			}
		}
	}
	text := base64.StdEncoding.EncodeToString(encodeFields(fields...))
	return []KeyValue{{Key: hintsKey, Value: &text}}, nil
}
