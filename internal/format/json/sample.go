package json

import (
	"errors"
	"io"
	"slices"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Sample works out columns from JSON records. It implements [format.Sample].
type Sample struct {
	config  format.Config
	columns schema.Type
}

// NewSample implements [format.Inferrer].
func (Format) NewSample(config format.Config) (format.Sample, error) {
	sample, err := NewSample(config)
	if err != nil {
		return nil, err
	}
	return sample, nil
}

// NewSample starts from config.Known.
func NewSample(config format.Config) (*Sample, error) {
	s := &Sample{config: config, columns: schema.Of(schema.Struct)}
	if config.Schema != "" {
		rules, err := rulesOf(config)
		s.columns = rules.Schema
		return s, err
	}
	if config.Known != nil {
		s.columns.Fields = slices.Clone(config.Known.Fields)
	}
	return s, nil
}

// AddFile implements [format.Sample].
func (s *Sample) AddFile(file io.ReaderAt, size, maxBytes int64) error {
	text, err := record.OpenText(file, size, s.config)
	if err != nil {
		return err
	}
	records := NewSplitter(text, s.config.Limits)
	for maxBytes > 0 {
		value, _, err := records.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return text.Blame(err)
		}
		s.AddRecord(value)
		maxBytes -= int64(len(value))
	}
	return nil
}

// AddRecord looks at one row's record. It passes over a bad one.
func (s *Sample) AddRecord(value []byte) {
	in := scanner{buf: value}
	attempt(func() {
		in.expect('{', "an object")
		for more := !in.skip('}'); more; more = in.more('}') {
			name := string(in.text("a field's name"))
			in.expect(':', "a colon")
			in.pass(0)
			if s.config.Schema == "" && s.columns.Find(name) < 0 {
				s.columns.Fields = append(s.columns.Fields, schema.Of(schema.String).Named(name))
			}
		}
	})
}

// Columns implements [format.Sample].
func (s *Sample) Columns() *schema.Type { return new(s.columns) }
