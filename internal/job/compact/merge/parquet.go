package merge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/millrace-io/millrace/internal/base/parallel"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/job/compact/merge/extsort"
	"github.com/millrace-io/millrace/internal/protocol"
)

// parquetFormat copies columns with their levels, so that no value passes through another type.
type parquetFormat struct {
	sortBy  []protocol.SortTerm
	classic bool
	memory  int64
	scratch func() (*os.File, error)
}

func (p parquetFormat) batchSize() int64 { return min(p.memory/128, 2<<20) }

func footerOf(in source) (*parquet.Footer, error) {
	f, err := parquet.ReadFooter(in, in.size)
	if errors.Is(err, parquet.ErrNotParquet) {
		err = fmt.Errorf("%w; if the table holds text, give --format text", err)
	}
	return f, unreadable(err)
}

func (p parquetFormat) sniff(in source) (Traits, error) {
	f, err := footerOf(in)
	if err == nil {
		err = unreadable(f.CheckCopy())
	}
	if err == nil && len(p.sortBy) > 0 {
		err = unreadable(f.CheckSort())
	}
	if err != nil {
		return Traits{}, err
	}
	t := Traits{Kind: f.Kind(), Codec: f.Codec(), Rows: f.Rows(), Ending: ".parquet", Indexes: f.Indexes()}
	if ending := path.Ext(in.name); slices.Contains([]string{".parq", ".pq", ".pqt"}, ending) {
		t.Ending = ending // readers of such a table look for it
	}
	if len(p.sortBy) > 0 {
		t.Columns = f.Columns()
	}
	return t, nil
}

func (parquetFormat) ending(plan Plan) string { return plan.Ending }

// eachBatch keeps the errors of take apart from those of the file.
func (p parquetFormat) eachBatch(ctx context.Context, f *parquet.Footer, in source, take func(*parquet.Batch) error) error {
	var taken error
	err := f.Read(in, p.batchSize(), func(b *parquet.Batch) error {
		taken = cmp.Or(take(b), ctx.Err())
		return taken
	})
	return cmp.Or(taken, unreadable(err))
}

func (p parquetFormat) read(ctx context.Context, in source) (total sum, err error) {
	f, err := footerOf(in)
	if err != nil {
		return total, err
	}
	checksum := parquet.NewChecksum(len(p.sortBy) > 0)
	err = p.eachBatch(ctx, f, in, func(b *parquet.Batch) error {
		checksum.Take(b)
		return nil
	})
	total.rows, total.value = checksum.Sum()
	total.kind = f.Kind()
	return total, err
}

// item is the start of an input, or else some of its rows.
type item struct {
	footer *parquet.Footer
	rows   *parquet.Batch
}

// write decodes on one goroutine while another encodes.
func (p parquetFormat) write(ctx context.Context, out io.Writer, plan Plan, each eachInput) (total sum, err error) {
	group, ctx := errgroup.WithContext(ctx)
	items, checksum := make(chan item, 4), parquet.NewChecksum(len(p.sortBy) > 0)
	send := func(it item) error {
		select {
		case items <- it:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	group.Go(func() error {
		err := parallel.Catch(func() error {
			return each(func(in source) error {
				f, err := footerOf(in)
				if err != nil {
					return err
				}
				kind := f.Kind()
				if cmp.Or(total.kind, kind) != kind {
					return fmt.Errorf("%s is not of the kind that it was planned as", in.name)
				}
				total.kind = kind
				if err := send(item{footer: f}); err != nil {
					return err
				}
				return p.eachBatch(ctx, f, in, func(b *parquet.Batch) error {
					checksum.Add(b)
					return send(item{rows: b})
				})
			})
		})
		if err == nil {
			close(items) // only then, so that the encoder never takes a failure for the end
		}
		return err
	})
	group.Go(func() error { return parallel.Catch(func() error { return p.encode(ctx, out, plan, items) }) })
	err = group.Wait()
	total.rows, total.value = checksum.Sum()
	return total, err
}

func (p parquetFormat) encode(ctx context.Context, out io.Writer, plan Plan, items <-chan item) error {
	next := func() (it item, more bool) {
		select {
		case it, more = <-items:
		case <-ctx.Done():
		}
		return it, more
	}
	first, more := next()
	if !more {
		return ctx.Err()
	}
	options := parquet.CopyOptions{Codec: cmp.Or(plan.Codec, "snappy"), Rows: plan.Rows, Memory: p.memory, Classic: p.classic, Indexes: plan.Indexes}
	sorter := &extsort.Sorter{Memory: p.memory / 3, Scratch: p.scratch}
	defer sorter.Close()
	if len(p.sortBy) > 0 {
		options.Order, options.Memory = first.footer.NewOrder(p.sortBy), p.memory-sorter.Memory
	}
	copier := first.footer.NewCopier(out, options)
	var err error
	for it := first; more && err == nil; it, more = next() {
		if it.footer != nil {
			err = copier.Include(it.footer)
			continue
		}
		err = copier.Count(it.rows)
		switch {
		case err != nil:
		case options.Order != nil:
			err = options.Order.Split(it.rows, sorter.Add)
		default:
			err = copier.Write(it.rows)
		}
	}
	if err = cmp.Or(err, ctx.Err()); err == nil && options.Order != nil {
		err = p.drain(ctx, sorter, first.footer, copier)
	}
	if err != nil {
		return err
	}
	return copier.Close()
}

func (p parquetFormat) drain(ctx context.Context, sorter *extsort.Sorter, like *parquet.Footer, copier *parquet.Copier) error {
	batch, size := like.NewBatch(), int64(0)
	err := sorter.Drain(func(row []byte) error {
		if err := batch.AppendRow(row); err != nil {
			return err
		}
		if size += int64(len(row)); size < p.batchSize() {
			return nil
		}
		full := batch
		batch, size = like.NewBatch(), 0
		return cmp.Or(copier.Write(full), ctx.Err())
	})
	if err != nil || batch.Rows == 0 {
		return err
	}
	return copier.Write(batch)
}
