package compact_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// textTable makes a table with two small files in each partition.
func textTable(t *testing.T, partitions ...string) string {
	root := filepath.Join(kit.TempDir(t), "table")
	for _, p := range partitions {
		for _, name := range []string{"000000_0", "000001_0"} {
			kit.Put(t, filepath.Join(root, p, name), 0, []byte("row\n"))
		}
	}
	return root
}

func look(t *testing.T, root string, job protocol.CompactJob) (compact.Preview, error) {
	if job.TargetSize = 1 << 20; job.Format == "" {
		job.Format = protocol.Text
	}
	return compact.DryRun(t.Context(), store.Open(root), job)
}

// planInput gives a text table receipts, and returns what its first page is planned from.
func planInput(t *testing.T, root string) (store.Store, protocol.PlanInput) {
	created := table.At(root)
	require.NoError(t, created.Log.Create(t.Context(), "name"))
	identity, err := created.Log.Identity(t.Context())
	require.NoError(t, err)
	job := protocol.CompactJob{Table: protocol.Table{UUID: identity.UUID}, Format: protocol.Text, TargetSize: 1 << 20}
	return created.Store, protocol.PlanInput{Job: job}
}

func planned(t *testing.T, root string, job protocol.CompactJob) []string {
	t.Helper()
	plan, err := look(t, root, job)
	require.NoError(t, err)
	return partitionsOf(plan)
}

func pathsOf(troubles []protocol.Trouble) (paths []string) {
	for _, trouble := range troubles {
		paths = append(paths, string(trouble.Path))
	}
	return paths
}

func partitionsOf(plan compact.Preview) (partitions []string) {
	for _, m := range plan.Merges {
		partitions = append(partitions, string(m.Partition))
	}
	return partitions
}

func TestBounds(t *testing.T) {
	for _, c := range []struct{ from, to, inside, outside string }{
		{"20240520", "2024-05-21", "20240520 20240521", "20240519 20240522 __HIVE_DEFAULT_PARTITION__"},
		{"20240520", "20240521", "2024-05-20 2024-05-21", "2024-05-19 2024-05-22 backup"},
		{"2024-05-20", "2024-05-20", "2024-05-20-00 2024-05-20-23-45 2024052023", "2024-05-19-23 2024-05-21-00"},
		{"2024-05-20", "20240520", "2024-05-20T23%3A59%3A59.5 2024-5-20", "2023 2024-04 2024-5-2"},
		{"2024-05-20-10", "", "2024-05-20-10 2024-05-21-00", "2024-05-20-09"},
		{"", "2024-05", "20231231 20240531", "20240601"},
		{"9", "100", "09 10 100", "101 8 90000"},
		{"2001", "300000", "2001 195001 200101", "2000 300001"},
		{"1000", "2001", "2001", "195001 200101"},
		{"2024-05-01", "2024-05-31", "2024.05.20 20240520T100000Z 2024-05-20T10Z 2024-05-20_eu 2024-05-20-10-00-00-000", "2024.06.01"},
		{"de", "fr", "de es fr", "at us"},
	} {
		keyed := func(values string) []string { return strings.Fields("k=" + strings.ReplaceAll(values, " ", " k=")) }
		root := textTable(t, keyed(c.inside+" "+c.outside)...)
		assert.ElementsMatch(t, keyed(c.inside), planned(t, root, protocol.CompactJob{From: c.from, To: c.to}))
	}
}

func TestAValueThatCannotBeComparedWithABoundIsNamed(t *testing.T) {
	for value, job := range map[string]protocol.CompactJob{
		"dt=2024-05-20": {To: "20240431"}, "region=eu": {LastDays: 7}, "dt=20240520": {To: "2024051925"}, "year=24/month=6": {To: "20240520"},
	} {
		plan, err := look(t, textTable(t, value), job)
		require.NoError(t, err)
		assert.Empty(t, plan.Merges)
		require.Len(t, plan.Left, 1)
		assert.Contains(t, plan.Left[0].Cause, "cannot be compared with the bound")
	}
}

