// Package json reads JSON records of a known schema straight into Arrow's buffers.
//
// [Format] is the way in for files, and [NewCodec] for the records of a stream. A [Splitter] finds the records in a text,
// and a [Decoder] reads one at a time. Package record decides what becomes of a bad one.
package json

import (
	"cmp"
	"io"
	"regexp"
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Format is JSON lines as a [format.Format]. It also takes records that span lines, share a line or stand in one array.
type Format struct{}

var usualEnding = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.gz|\.gzip)?$`)

// schemaHint tells a user what a schema may be.
const schemaHint = "an .avsc file, or columns such as 'id BIGINT, tags ARRAY<STRING>'"

// Name implements [format.Format].
func (Format) Name() string { return format.JSONLines }

// Aliases implements [format.Format].
func (Format) Aliases() []string { return []string{"json", "ndjson"} }

// Match implements [format.Format].
func (Format) Match(path string) bool { return usualEnding.MatchString(path) }

// Check implements [format.Format].
func (Format) Check(given format.Options) error {
	if given.Schema == "" {
		return fault.Settingsf("the format jsonl needs a schema: %s", schemaHint)
	}
	return nil
}

// Infer implements [format.Format]. The schema is the user's, but a file whose start cannot be read has none.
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
	text, err := record.OpenText(file, size, config)
	if err != nil {
		return nil, err
	}
	return record.NewFile(text, NewSplitter(text, config.Limits), codec), nil
}

// NewCodec returns the codec for JSON records of the schema in a reading's options.
func NewCodec(reading *record.Reading) (*record.Codec, error) {
	rules, err := rulesOf(reading.Config)
	if err != nil {
		return nil, err
	}
	return reading.NewCodec(rules.Schema, func() record.Decoder { return NewDecoder(rules) })
}

func rulesOf(config format.Config) (Rules, error) {
	if config.Schema == "" {
		return Rules{}, fault.Settingsf("JSON records need a schema: %s", schemaHint)
	}
	row, err := record.ParseSchema(config.Schema)
	if err != nil {
		return Rules{}, fault.Settingsf("the schema: %v", err)
	}
	// Spark's users have the column for bad records in their schemas. The codec adds it if the mode needs it.
	if i := row.Find(format.CorruptColumn); i >= 0 {
		row.Fields = slices.Concat(row.Fields[:i], row.Fields[i+1:])
	}
	zone, err := partition.LoadZone(cmp.Or(config.Zone, "UTC"))
	if err != nil {
		return Rules{}, err
	}
	return Rules{Schema: row, Zone: zone, Epoch: config.Epoch, Declared: record.IsAvroSchema(config.Schema), Limits: config.Limits}, nil
}
