// Package csv reads CSV and TSV straight into Arrow's buffers.
//
// [Format] is the way in. A file is read in these steps:
//
//   - Its first rows give its layout: the delimiter, the header, and any title above that (head.go, layout.go, header.go).
//   - The header's names are bound to the columns of the schema (columns.go).
//   - A survey settles how each column spells numbers and dates (survey.go, number.go, date.go).
//   - One goroutine finds where the rows end (split.go, body.go), and any number decode them (cells.go, decoder.go, values.go).
//
// With no schema, sample.go infers one. Package record decides what becomes of a bad row.
package csv

import (
	"io"
	"regexp"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/compression"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Format is delimited text as a [format.Format] and a [format.Inferrer].
type Format struct{}

var usualEnding = regexp.MustCompile(`(?i)\.(csv|tsv|psv|tab)$`)

// Name implements [format.Format].
func (Format) Name() string { return "csv" }

// Aliases implements [format.Format].
func (Format) Aliases() []string { return []string{"tsv"} }

// Match implements [format.Format].
func (Format) Match(path string) bool { return usualEnding.MatchString(compression.TrimEnding(path)) }

// Check implements [format.Format].
func (f Format) Check(given format.Options) error {
	err := given.Only(f.Name(), "schema", "mode", "epoch-unit", "types", "rescue", "max-bad-records", "encoding",
		"delimiter", "quote", "header", "null", "date-format", "timestamp-format", "decimal-comma")
	if err != nil {
		return err
	}
	if schema.NamesFile(given.Schema) {
		given.Schema = "" // it is checked once it has been read
	}
	_, err = newSettings(format.Config{Options: given})
	return err
}

// Infer implements [format.Format].
func (f Format) Infer(file io.ReaderAt, size int64, config format.Config) (*schema.Type, error) {
	opened, err := f.Open(file, size, config)
	if err != nil {
		return nil, err
	}
	return opened.Schema(), nil
}

// Open implements [format.Format].
func (Format) Open(file io.ReaderAt, size int64, config format.Config) (format.File, error) {
	s, err := newSettings(config)
	if err != nil {
		return nil, err
	}
	start, err := readHead(file, size, s)
	if err != nil {
		return nil, err
	}
	found, err := findLayout(start, s)
	if err != nil {
		return nil, err
	}
	bound, err := bind(found, s)
	if err != nil {
		return nil, err
	}
	conventions, err := newSurvey(found, bound, s, func() (*record.Text, error) { return record.OpenText(file, size, config) })
	if err != nil {
		return nil, err
	}
	reading := &record.Reading{Config: config}
	addNotices(reading, found, bound, s)
	codec, err := reading.NewCodec(bound.row, func() record.Decoder { return newDecoder(found, bound, s, conventions, reading) })
	if err != nil {
		return nil, err
	}
	rows := newBody(start.whole(), found, s.limits, reading.AddNotice)
	return surveyedFile{File: record.NewFile(start.text, rows, codec), survey: conventions}, nil
}

// surveyedFile is a file that also fails if its survey does.
type surveyedFile struct {
	*record.File
	survey *survey
}

// Verdict implements [rows.Input].
func (f surveyedFile) Verdict() error {
	if err := f.survey.failure(); err != nil {
		return err
	}
	return f.File.Verdict()
}