func TestLastDays(t *testing.T) {
	for _, c := range []struct{ now, zone, inside, outside string }{
		{"2024-05-20T23:59:59Z", "", "dt=20240518 dt=20240520", "dt=20240517"},
		{"2024-05-20T23:59:59Z", "Asia/Tokyo", "dt=20240519 dt=20240521", "dt=20240518"},
		{"2024-03-02T00:00:00Z", "", "year=2024/month=2/day=29 year=2024/month=3/day=2", "year=2024/month=2/day=28"},
		{"2025-01-01T12:00:00Z", "", "month=2024-12 month=2025-01", "month=2024-11"},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		require.NoError(t, err)
		root := textTable(t, strings.Fields(c.inside+" "+c.outside)...)
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(now)) // the bubble's clock starts in 2000
			assert.Equal(t, strings.Fields(c.inside), planned(t, root, protocol.CompactJob{LastDays: 2, Timezone: c.zone}))
		})
	}
}

func TestWhere(t *testing.T) {
	root := textTable(t, "dt=20240511/hour=09/c=a%2Fb", "dt=20240511/hour=10/c=x", "dt=20240519/hour=09/c=x", "dt=20240519/hour=11/c=x")
	where := func(terms ...string) []string { return planned(t, root, protocol.CompactJob{Where: terms}) }
	assert.Equal(t, []string{"dt=20240511/hour=09/c=a%2Fb", "dt=20240519/hour=09/c=x"}, where("HOUR=9"))
	assert.Equal(t, []string{"dt=20240511/hour=10/c=x", "dt=20240519/hour=09/c=x"}, where("hour=9", "hour=10", "c=x"))
	assert.Len(t, where("c=a/b"), 1)
	assert.Empty(t, where("hour=12"))

	_, err := look(t, root, protocol.CompactJob{Where: []string{"huor=9"}})
	require.ErrorContains(t, err, `does not have the partition key "huor": its keys are [dt, hour, c]`)
	flat := textTable(t, ".")
	_, err = look(t, flat, protocol.CompactJob{From: "20240520"})
	require.ErrorContains(t, err, "does not have a partition key")
	assert.Equal(t, []string{"."}, planned(t, flat, protocol.CompactJob{}))
}

func TestOnlyFinishedOldSmallDataFilesArePlanned(t *testing.T) {
	root := textTable(t, "k=1", "k=1/_temporary/0", "k=1/.hive-staging", "k=2/HIVE_UNION_SUBDIR_1", "k=4.tmp", "scripts")
	for _, name := range []string{
		"_SUCCESS", ".000000_0.crc", ".part-0-1.inprogress.a1", "part-0-2.inprogress.a1", "Flume.17.tmp", "a._COPYING_", "k_$folder$", "young",
	} {
		kit.Put(t, filepath.Join(root, "k=1", name), 0, []byte("row\n"))
	}
	kit.Put(t, filepath.Join(root, "k=1/large"), 0, make([]byte, 1<<19))
	require.NoError(t, os.Chtimes(filepath.Join(root, "k=1/young"), time.Now(), time.Now()))
	require.NoError(t, os.Symlink("000000_0", filepath.Join(root, "k=1/link")))
	require.NoError(t, os.Symlink("k=1", filepath.Join(root, "k=3")))
	before := kit.Snapshot(t, root)

	plan, err := look(t, root, protocol.CompactJob{MinAge: time.Minute})
	require.NoError(t, err)
	require.Len(t, plan.Merges, 2)
	assert.Len(t, plan.Merges[0].Inputs, 2)
	assert.EqualValues(t, "k=2/HIVE_UNION_SUBDIR_1", plan.Merges[1].Partition)
	assert.Equal(t, 1, plan.Found.TooYoung)
	assert.Equal(t, "[{k=3 it is a link or a special file } {k=4.tmp its name says that it is still being written } "+
		"{scripts it is a folder that is not named key=value, so not a partition } "+
		"{k=1/link it is a link or a special file }]", fmt.Sprint(plan.Left))
	assert.Equal(t, before, kit.Snapshot(t, root))
}

