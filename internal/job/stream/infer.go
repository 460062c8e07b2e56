package stream

import (
	"cmp"
	"context"
	"slices"

	"github.com/millrace-io/millrace/internal/format/avro"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format"
	"github.com/millrace-io/millrace/internal/format/json"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/source"
)

func configOf(in protocol.SplitInput, known *schema.Type) format.Config {
	config := ingest.ConfigOf(in.Job.Job, in.Shape)
	config.Known = known
	return config
}

// inferColumns reads some splits, and returns the known columns with those that their records add.
func inferColumns(ctx context.Context, in protocol.SplitInput, known *schema.Type) (*schema.Type, error) {
	config := configOf(in, known)
	sample, err := json.NewSample(config)
	if err != nil {
		return nil, err
	}
	s := &sampler{ctx: ctx, sample: sample, recordsPath: config.RecordsPath}
	if err := readSplits(ctx, in, s); err != nil {
		return nil, err
	}
	if err := sample.CheckEnvelopes(); err != nil {
		return nil, err
	}
	columns := cmp.Or(sample.Columns(), new(schema.Of(schema.Struct)))
	for _, writerSchema := range s.writerSchemas {
		if program, err := avro.Compile([]byte(writerSchema), config.Limits); err == nil { // else its records say why
			columns = new(schema.Evolve(*columns, program.Schema(), false))
		}
	}
	return columns, nil
}

// sampler is the [source.Output] that shows JSON records to a sample.
type sampler struct {
	ctx         context.Context
	sample      *json.Sample
	recordsPath string

	writerSchemas []string // of the Avro records
}

func (s *sampler) Record(r source.Record) error {
	switch {
	case r.Avro != "" && !slices.Contains(s.writerSchemas, r.Avro):
		s.writerSchemas = append(s.writerSchemas, r.Avro)
	case !isJSON(&r):
	case s.recordsPath == "":
		s.sample.AddRecord(r.Value)
	default:
		_ = json.EachRecord(r.Value, s.recordsPath, func(inner []byte) error { // a bad one is met when the rows are staged
			s.sample.AddRecord(inner)
			return nil
		})
	}
	return s.ctx.Err()
}

func (s *sampler) Batch(arrow.RecordBatch) error { return s.ctx.Err() }
