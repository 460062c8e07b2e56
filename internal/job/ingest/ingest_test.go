package ingest_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/column"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/format/parquet"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
)

var sample = kit.File(kit.Record("R", "ts:long", "n:long"), kit.Encode(0, 1))

func newJob(t *testing.T, table string, terms ...string) (string, protocol.Job) {
	t.Helper()
	dir := kit.TempDir(t)
	kit.Put(t, dir+"/in/a.avro", 1, sample)
	job, err := settings.Job(t.Context(), pipeline.Table{Location: dir + "/" + table, PartitionBy: terms, Ingest: &pipeline.Ingest{Source: dir + "/in"}})
	require.NoError(t, err)
	return dir, job
}

func plan(t *testing.T, job protocol.Job) (ingest.Plan, error) {
	t.Helper()
	return ingest.PlanFromReceipts(t.Context(), ingest.StoresOf(job), protocol.ListInput{Job: job})
}

// parquetOf is a file with one row, in which one column is null.
func parquetOf(t *testing.T, name string, kind schema.Kind) []byte {
	t.Helper()
	row := schema.Of(schema.Struct, schema.Of(kind).Named(name))
	layout, err := parquet.NewLayout(row)
	require.NoError(t, err)
	var out bytes.Buffer
	shredder, w := layout.Shredder(), layout.NewWriter(&out)
	shredder.Load(column.Nulls(row.Arrow(), 1))
	require.NoError(t, w.WriteRowGroup([]parquet.Fragment{shredder.Shred([]int32{0})}))
	require.NoError(t, w.Close())
	return out.Bytes()
}

func TestFoldersThatCannotBecomeTheTable(t *testing.T) {
	long, x := parquetOf(t, "n", schema.Long), []byte("some text that is no Parquet")
	type files = map[string][]byte
	for _, c := range []struct {
		table string
		files files
		want  string
	}{
		{"t/dt=1", nil, "is a partition, not a table"},
		{"t/sub", files{"t/_millrace/log/0": x}, "lies inside"},
		{"t", files{"t/sub/_millrace/log/0": x}, "holds the Millrace table sub"},
		{"t", files{"t/_delta_log/0.json": x}, "a Delta table"},
		{"t/sub", files{"t/.hoodie/x": x}, "a Hudi table"},
		{"t", files{"t/metadata/v1.metadata.json": x}, "an Iceberg table"},
		{"t", files{"t/_spark_metadata/0": x}, "a Spark stream"},
		{"t", files{"t/day=1970-01-01/f": long}, "keys [day], but --partition-by gives [dt]"},
		{"t", files{"t/f": long}, "keys [], but"},
		{"t", files{"t/dt=19700101/f": long}, "would spell otherwise"},
		{"t", files{"t/dt=1970-01-01/f": long, "t/dt=1970-01-01/h=1/f": long}, "different partition keys"},
		{"t", files{"t/1970/f": long}, "not named key=value"},
		{"t", files{"t/dt=1970-01-01/f": x}, "dt=1970-01-01/f: "},
		{"t", files{"t/dt=1970-01-01/a": long, "t/dt=1970-01-01/b": parquetOf(t, "n", schema.Double)}, `"n" is double in dt=1970-01-01/b but long`},
		{"t", files{"t/dt=1970-01-01/a": parquetOf(t, "dt", schema.String)}, "as a column too"},
		{"t", files{"t/dt=1970-01-01/part-1716199200000-0123456789abcdef010000.parquet": long}, "but not their receipts"},
	} {
		dir, job := newJob(t, c.table, "dt=day(ts)")
		for name, data := range c.files {
			kit.Put(t, filepath.Join(dir, name), 0, data)
		}
		_, err := plan(t, job)
		assert.ErrorContains(t, err, c.want)
		assert.True(t, fault.IsSettings(err), c.want)
	}
}

func TestAnotherToolsFoldersAndFootersSetTheShape(t *testing.T) {
	dir, job := newJob(t, "t")
	for i, kind := range []schema.Kind{schema.Null, schema.Int, schema.Long, schema.Int} {
		kit.Put(t, fmt.Sprintf("%s/t/ts=%d/000000_0", dir, i), 0, parquetOf(t, "n", kind))
	}
	kit.Put(t, dir+"/t/_SUCCESS", 0, []byte("x"))
	kit.Put(t, dir+"/t/ts=0_$folder$", 0, nil)
	p, err := plan(t, job)
	require.NoError(t, err)
	assert.Equal(t, []string{"ts"}, p.Shape.Layout.Terms)
	assert.Equal(t, "struct<n: long>", p.Shape.Schema.String())
}

func TestAMissingPartitionColumnIsAMistakeOnlyIfNoFileHasIt(t *testing.T) {
	dir, job := newJob(t, "t", "other")
	kit.Put(t, dir+"/in/corrupt.avro", 0, []byte("x"))
	_, err := plan(t, job)
	assert.True(t, fault.IsSettings(err))
	assert.ErrorContains(t, err, `a.avro: there is no column "other" to partition by; the columns are: ts, n`)

	kit.Put(t, dir+"/in/b.avro", 2, kit.File(kit.Record("R", "other:int")))
	_, err = plan(t, job)
	assert.NoError(t, err)
}

// meddling is a source in which something happens when a file is opened.
type meddling struct {
	store.Store
	do func() error
}

func (m meddling) OpenVersion(ctx context.Context, name string, size int64, version string) (store.Reader, error) {
	r, err := m.Store.OpenVersion(ctx, name, size, version)
	if err != nil {
		return nil, err
	}
	return r, m.do()
}

