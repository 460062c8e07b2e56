package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// scatter writes small files of 10 rows into the partitions hour=0, hour=1 and so on, and returns the number of rows.
func (w *world) scatter(partitions, each int) int { return w.scatterMore(0, partitions, each) }

func (w *world) scatterMore(had, partitions, each int) int {
	for i := had * each; i < partitions*each; i++ {
		kit.Put(w, w.path(fmt.Sprintf("out/dt=20240520/hour=%d/part-%d.parquet", i/each, i)), i, kit.Parquet{First: i * 10, Rows: 10}.Bytes(w))
	}
	return partitions * each * 10
}

func (w *world) compact(flags ...string) *process {
	return w.start(append([]string{"compact", "out", "--min-age=0"}, flags...)...)
}

func (w *world) dataFiles() []string { return kit.DataFiles(w, w.path("out")) }

func (w *world) matches(pattern string) int {
	found, err := filepath.Glob(w.path(pattern))
	require.NoError(w, err)
	return len(found)
}

func (w *world) isTidy() {
	w.Helper()
	assert.Empty(w, kit.Tree(w, w.path("out/_millrace/staging")))
}

func TestCompactPlansMergesAndThenHasNothingToDo(t *testing.T) {
	w := newWorld(t)
	rows := w.scatter(3, 20)
	for _, name := range []string{"_SUCCESS", "_temporary/0/part-9", ".part-0.parquet.crc", ".other.crc"} {
		w.write("out/dt=20240520/hour=0/"+name, "")
	}
	before := kit.Tree(t, w.dir)
	w.compact("--dry-run").exits(0).says("dt=20240520/hour=2  20 ").says("would merge 60 files into 3")
	assert.Equal(t, before, kit.Tree(t, w.dir))
	w.compact("--to=2024-05-19").exits(0).says("no chosen partition has files")
	w.compact("--to=").exits(2).warns("is empty")
	assert.NoDirExists(t, w.path("out/_millrace"))

	w.compact("--from=2024-05-20", "--where=hour=0").exits(0).says("dt=20240520/hour=0  20            1 ").says("merged 20 files into 1")
	w.compact().exits(0).says("1 other ").says("total               41            3 ")
	merged := w.dataFiles()
	assert.Equal(t, []string{".other.crc", "_SUCCESS", "_temporary/0/part-9", filepath.Base(merged[0])}, kit.Tree(t, w.path("out/dt=20240520/hour=0")))
	for i, row := range kit.ReadTable(t, w.path("out")) {
		require.Equal(t, i, row["seq"])
	}
	w.holdsOnce(rows)
	w.isTidy()

	receipts := kit.Tree(t, w.path("out/_millrace"))
	w.compact().exits(0).says("nothing to do in 3 partitions with 3 files")
	assert.Equal(t, merged, w.dataFiles())
	assert.Equal(t, receipts, kit.Tree(t, w.path("out/_millrace")))
}

func TestALargePartitionTakesSeveralMergesAndRounds(t *testing.T) {
	w := newWorld(t)
	rows := w.scatter(1, 120)
	assert.Greater(t, w.compact("--target-size=12KB", "--json").exits(0).number("merges"), 8)
	assert.Less(t, len(w.dataFiles()), 5)
	w.compact("--target-size=12KB").exits(0).says("nothing to do")
	w.holdsOnce(rows)

	w.remove("out")
	w.scatter(1, 120)
	w.compact("--files=7").exits(0).says("merged 120 files into 7")
	w.compact("--files=7").exits(0).says("nothing to do")
	w.holdsOnce(rows)
}

func TestCompactInAWarehouseAndItsDDL(t *testing.T) {
	w := newWorld(t)
	w.scatter(1, 2)
	require.NoError(t, os.MkdirAll(w.path("warehouse/logs.db"), 0o777))
	require.NoError(t, os.Rename(w.path("out"), w.path("warehouse/logs.db/clicks")))
	w.start("compact", "logs.clicks").exits(1).warns("give --warehouse")
	w.start("compact", "logs.clicks", "--warehouse=warehouse").exits(0).says("logs.clicks: merged 2 files into 1")
	w.start("ddl", "logs.clicks", "--warehouse=warehouse").exits(0).says("CREATE EXTERNAL TABLE IF NOT EXISTS `logs`.`clicks` (\n" +
		"  `seq` BIGINT,\n  `name` STRING,\n  `tags` ARRAY<INT>\n)\nPARTITIONED BY (`dt` STRING, `hour` STRING)\nSTORED AS PARQUET\n" +
		"LOCATION 'file://" + w.path("warehouse/logs.db/clicks") + "';\nMSCK REPAIR TABLE `logs`.`clicks`;\n")
	w.start("ddl", "logs.clicks", "--readers").exits(0).says("union_by_name")
	w.start("ddl", "unknown").exits(2).warns("knows no table of that name")
	w.start("compact", "warehouse/logs.db/clicks/dt=20240520").exits(2).warns("clicks --where dt=20240520")
}

