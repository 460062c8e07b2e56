// Package json reads JSON records straight into Arrow's buffers, and infers their schema.
//
// [Format] is the way in for files, and [NewCodec] for the records of a stream. A [Splitter] finds the records in a text, or
// an unpacker those inside envelopes, and a [Decoder] reads one at a time. Package record decides what becomes of a bad one.
//
// A [Sample] infers columns in two steps: an observer notes each value in a tree of shapes, and a resolver turns those into
// types. growth.go has the bounds on which a sample and a decoder must agree.
package json

import (
	"io"
	"regexp"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/compression"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Format is JSON lines as a [format.Format]. It also takes records that span lines, share a line or stand in one array.
type Format struct{}

var usualEnding = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)$`)

// Name implements [format.Format].
func (Format) Name() string { return format.JSONLines }

// Aliases implements [format.Format].
func (Format) Aliases() []string { return []string{"json", "ndjson"} }

// Match implements [format.Format].
func (Format) Match(path string) bool { return usualEnding.MatchString(compression.TrimEnding(path)) }

// Check implements [format.Format].
func (f Format) Check(given format.Options) error {
	return given.Only(f.Name(), "schema", "mode", "epoch-unit", "types", "rescue", "records", "max-bad-records", "encoding")
}

// Infer implements [format.Format]. The schema is in the config, but a file whose start cannot be read has none.
func (f Format) Infer(file io.ReaderAt, size int64, config format.Config) (*schema.Type, error) {
	opened, err := f.Open(file, size, config)
	if err != nil {
		return nil, err
	}
	return opened.Schema(), nil
}

// Open implements [format.Format].
func (Format) Open(file io.ReaderAt, size int64, config format.Config) (format.File, error) {
	codec, err := NewCodec(&record.Reading{Config: config})
	if err != nil {
		return nil, err
	}
	text, err := record.OpenTextWithJunk(file, size, config)
	if err != nil {
		return nil, err
	}
	return record.NewFile(text, splitterFor(text, config), codec), nil
}

// NewCodec returns the codec for a reading's JSON records. With neither a schema nor known columns it returns
// [format.ErrMustInfer].
func NewCodec(reading *record.Reading) (*record.Codec, error) {
	if reading.Schema == "" && reading.Known == nil {
		return nil, format.ErrMustInfer
	}
	rules, err := rulesOf(reading.Config)
	if err != nil {
		return nil, err
	}
	rules.notify = reading.AddNotice
	return reading.NewCodec(rules.columns(), func() record.Decoder { return NewDecoder(rules) })
}