func TestFilesOfNoBytesAreNamedAndNoFault(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"k=1/000003_0", "k=2/alone.parquet", "k=2/_SUCCESS"} {
		kit.Put(t, filepath.Join(root, name), 0, nil)
	}
	for _, name := range []string{"k=1/a.parquet", "k=1/b.parquet"} {
		kit.Put(t, filepath.Join(root, name), 0, kit.Parquet{Rows: 1}.Bytes(t))
	}
	plan, err := look(t, root, protocol.CompactJob{Format: protocol.Parquet})
	require.NoError(t, err)
	assert.Equal(t, []string{"k=1/000003_0", "k=2/alone.parquet"}, pathsOf(plan.Empty))
	assert.Empty(t, plan.Left)
	require.Len(t, plan.Merges, 1)
	assert.Len(t, plan.Merges[0].Inputs, 2)

	root = textTable(t, ".")
	kit.Put(t, filepath.Join(root, "000002_0"), 0, nil)
	kit.Put(t, filepath.Join(root, "000003_0.lzo"), 0, nil)
	plan, err = look(t, root, protocol.CompactJob{})
	require.NoError(t, err)
	assert.Equal(t, []string{"000003_0.lzo"}, pathsOf(plan.Empty))
	assert.Empty(t, plan.Left)
	require.Len(t, plan.Merges, 1)
	assert.Len(t, plan.Merges[0].Inputs, 3, "an empty text file is merged like any other")
}

func TestPermissionsKeepFilesApartAndCodecsDoNot(t *testing.T) {
	root := t.TempDir()
	for i, codec := range []compress.Compression{compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Gzip, compress.Codecs.Zstd} {
		data := kit.Parquet{Rows: 100, Properties: []parquet.WriterProperty{parquet.WithCompression(codec)}}.Bytes(t)
		kit.Put(t, filepath.Join(root, fmt.Sprint("part-0-", i)), i, data)
	}
	require.NoError(t, os.Chmod(filepath.Join(root, "part-0-3"), 0o400))
	plan, err := look(t, root, protocol.CompactJob{Format: protocol.Parquet})
	require.NoError(t, err)
	require.Len(t, plan.Merges, 1)
	assert.Equal(t, []any{3, "gzip", 1}, []any{len(plan.Merges[0].Inputs), plan.Merges[0].Codec, plan.Found.Mixed})

	_, err = look(t, root, protocol.CompactJob{Format: protocol.Parquet, SortBy: []protocol.SortTerm{{Column: "tags"}}})
	require.ErrorContains(t, err, `no column "tags" to sort by; outside lists and maps they have: name, seq`)
}

func TestTablesThatOthersKeepAreRefusedFromInsideToo(t *testing.T) {
	for sign, want := range map[string]string{
		"_delta_log/00000000000000000000.json": "a Delta table",
		"metadata/00001-a1.metadata.json":      "an Iceberg table",
		".hoodie/hoodie.properties":            "a Hudi table",
		"_spark_metadata/0":                    "a Spark stream",
	} {
		root := textTable(t, "data/k=1")
		kit.Put(t, filepath.Join(root, sign), 0, nil)
		for _, folder := range []string{"", "data", "data/k=1", ".."} {
			_, err := look(t, filepath.Join(root, folder), protocol.CompactJob{})
			require.ErrorContains(t, err, want, folder)
			assert.True(t, fault.IsSettings(err))
		}
	}
	for _, c := range []struct{ sign, table, want string }{
		{"k=1/delta_0000001_0000001_0000/bucket_00000", "", "a transactional Hive table"},
		{"k=1/base_0000005/000000_0", "k=1/base_0000005", "a transactional Hive table"},
		{"k=1/part-00000-0b1c8e0e-4c5f-4d3b-9c52-0123456789ab_00003.c000.snappy.parquet", "", "a bucketed Spark table"},
		{"_metadata", "", "a Parquet summary file"},
		{"k=1/_started_123", "", "Databricks"},
		{"k=1/_millrace/log/0", "", "holds the Millrace table k=1"},
		{"_millrace/log/0", "sub", "which is a Millrace table"},
		{"k=1/h=2 3/a", "k=1/h=2 3", "/table --where k=1 --where 'h=2 3'"},
	} {
		root := textTable(t, "k=1")
		kit.Put(t, filepath.Join(root, c.sign), 0, nil)
		_, err := look(t, filepath.Join(root, c.table), protocol.CompactJob{})
		require.ErrorContains(t, err, c.want)
	}
}

