// Handler is the millrace command with a handler that loads each file into a warehouse, for which a folder of JSON
// lines stands here. The table's folder then holds only the ledger.
//
//	go run ./examples/handler ingest ./landing ./ledger --handler warehouse
package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/millrace-io/millrace/cli"
	"github.com/millrace-io/millrace/pipeline"
)

func main() {
	pipeline.RegisterHandler("warehouse", load)
	os.Exit(cli.Main(os.Args[1:]))
}

// load may be given a file again. Its key names the load, so a second one replaces the first.
func load(_ context.Context, file pipeline.File, rows array.RecordReader) error {
	folder := cmp.Or(os.Getenv("WAREHOUSE"), "warehouse") // passwords belong here too: settings go into Temporal's history
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	out, err := os.CreateTemp(folder, ".loading-")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	for err == nil && rows.Next() {
		err = array.RecordToJSON(rows.RecordBatch(), out)
	}
	if err := errors.Join(err, rows.Err(), out.Sync(), out.Close()); err != nil {
		return err
	}
	return os.Rename(out.Name(), filepath.Join(folder, file.Key+".jsonl"))
}