func TestWhatHappensToAFileWhileItIsRead(t *testing.T) {
	for name, c := range map[string]struct {
		do   func(file string) error
		want string // "" if the file waits
	}{
		"it grows":         {func(f string) error { return os.WriteFile(f, append(sample, 0), 0o666) }, ""},
		"it is cut":        {func(f string) error { return os.Truncate(f, 10) }, ""},
		"it is deleted":    {os.Remove, ""},
		"the source goes":  {func(f string) error { return os.RemoveAll(filepath.Dir(f)) }, "read the source folder"},
		"access is denied": {func(string) error { return os.ErrPermission }, ingest.ErrUnreadable.Error()},
	} {
		dir, job := newJob(t, "t")
		stores := ingest.StoresOf(job)
		log := table.In(stores.Table).Log
		require.NoError(t, log.Create(t.Context(), "t"))
		p, err := plan(t, job)
		require.NoError(t, err)
		in := protocol.ProcessInput{Job: job, File: p.Pending[0].FileVersion, Memory: 32 << 20}
		_, err = ingest.Process(t.Context(), stores, in, "id", nil)
		require.ErrorIs(t, err, receipts.ErrReplaced)

		first, err := log.Identity(t.Context())
		require.NoError(t, err)
		in.Job.Table.UUID, stores.Source = first.UUID, meddling{stores.Source, func() error { return c.do(dir + "/in/a.avro") }}
		result, err := ingest.Process(t.Context(), stores, in, "id", nil)
		if assert.Equal(t, c.want == "", result.Changed, name); c.want != "" {
			assert.ErrorContains(t, err, c.want, name)
		}
		assert.Nil(t, fault.AsFile(err), name)
		assert.Empty(t, kit.Tree(t, filepath.Join(dir, "t", stage.Root)), name)
	}
}

func TestALongListingTravelsInBoundedPages(t *testing.T) {
	table := store.Open(t.TempDir())
	var pending []discover.Found
	var want []ledger.FileVersion
	for i := range 1500 {
		f := ledger.FileVersion{Path: ledger.Path(fmt.Sprint(i, strings.Repeat("\xff", i/500*200)))}
		pending, want = append(pending, discover.Found{FileVersion: f}), append(want, f)
	}
	queue, err := ingest.Enqueue(t.Context(), table, "id", pending, 0)
	require.NoError(t, err)
	got := queue.Files
	state := ledger.State{}.Apply([]ledger.Commit{{Entries: []ledger.Entry{{FileVersion: want[700], Status: ledger.Consumed}}}})
	for taken := 0; queue.Rest != nil; {
		page, err := ingest.ReadPage(t.Context(), table, protocol.ReadInput{Cursor: *queue.Rest}, ingest.Ledger{State: state})
		require.NoError(t, err)
		queue, got, taken = page.Queue, append(got, page.Queue.Files...), taken+page.Taken
		size := 0
		for _, f := range queue.Files {
			size += ledger.Size(f)
		}
		assert.Less(t, size, protocol.MaxGroupSize)
		assert.EqualValues(t, 1, queue.Checked)
		assert.LessOrEqual(t, taken, 1)
	}
	assert.Equal(t, append(want[:700:700], want[701:]...), got)
}

func TestABackfillReadsEachPageOnceUnlessItHoldsAListedFile(t *testing.T) {
	table := store.Open(t.TempDir())
	var pending []discover.Found
	for i := range 5000 {
		pending = append(pending, discover.Found{FileVersion: ledger.FileVersion{Path: ledger.Path(fmt.Sprint(t.Name(), i))}})
	}
	queue, err := ingest.Enqueue(t.Context(), table, "id", pending, 0)
	require.NoError(t, err)
	pages, reads, taken := map[string][]byte{}, new(atomic.Int64), 0
	l := ingest.Ledger{Read: func(id string) ([]byte, error) {
		reads.Add(1)
		return pages[id], nil
	}}
	for batch := append(queue.Files, pending[4990].FileVersion); queue.Rest != nil; batch = queue.Files { // another run takes a late one
		var entries []ledger.Entry
		for _, f := range batch {
			entries = append(entries, ledger.Entry{FileVersion: f, Status: ledger.Consumed})
		}
		page := ledger.Pack(entries)[0]
		l.Head++
		pages[ledger.PageID(page)], l.Pages = page, append(l.Pages, ledger.PageRef{ID: ledger.PageID(page), Last: l.Head})
		next, err := ingest.ReadPage(t.Context(), table, protocol.ReadInput{Cursor: *queue.Rest}, l)
		require.NoError(t, err)
		queue, taken = next.Queue, taken+next.Taken
	}
	assert.Equal(t, 1, taken)
	assert.Len(t, pages, 20)
	assert.Less(t, reads.Load(), int64(25))
}

// stillOpen is a store whose files all have a writer.
type stillOpen struct{ store.Store }

func (stillOpen) Traits() store.Traits { return store.Traits{Width: 1, Leases: true} }

func (s stillOpen) Stat(ctx context.Context, name string) (store.Info, error) {
	info, err := s.Store.Stat(ctx, name)
	info.Writing = !info.Dir
	return info, err
}

func TestASweepDoesNotCountWhileALateFileIsOpen(t *testing.T) {
	dir, job := newJob(t, "out")
	job.Dates = &protocol.Dates{Pattern: "yyyy/MM/dd", LookBack: time.Hour, FullSweep: time.Hour}
	stores := ingest.StoresOf(job)
	stores.Source = stillOpen{stores.Source}
	p, err := ingest.MakePlan(t.Context(), stores, protocol.ListInput{Job: job}, ingest.Ledger{})
	require.NoError(t, errors.Join(err, p.NoteSweep(t.Context(), stores.Table, job)))
	assert.Equal(t, 1, p.Census.TooYoung)
	assert.NoDirExists(t, dir+"/out")
}
