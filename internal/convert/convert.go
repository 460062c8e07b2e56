// Package convert turns one Avro file into staged Parquet: it decodes, routes, casts and shreds on every core, and
// keeps the rows in their order.
package convert

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/millrace-io/millrace/internal/avro"
	"github.com/millrace-io/millrace/internal/cast"
	"github.com/millrace-io/millrace/internal/column"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/parallel"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/pq"
	"github.com/millrace-io/millrace/internal/schema"
	"github.com/millrace-io/millrace/internal/stage"
	"github.com/millrace-io/millrace/internal/store"
)

// Rules say what becomes of a file's rows.
type Rules struct {
	Partitions   partition.Spec
	Schema       *schema.Type // the table's; nil if it has none yet
	Widen        bool
	SourceColumn string
	Transforms   []Transform
}

// File is a source file whose header has been read and found to suit the rules.
type File struct {
	// Schema is the table's schema once it has taken the file.
	Schema schema.Type

	name    string
	reader  *avro.Reader
	row     schema.Type // the file's columns, then the source column if there is one, as the transforms leave them
	steps   []step
	extra   bool
	binding *partition.Binding
	cast    cast.Func
}

// Open reads a file's header. name is what the source column holds.
func Open(in io.ReaderAt, size int64, name string, rules Rules) (*File, error) {
	reader, err := avro.NewReader(in, size)
	if err != nil {
		return nil, err
	}
	f := &File{name: strings.ToValidUTF8(name, "\uFFFD"), reader: reader, row: reader.Program.Schema()}
	if extra := rules.SourceColumn; extra != "" {
		if f.row.Find(extra) >= 0 {
			return nil, fault.Filef(fault.Schema, "the source column %q has the name of one of the file's own", extra).In(extra, 0)
		}
		f.row.Fields, f.extra = append(slices.Clip(f.row.Fields), schema.Of(schema.String).Named(extra)), true
	}
	for _, t := range rules.Transforms {
		s, err := newStep(t, f.row)
		if err != nil {
			return nil, err
		}
		f.steps, f.row = append(f.steps, s), s.out
	}
	if f.row, err = rules.Partitions.Mark(f.row); err != nil {
		return nil, err
	}
	f.Schema = schema.Evolve(*cmp.Or(rules.Schema, new(schema.Of(schema.Struct))), f.row, rules.Widen)
	if f.binding, err = rules.Partitions.Bind(f.row, f.Schema); err != nil {
		return nil, err
	}
	f.cast = cast.New(f.row, f.Schema)
	if size := f.Schema.EncodedSize(); size > schema.MaxEncodedSize {
		return nil, fault.Filef(fault.Limit, "the table's schema would have %d columns and take %d KB; the limit is %d KB",
			f.Schema.Leaves(), size>>10, schema.MaxEncodedSize>>10)
	}
	return f, nil
}

// route casts a batch and groups its rows by folder.
func (f *File) route(b avro.Batch, router *partition.Router) (arrow.ArrayData, []partition.Group, error) {
	rows, err := f.transform(b)
	if err != nil || rows.Len() == 0 {
		return nil, nil, err
	}
	stored, misfit := f.cast(rows)
	if misfit != nil {
		return nil, nil, f.locate(b, misfit)
	}
	groups, err := router.Route(rows, stored)
	return stored, groups, f.locate(b, err)
}

func (f *File) transform(b avro.Batch) (rows arrow.ArrayData, err error) {
	rows = f.withSource(b.Rows)
	for i := 0; err == nil && i < len(f.steps) && rows.Len() > 0; i++ {
		rows, err = f.steps[i].apply(rows)
	}
	return rows, f.locate(b, err)
}

// locate places a fault in its block. After a transform only the batch is known, so it names that one's first.
func (f *File) locate(b avro.Batch, err error) error {
	if bad := fault.AsFile(err); bad != nil && len(f.steps) > 0 {
		bad.Row = 0
	}
	return b.Locate(err)
}

// batchSize shrinks a size in bytes of the file's own columns, so that a batch stays within it with the table's.
func (f *File) batchSize(size int64) int {
	own := f.reader.Program.Schema().Leaves()
	cells := max(f.Schema.Leaves(), own)
	if f.extra {
		cells += len(f.name) / 8
	}
	return max(int(size)/cells*own, 1)
}

// withSource adds the source column to a batch.
func (f *File) withSource(rows arrow.ArrayData) arrow.ArrayData {
	if !f.extra {
		return rows
	}
	fields := append(rows.DataType().(*arrow.StructType).Fields(), arrow.Field{Type: arrow.BinaryTypes.String})
	children := append(slices.Clip(rows.Children()), column.Repeat(f.name, rows.Len()))
	return column.New(arrow.StructOf(fields...), rows.Len(), 0, children, nil)
}

// Target says where and how a file is staged.
type Target struct {
	Table    store.Store
	ID       string
	FileSize int64
	Memory   int64
	Progress func(rows, bytes int64) // told the totals so far, from one goroutine; may be nil
}

// Stage writes all the file's rows and returns the staged files. After an error, nothing is left staged.
func (f *File) Stage(ctx context.Context, t Target) (files []stage.File, err error) {
	layout, err := pq.NewLayout(f.Schema)
	if err != nil {
		return nil, fault.Filef(fault.Unsupported, "%v", err)
	}
	sink := stage.NewSink(ctx, stage.Options{Table: t.Table, ID: t.ID, Layout: layout, FileSize: t.FileSize, Memory: t.Memory})
	err = parallel.Catch(func() (err error) {
		if err = newPipeline(f, sink, t.Progress).run(ctx); err == nil {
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