func TestABadFileOrPartitionDoesNotStopTheOthers(t *testing.T) {
	w := newWorld(t)
	rows := w.scatter(4, 5)
	damaged := kit.Parquet{Rows: 10}.Bytes(t)
	copy(damaged[4:], strings.Repeat("\xff", 20))
	kit.Put(t, w.path("out/dt=20240520/hour=0/pages"), 0, damaged)
	w.write("out/dt=20240520/hour=1/notes", "no Parquet")
	p := w.compact("--where=hour=0", "--where=hour=1").exits(3).says("merged 10 files into 2").says("2 left alone")
	p.warns(`left alone dt=20240520/hour=0/pages: column "seq"`).warns("left alone dt=20240520/hour=1/notes: it is not a Parquet file")
	assert.FileExists(t, w.path("out/dt=20240520/hour=0/pages"))
	w.holdsOnce(rows)

	w = &world{TB: t, dir: kit.TempDir(t), env: []string{"E2E_NOT_ROOT=1"}}
	rows = w.scatter(3, 50) // the first partition alone has more merges than may fail in a row
	require.NoError(t, os.Chmod(filepath.Dir(w.dir), 0o755))
	require.NoError(t, filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(path, 0o777)) }))
	require.NoError(t, os.Chmod(w.path("out/dt=20240520/hour=0"), 0o555))
	require.NoError(t, os.Chmod(w.path("out/dt=20240520/hour=1"), 0))
	w.compact("--files=25").exits(1).says("merged 50 files into 25").says("2 failed").warns("not compacted dt=20240520/hour=0: ").warns("not compacted dt=20240520/hour=1: ")
	for hour := range 2 {
		require.NoError(t, os.Chmod(w.path(fmt.Sprint("out/dt=20240520/hour=", hour)), 0o777))
	}
	w.isTidy()
	w.compact("--files=1").exits(0).says("merged 125 files into 3")
	w.holdsOnce(rows)
}

// The receipts' tests crash at every single step. This kills the real process as each phase shows on disk.
func TestCompactKilledInEachPhase(t *testing.T) {
	w := newWorld(t)
	var partitions, rows int
	for i, sign := range []string{
		"out/_millrace/staging/*/.plan", "out/_millrace/staging/*/.manifest", "out/_millrace/log/????????????",
		"out/*/*/*-merged.parquet", "out/_millrace/log/*.*-*", "out/_millrace/log/*.done",
	} {
		rows, partitions = w.scatterMore(partitions, partitions+3, 60), partitions+3
		before := w.matches(sign)
		p := w.compact("--concurrency=1")
		for ended := false; !ended && w.matches(sign) <= before; {
			select {
			case <-p.done:
				ended = true
			case <-time.After(200 * time.Microsecond):
			}
		}
		_ = p.cmd.Process.Kill()
		if <-p.done; i%2 == 1 {
			w.remove(stateDir)
		}
	}
	w.compact().exits(0)
	w.holdsOnce(rows)
	assert.Len(t, w.dataFiles(), partitions)
}

func TestCompactTerminatedAndInterrupted(t *testing.T) {
	w := newWorld(t)
	const partitions = 60
	rows, c := w.scatter(partitions, 3), w.host()
	awaitMerges := func(n int) {
		n += w.matches("out/*/*/*-merged.parquet")
		w.await("merges", func() bool { return w.matches("out/*/*/*-merged.parquet") >= n })
	}
	p := w.compact("--concurrency=1")
	awaitMerges(1)
	require.NoError(t, c.TerminateWorkflow(t.Context(), protocol.TableID("out"), "", "test"))
	awaitMerges(2)
	require.NoError(t, c.TerminateWorkflow(t.Context(), w.awaitRunning(c, protocol.CompactWorkflow), "", "test"))
	p.exits(1).warns("terminated")

	p = w.compact("--concurrency=1")
	awaitMerges(2)
	p.signal(syscall.SIGINT).exits(1).warns("interrupted")
	w.holdsOnce(rows)
	w.compact().exits(0)
	w.holdsOnce(rows)
	assert.Len(t, w.dataFiles(), partitions)
}

