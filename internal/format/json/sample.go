package json

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/record"
)

// Sample works out columns from JSON records. It implements [format.Sample].
type Sample struct {
	config   format.Config
	root     *shape
	observer observer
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
	rules, err := rulesOf(config)
	if err != nil {
		return nil, err
	}
	return &Sample{
		config:   config,
		root:     knownShape(rules.Schema, place{}, 0, &rules),
		observer: observer{maxDepth: min(maxInferredDepth, int(config.Limits.Filled().SchemaDepth))},
	}, nil
}

// AddFile implements [format.Sample]. Its error may also be that of [Sample.CheckEnvelopes].
func (s *Sample) AddFile(file io.ReaderAt, size, maxBytes int64) error {
	if !s.root.canLearn() {
		return nil
	}
	text, err := record.OpenTextWithJunk(file, size, s.config)
	if err != nil {
		return err
	}
	records := splitterFor(text, s.config)
	for maxBytes > 0 {
		value, _, err := records.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return text.Blame(err)
		}
		s.AddRecord(value)
		maxBytes -= int64(len(value))
	}
	return s.CheckEnvelopes()
}

// AddRecord looks at one row, which with --records is one that [EachRecord] gave. It passes over a bad one.
func (s *Sample) AddRecord(value []byte) {
	o := &s.observer
	attempt(func() {
		o.begin(value)
		o.pass()
		o.end()
		o.begin(value)
		o.observe(s.root)
	})
	o.buf = nil
}

// Columns implements [format.Sample].
func (s *Sample) Columns() *schema.Type {
	return new(resolve(s.root, s.observer.maxDepth, s.config.KeepsNullFields))
}

// pagingName matches the fields that an API's answer has beside its rows.
var pagingName = regexp.MustCompile(`(?i)^[_@]?(odata\..*|(next|prev|page|paging|pagination|per_?page|has_?more).*|total(_?(count|results|pages))?|count|cursor|offset|limit|meta(data)?|links)$`)

// CheckEnvelopes returns a fault of the settings if the first columns of a table would come from nothing but envelopes. It
// would otherwise get one row a file, for good.
func (s *Sample) CheckEnvelopes() error {
	isMeant := s.config.Schema != "" || s.config.RecordsPath != "" || s.config.Selected
	if isMeant || s.config.Known != nil && len(s.config.Known.Fields) > 0 {
		return nil
	}
	rows := s.root.envelopedRows()
	if rows == nil {
		return nil
	}
	return fault.Settingsf("the records look like envelopes, with their rows in the field %q: take those with --records %s, "+
		"or say with --records %s that each envelope is meant to be one row", rows.name, fault.ShellWord(rows.name), wholeValue)
}

// envelopedRows returns the field that holds the rows, if the records are envelopes: an array of objects with nothing beside it
// but paging, or Kafka Connect's payload beside its schema.
func (s *shape) envelopedRows() *shape {
	fields := slices.DeleteFunc(slices.Clone(s.fields), func(f *shape) bool { return f.known != nil || pagingName.MatchString(f.name) })
	if len(fields) == 2 && fields[1].name == "schema" {
		slices.Reverse(fields)
	}
	switch {
	case slices.ContainsFunc(s.fields, func(f *shape) bool { return f.known != nil && f.lastObject > 0 }): // --types names a field of them
	case len(fields) == 2 && fields[0].name == "schema" && fields[1].name == "payload" && fields[0].kinds|fields[1].kinds == objects:
		return fields[1]
	case len(fields) != 1 || fields[0].kinds != arrays:
	case fields[0].item.kinds == objects, fields[0].item.kinds == 0 && strings.EqualFold(fields[0].name, "records"):
		return fields[0]
	}
	return nil
}
