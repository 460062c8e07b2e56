package convert_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/convert"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// feed loads one file after another into a table.
type feed struct {
	t *testing.T
	convert.Rules
	store   store.Store
	files   int
	notices string // of the last file
}

// newFeed starts from a schema as a receipt has it, or from none.
func newFeed(t *testing.T, stored string, terms ...string) *feed {
	t.Helper()
	spec, err := partition.Parse(terms, "")
	require.NoError(t, err)
	f := &feed{t: t, Rules: convert.Rules{Partitions: spec, NewTable: stored == ""}, store: store.Open(t.TempDir())}
	if stored != "" {
		require.NoError(t, json.Unmarshal([]byte(stored), &f.Schema))
	}
	return f
}

func (f *feed) withTypes(types string) *feed {
	var err error
	f.Types, err = schema.ParseOverrides(types)
	require.NoError(f.t, err)
	return f
}

// try returns the file's rows, each with its folder as "/" if it has one.
func (f *feed) try(fields string, encoded ...kit.Raw) ([]kit.Row, error) {
	data := kit.File(record("R", fields), encoded...)
	conversion, err := openAvro(data, f.Rules)
	if err != nil {
		return nil, err
	}
	f.files++
	id := fmt.Sprint("id", f.files)
	files, err := conversion.Stage(f.t.Context(), convert.Target{Table: f.store, ID: id, FileSize: 1 << 20, Memory: 16 << 20})
	if err != nil {
		return nil, err
	}
	f.Schema = &conversion.Schema
	f.NewTable = false
	f.notices = strings.Join(conversion.Notices(), "\n")
	again, err := openAvro(data, f.Rules)
	require.NoError(f.t, err)
	require.Equal(f.t, schema.Fingerprint(f.Schema), schema.Fingerprint(&again.Schema), "the same file changes the schema again")

	var rows []kit.Row
	for i, file := range files {
		live := filepath.Join(f.store.Location(), fmt.Sprintf("%s-%d.parquet", id, i))
		require.NoError(f.t, os.Rename(filepath.Join(f.store.Location(), stage.Path(id, file.Staged)), live))
		for _, row := range kit.ReadParquet(f.t, live) {
			if folder := path.Dir(string(file.Path)); folder != "." {
				row["/"] = folder
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (f *feed) loads(fields string, encoded kit.Raw, want kit.Row) {
	f.t.Helper()
	rows, err := f.try(fields, encoded)
	require.NoError(f.t, err)
	assert.Equal(f.t, []kit.Row{want}, rows)
}

func (f *feed) refuses(fields string, encoded kit.Raw, message string) {
	f.t.Helper()
	_, err := f.try(fields, encoded)
	assert.ErrorContains(f.t, err, message)
}

func record(name, fields string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields)
}

// field spells a field of an Avro record, with further attributes such as "default":1.
func field(name, typ string, attributes ...string) string {
	if !strings.ContainsAny(typ, "[{") {
		typ = strconv.Quote(typ)
	}
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"name":%q,"type":%s`, name, typ)}, attributes...), ",") + "}"
}

func fields(each ...string) string { return strings.Join(each, ",") }

func decimalType(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

const (
	mayMillis = 1716202199123 // 2024-05-20 10:49:59.123 UTC
	mayMicros = mayMillis * 1000
	mayDay    = 19863
)

var nineFifty = []byte{0x03, 0xb6}