func TestTwoCompactionsAtOnce(t *testing.T) {
	for name, second := range map[string]string{"one Temporal": stateDir, "two Temporals": "other-state"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			rows := w.scatter(12, 20)
			a, b := w.compact(), w.compact("--files=2", "--state-dir", second)
			a.exits(0)
			b.exits(0)
			w.holdsOnce(rows)
			assert.LessOrEqual(t, len(w.dataFiles()), 24)
			w.isTidy()
		})
	}
}

func TestIngestAForeignWriterAndCompactionInOnePartition(t *testing.T) {
	w := newWorld(t)
	const settings = "tables: [{location: out, ingest: {source: in, every: 1s, max_files: 4}, compact: {every: 1s, min_age: 0s, files: 1}}]"
	w.land("0.avro", 0, 10)
	w.ingest().exits(0)
	p, next := w.serve(settings), 1
	for ; next < 31 || strings.Count(p.stderr.String(), "msg=compacted") < 4; next += 2 {
		w.land(fmt.Sprint(".", next), next, 10)
		require.NoError(t, os.Rename(w.path(fmt.Sprint("in/.", next)), w.path(fmt.Sprint("in/", next, ".avro"))))
		kit.Put(t, w.path("out/.in-progress"), 0, kit.Parquet{First: next*10 + 10, Rows: 10}.Bytes(t))
		require.NoError(t, os.Rename(w.path("out/.in-progress"), w.path(fmt.Sprint("out/part-", next, ".parquet"))))
		time.Sleep(250 * time.Millisecond)
		require.Less(t, next, 2000, "no compaction ran")
	}
	p.signal(syscall.SIGINT).exits(0)
	assert.NotRegexp(t, "WARN|ERROR", p.stderr.String())
	w.ingest().exits(0)
	w.compact("--files=1").exits(0)
	w.holdsOnce(next * 10)
	assert.Len(t, w.dataFiles(), 2, "one for each schema")
}

func TestACompactionThatLeavesTheSettingsLosesItsSchedule(t *testing.T) {
	w := newWorld(t)
	p := w.serve(`tables: [{location: out, timezone: Asia/Tokyo, compact: {cron: "30 3 29 2 *"}}]`).says("out: compacts ")
	described, err := p.client().ScheduleClient().GetHandle(t.Context(), "millrace/out/compact").Describe(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "02-28 18:30", described.Info.NextActionTimes[0].UTC().Format("01-02 15:04"))
	p.signal(syscall.SIGTERM).exits(0)

	p = w.serve(`tables: [{location: out, ingest: {source: in, cron: "30 3 29 2 *"}}]`)
	_, err = p.client().ScheduleClient().GetHandle(t.Context(), "millrace/out/compact").Describe(t.Context())
	require.Error(t, err)
}

func TestACompactedTableThatLostItsReceiptsIsNotFilledAgain(t *testing.T) {
	w := newWorld(t)
	w.landMany(3, 10)
	w.ingest().exits(0)
	w.compact().exits(0).says("merged 3 files into 1")
	w.ingest().exits(0).says("nothing to do")
	w.remove("out/_millrace")
	w.ingest().exits(2).warns("but not their receipts")
	w.holdsOnce(30)
}

func TestSortingByAColumnThatOnlyLaterPartitionsHave(t *testing.T) {
	w := newWorld(t)
	w.landMany(2, 10)
	w.ingest("--partition-by=dt=format(ts, yyyyMMdd),hour=format(ts, HH)").exits(0)
	w.remove("out/_millrace")
	for i := range 2 {
		kit.Put(t, w.path(fmt.Sprint("out/dt=20240521/hour=00/", i)), i, kit.Parquet{First: 20 + i*10, Rows: 10}.Bytes(t))
	}
	w.compact("--sort-by=absent").exits(2).warns("they have: name, sensor, seq, ts")
	w.compact("--sort-by=name").exits(0).says("merged 6 files into 3")
	w.holdsOnce(40)
}

func TestATableThatAnotherToolTookOverIsNotChanged(t *testing.T) {
	w := newWorld(t)
	w.landMany(3, 10)
	w.ingest("--max-files=2").exits(0)
	w.write("out/_delta_log/00000000000000000000.json", "{}")
	before := kit.Tree(t, w.path("out"))
	w.compact().exits(2).warns("is a Delta table")
	w.ingest().exits(2).warns("is a Delta table")
	assert.Equal(t, before, kit.Tree(t, w.path("out")))
}
