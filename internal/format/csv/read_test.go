package csv_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/csv"
)

type options = format.Options

// result is a file as it was read. Each row has its values with a bar between them, and ∅ for a null.
type result struct {
	schema *schema.Type
	rows   []string
	tally  format.Tally
}

func (r result) notices() string { return strings.Join(r.tally.Notices, "\n") }

func sampleOf(config format.Config, texts ...string) (*schema.Type, error) {
	sample, err := csv.Format{}.NewSample(config)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		if err := sample.AddFile(strings.NewReader(text), int64(len(text)), 1<<30); err != nil {
			return nil, err
		}
	}
	return sample.Columns(), nil
}

// load reads a file as a job does: if the known columns do not suffice, it takes a sample and starts again.
func load(text string, config format.Config) (result, error) {
	r, err := read(text, config)
	if !errors.Is(err, format.ErrMustInfer) {
		return r, err
	}
	config.Known, err = sampleOf(config, text)
	if err != nil {
		return r, err
	}
	return read(text, config)
}

func read(text string, config format.Config) (result, error) {
	if config.Mode == "" {
		config.Mode = format.FailFast
	}
	f, err := csv.Format{}.Open(strings.NewReader(text), int64(len(text)), config)
	if err != nil {
		return result{}, err
	}
	r := result{schema: f.Schema()}
	err = decodeAll(f, func(b rows.Batch) error {
		r.rows = append(r.rows, spell(b)...)
		return nil
	})
	r.tally = f.Tally()
	return r, err
}

func decodeAll(f format.File, emit func(rows.Batch) error) error {
	for {
		chunk, readErr := f.Chunk()
		if err := chunk.Decode(1<<20, emit); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return f.Verdict()
		}
		if readErr != nil {
			return readErr
		}
	}
}

func spell(b rows.Batch) []string {
	batch := array.NewStructData(b.Rows)
	all := make([]string, batch.Len())
	for i := range all {
		values := make([]string, batch.NumField())
		for j := range values {
			values[j] = "∅"
			if batch.Field(j).IsValid(i) {
				values[j] = strings.Clone(batch.Field(j).ValueStr(i))
			}
		}
		all[i] = strings.Join(values, "|")
	}
	return all
}

func mustLoad(t *testing.T, text string, o options) result {
	t.Helper()
	r, err := load(text, format.Config{Options: o})
	require.NoError(t, err, "%.200q", text)
	return r
}

// requireFault wants a file to fail with a fault of a kind, whose message has some parts.
func requireFault(t *testing.T, text string, o options, kind fault.Kind, parts ...string) {
	t.Helper()
	_, err := load(text, format.Config{Options: o})
	require.NotNil(t, fault.AsFile(err), "%.200q gave %v", text, err)
	require.Equal(t, kind, fault.AsFile(err).Kind, "%.200q gave %v", text, err)
	for _, part := range parts {
		require.ErrorContains(t, err, part, "%.200q", text)
	}
}
