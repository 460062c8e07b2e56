package convert

import (
	"io"

	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/avro"
)

// Open is [New] for an Avro file.
func Open(in io.ReaderAt, size int64, path string, rules Rules) (*File, error) {
	input, err := avro.Format{}.Open(in, size, format.Config{Limits: rules.Limits})
	if err != nil {
		return nil, err
	}
	return New(input, path, rules)
}