func TestPlansComeInBoundedPagesThatMissNoPartition(t *testing.T) {
	var partitions []string
	for i := range 330 {
		partitions = append(partitions, fmt.Sprintf("a=%d/b=%s%d", i%9+5, strings.Repeat("é", i%2*120), i))
	}
	files := store.Open(textTable(t, partitions...))
	in := protocol.PlanInput{Job: protocol.CompactJob{Format: protocol.Text, TargetSize: 1 << 20}}
	plan, err := compact.Plan(t.Context(), files, in, "run-0")
	require.NoError(t, err)
	assert.Equal(t, protocol.PlanResult{NeedsTable: true}, plan)
	assert.NoDirExists(t, filepath.Join(files.Location(), receipts.Folder))

	log := table.In(files).Log
	require.NoError(t, log.Create(t.Context(), "name"))
	first, err := log.Identity(t.Context())
	require.NoError(t, err)
	var got []string
	for in.Job.Table.UUID = first.UUID; !in.Scan.Done; in.Scan = plan.Scan {
		plan, err = compact.Plan(t.Context(), files, in, fmt.Sprint("run-", len(got)))
		require.NoError(t, err)
		encoded, err := json.Marshal(plan)
		require.NoError(t, err)
		assert.Less(t, len(encoded), 100<<10)
		assert.LessOrEqual(t, len(plan.Tasks), 100)
		for _, task := range plan.Tasks {
			got = append(got, string(task.Partition))
		}
	}
	assert.ElementsMatch(t, partitions, got)
}

type listCounter struct {
	store.Store
	entries atomic.Int64
}

func (c *listCounter) List(ctx context.Context, dir string) ([]store.Info, error) {
	infos, err := c.Store.List(ctx, dir)
	c.entries.Add(int64(len(infos)))
	return infos, err
}

func TestALongPlanListsEachFolderOnceAndOutlivesASweep(t *testing.T) {
	var partitions []string
	for i := range 1200 {
		partitions = append(partitions, []string{fmt.Sprintf("a=%d/b=0", i), fmt.Sprintf("a=5/b=%d", i+1)}[i%2])
	}
	root := textTable(t, partitions...)
	for _, sweepAt := range []int{-1, 700} {
		files := &listCounter{Store: store.Open(root)}
		log := table.In(files).Log
		require.NoError(t, log.Create(t.Context(), "name"))
		first, err := log.Identity(t.Context())
		require.NoError(t, err)
		in := protocol.PlanInput{Job: protocol.CompactJob{Table: protocol.Table{UUID: first.UUID}, Format: protocol.Text, TargetSize: 1 << 20}}
		var got []string
		for !in.Scan.Done {
			if len(got) == sweepAt {
				require.NoError(t, os.RemoveAll(filepath.Join(root, stage.Root)))
			}
			plan, err := compact.Plan(t.Context(), files, in, fmt.Sprint("run-", len(got)))
			require.NoError(t, err)
			for _, task := range plan.Tasks {
				got = append(got, string(task.Partition))
			}
			in.Scan = plan.Scan
			assert.LessOrEqual(t, len(in.Scan.Rest), 2)
		}
		assert.Equal(t, slices.Sorted(slices.Values(partitions)), slices.Sorted(slices.Values(got)))
		if sweepAt < 0 {
			assert.Less(t, files.entries.Load(), int64(601+1200+2400+10))
		}
	}
}
