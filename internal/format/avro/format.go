package avro

import (
	"io"
	"path"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
)

// Format is Avro's object container file as a [format.Format].
type Format struct{}

// Name implements [format.Format].
func (Format) Name() string { return format.Avro }

// Aliases implements [format.Format].
func (Format) Aliases() []string { return nil }

// Match implements [format.Format].
func (Format) Match(name string) bool { return strings.EqualFold(path.Ext(name), ".avro") }

// Check implements [format.Format].
func (Format) Check(given format.Options) error {
	if given.Schema != "" || given.Mode != "" || given.Epoch != "" {
		return fault.Settingsf("schema, mode and epoch-unit are for the formats jsonl and csv: an Avro file has its own schema")
	}
	return given.Only(format.Avro, "types")
}

// Infer implements [format.Format]. The schema is in the file's header.
func (f Format) Infer(file io.ReaderAt, size int64, config format.Config) (*schema.Type, error) {
	opened, err := f.Open(file, size, config)
	if err != nil {
		return nil, err
	}
	return opened.Schema(), nil
}

// Open implements [format.Format].
func (Format) Open(file io.ReaderAt, size int64, config format.Config) (format.File, error) {
	reader, err := newReader(file, size, config.Limits, config.Zone)
	if err != nil {
		return nil, err
	}
	if config.Wanted != nil {
		reader.Program = reader.Program.only(config.Wanted)
	}
	return reader, nil
}

// Tally implements [format.File]. It counts nothing: after a bad row the next cannot be found, so the file fails.
func (*Reader) Tally() format.Tally { return format.Tally{} }

// Verdict implements [format.File]. A file whose every block was decoded is good.
func (*Reader) Verdict() error { return nil }
