// Package convert turns one file, or one split of a stream, into staged Parquet: it decodes, routes, casts and shreds on every core, and
// keeps the rows in their order.
package convert

import (
	"context"
	"io"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/base/limits"
	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/rows"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/avro"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// Rules say what becomes of a file's rows.
type Rules struct {
	Partitions   partition.Spec
	Schema       *schema.Type // the table's; nil if it has none yet
	Widen        bool
	SourceColumn string
	Transforms   []Transform
	Limits       limits.Limits
	Classic      bool // as in [parquet.Layout]
}

// File is an input whose start has been read and found to suit the rules.
type File struct {
	// Schema is the table's schema once it has taken the file.
	Schema schema.Type

	*mapping
	input  rows.Input
	rules  Rules
	others map[origin]*mapping // for the chunks of a stream or a pack that differ from the first
}

// origin is all that a mapping depends on.
type origin struct {
	schema *schema.Type
	name   string // if it goes into a column
}

// Grown says that a later chunk would change the table's schema, which is fixed once rows are staged. With this one
// in the rules, the input gets further.
type Grown struct{ Schema schema.Type }

func (*Grown) Error() string { return "the schema changes within the input" }

// Open reads the header of an Avro file. name is what the source column holds.
func Open(in io.ReaderAt, size int64, name string, rules Rules) (*File, error) {
	reader, err := avro.NewReader(in, size, rules.Limits)
	if err != nil {
		return nil, err
	}
	return New(reader, name, rules)
}

// New is [Open] for any input.
func New(input rows.Input, name string, rules Rules) (*File, error) {
	m, err := newMapping(input.Schema(), strings.ToValidUTF8(name, "\uFFFD"), rules)
	if err != nil {
		return nil, err
	}
	f := &File{Schema: m.table, mapping: m, input: input, rules: rules, others: map[origin]*mapping{}}
	f.rules.Schema = &f.Schema
	return f, nil
}

func (f *File) mappingOf(c rows.Chunk, name string) (m *mapping, err error) {
	from := origin{c.Schema(), f.name}
	if f.extra {
		from.name = strings.ToValidUTF8(name, "\uFFFD")
	}
	if from == (origin{f.source, f.name}) {
		return f.mapping, nil
	}
	if m = f.others[from]; m != nil {
		return m, nil
	}
	if m, err = newMapping(from.schema, from.name, f.rules); err != nil {
		return nil, err
	}
	if schema.Fingerprint(&m.table) != schema.Fingerprint(&f.Schema) {
		return nil, &Grown{m.table}
	}
	f.others[from] = m
	return m, nil
}

// Target says where and how a file is staged.
type Target struct {
	Table    store.Store
	ID       string
	FileSize int64
	Memory   int64
	Progress func(rows, bytes int64) // told the totals so far, from one goroutine; may be nil

	// A pack has further inputs. Next returns each with its name, and then nil; Done is told the rows of each, the first too.
	Next func(context.Context) (rows.Input, string, error)
	Done func(rows int64)
}

// Stage writes all the file's rows and returns the staged files. After an error, nothing is left staged.
func (f *File) Stage(ctx context.Context, t Target) (files []stage.File, err error) {
	layout, err := parquet.NewLayout(f.Schema)
	if err != nil {
		return nil, fault.Filef(fault.Unsupported, "%v", err)
	}
	layout.Classic = f.rules.Classic
	sink := stage.NewSink(ctx, stage.Options{
		Table: t.Table, ID: t.ID, Layout: layout, FileSize: t.FileSize, Memory: t.Memory, Limits: f.rules.Limits,
	})
	err = parallel.Catch(func() (err error) {
		if err = newPipeline(f, sink, t).run(ctx); err == nil {
			files, err = sink.Finish()
		}
		return err
	})
	sink.Abort()
	if err == nil {
		return files, nil
	}
	_ = t.Table.RemoveAll(context.WithoutCancel(ctx), stage.Path(t.ID, "")) // what stays is swept later
	return nil, err
}
