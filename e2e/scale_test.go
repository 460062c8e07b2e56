//go:build integration

package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table"
	"github.com/millrace-io/millrace/internal/table/fileversion"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
)

var layouts = map[string]func(i int) string{
	"tree": func(i int) string {
		return time.Unix(1600000000+int64(i)*60, 0).UTC().Format("2006/01/02/15/events-20060102-1504.avro")
	},
	"flat": func(int) string { return rand.Text() + ".avro" },
}

// consume fills the source with empty files, and the receipts with a commit of each, as years of runs would.
func (w *world) consume(files int, name func(int) string) {
	w.land("first.avro", 0, 1)
	w.ingest().exits(0)
	log, source := table.At(w.path("out")).Log, store.Open(w.path("in"))
	var commits []ledger.Commit
	state, err := log.CatchUp(w.Context())
	for i := 1; err == nil && i < files; i++ {
		file := name(i)
		must(os.MkdirAll(filepath.Dir(w.path("in/"+file)), 0o777))
		must(os.WriteFile(w.path("in/"+file), nil, 0o666))
		info, statErr := source.Stat(w.Context(), file)
		must(statErr)
		commits = append(commits, ledger.Commit{
			ID: stage.NewID(fmt.Sprintf("%08x", i*2654435761%(1<<32))), Source: state.Sources[0],
			Entries: []ledger.Entry{{FileVersion: fileversion.Of(info), Status: ledger.Consumed, Rows: int64(i % 9973)}},
		})
		if len(commits) == 1000 || i == files-1 {
			_, err = log.Publish(w.Context(), state, commits, nil)
			require.NoError(w, err)
			state, err = log.CatchUp(w.Context())
			commits = nil
		}
	}
	require.NoError(w, err)
}

// BenchmarkIdle holds a whole command that finds nothing to do against find(1), which prints each file's size and time.
func BenchmarkIdle(b *testing.B) {
	for _, layout := range []string{"tree", "flat"} {
		for _, files := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(layout, "-", files), func(b *testing.B) {
				w := newWorld(b)
				w.env = []string{"E2E_PEAK=1"}
				w.consume(files, layouts[layout])
				var peak, tick, bare float64
				idle := func() {
					p := w.ingest("--memory=64MB").exits(0).says("nothing to do").says(",000 consumed before")
					peak = max(peak, p.peakMB())
				}
				syscall.Sync()
				b.ReportMetric(seconds(idle), "rebuild-s")
				for b.Loop() {
					tick += seconds(idle)
					bare += seconds(func() {
						require.NoError(b, exec.CommandContext(b.Context(), "find", w.path("in"), "-type", "f", "-printf", `%P %s %T@\n`).Run())
					})
				}
				b.ReportMetric(tick/float64(b.N), "tick-s")
				b.ReportMetric(tick/bare, "x-find")
				b.ReportMetric(peak, "peak-MB")
				checkHistories(b, w.host())
			})
		}
	}
}

// BenchmarkBacklog is a first run that faces many files of one row.
func BenchmarkBacklog(b *testing.B) {
	// With 64MB the concurrency is 1, at which a file that is in no pack waits for the commit of the one before.
	for _, flags := range [][]string{{"--pack", "--memory=64MB"}, {"--memory=512MB"}} {
		for _, files := range []int{10_000, 100_000} {
			b.Run(fmt.Sprint(flags[0], "-", files), func(b *testing.B) {
				w := newWorld(b)
				w.env = []string{"E2E_PEAK=1"}
				w.landMany(files, 1)
				for b.Loop() {
					b.StopTimer()
					w.remove("out")
					w.remove(stateDir)
					syscall.Sync()
					b.StartTimer()
					p := w.ingest(append(flags, "--json")...).exits(0)
					require.Equal(b, files, p.number("rows"))
					b.ReportMetric(p.peakMB(), "peak-MB")
				}
				b.ReportMetric(float64(b.N*files)/b.Elapsed().Seconds(), "files/s")
				checkHistories(b, w.host())
			})
		}
	}
}

// BenchmarkPartitions ingests two files that each have a row for every partition, and compacts the table.
func BenchmarkPartitions(b *testing.B) {
	for _, partitions := range []int{5000, 50_000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			w := newWorld(b)
			w.env = []string{"E2E_PEAK=1"}
			for i := range 2 {
				rows := make([]kit.Raw, partitions)
				for k := range rows {
					rows[k] = kit.Encode(0, fmt.Sprint(k), i*partitions+k)
				}
				kit.Put(b, w.path(fmt.Sprintf("in/%d.avro", i)), i, kit.File(readingSchema, rows...))
			}
			for b.Loop() {
				w.remove("out")
				var ingest, compact *process
				b.ReportMetric(seconds(func() { ingest = w.ingest("--partition-by=sensor", "--memory=64MB").exits(0) }), "ingest-s")
				b.ReportMetric(seconds(func() { compact = w.compact("--memory=64MB").exits(0) }), "compact-s")
				b.ReportMetric(max(ingest.peakMB(), compact.peakMB()), "peak-MB")
			}
			w.holdsOnce(2 * partitions)
			assert.Len(b, w.dataFiles(), partitions)
			checkHistories(b, w.host())
		})
	}
}

func (p *process) usage() (heapMB float64, goroutines, files int) {
	line := regexp.MustCompile(`usage: (\d+) (\d+) (\d+)\n`)
	told := func() [][]string { return line.FindAllStringSubmatch(p.stdout.String(), -1) }
	before := len(told())
	p.signal(syscall.SIGUSR1).w.await("the usage", func() bool { return len(told()) > before })
	last := told()[before]
	return float64(number(last[1])) / (1 << 20), number(last[2]), number(last[3])
}

// tick has a process do runs, of which each tenth finds a file.
func (w *world) tick(p *process, from, to int) {
	c := p.client()
	table := pipeline.Table{Location: w.path("out"), Ingest: &pipeline.Ingest{Source: w.path("in")}}
	for i := from; i < to; i++ {
		if i%10 == 0 {
			w.land(fmt.Sprintf("%d.avro", i), i/10, 1)
		}
		_, err := starter.Ingest(w.Context(), c, table)
		require.NoError(w, err)
	}
}

const unscheduled = `tables: [{location: out, compact: {cron: "0 0 29 2 *"}}]`

// BenchmarkTicks looks at serve, with its embedded server, after 2,000, 6,000 and 10,000 runs.
func BenchmarkTicks(b *testing.B) {
	for b.Loop() {
		w := newWorld(b)
		p, done, firstHeap := w.serve(unscheduled), 0, 0.0
		for _, ticks := range []int{2000, 6000, 10_000} {
			w.tick(p, done, ticks)
			heap, goroutines, files := p.usage()
			b.ReportMetric(heap, fmt.Sprint("heap-MB@", ticks))
			b.ReportMetric(float64(goroutines), fmt.Sprint("goroutines@", ticks))
			b.ReportMetric(float64(files), fmt.Sprint("files@", ticks))
			done, firstHeap = ticks, cmp.Or(firstHeap, heap)
			assert.Less(b, heap/firstHeap, 1.5, "growth of the heap after %d runs", ticks)
		}
		w.holdsOnce(done / 10)
	}
}

func TestIntegrationScaleRunsLeaveNoFileOpenAndNoGoroutine(t *testing.T) {
	w := newWorld(t)
	p := w.serve(unscheduled)
	w.tick(p, 0, 20)
	_, goroutines, files := p.usage()
	w.tick(p, 20, 220)
	_, goroutinesAfter, filesAfter := p.usage()
	assert.Less(t, goroutinesAfter, goroutines+100)
	assert.Less(t, filesAfter, files+10)
	w.holdsOnce(22)
}

func TestIntegrationScaleALedgerOfManyPagesInAFlatFolder(t *testing.T) {
	w := newWorld(t)
	w.consume(30_000, layouts["flat"])
	w.land("new.avro", 1, 1)
	c := w.host()
	w.ingest().exits(0).says("ingested 1 file").says("30,000 consumed before")
	w.do("verify", "out").says("0 differences")
	checkHistories(t, c)
	w.remove("out/_millrace/pages") // the history has them too
	w.ingest().exits(0).says("nothing to do; 30,001 consumed before")
}

// BenchmarkRecovery kills serve in mid-run, and times from its restart to the next new file in the table.
func BenchmarkRecovery(b *testing.B) {
	const settings = "tables: [{location: out, ingest: {source: in, every: 1s}}]"
	w, worst := newWorld(b), 0.0
	w.landMany(10_000, 10)
	commits := func() int { return len(kit.DataFiles(b, w.path("out"))) }
	p := w.serve(settings)
	w.awaitDataFiles(1)
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		time.Sleep(time.Duration(i*37%300) * time.Millisecond)
		p.kill()
		before := commits()
		b.StartTimer()
		worst = max(worst, seconds(func() {
			p = w.serve(settings)
			w.awaitDataFiles(before + 100) // more than can have been staged
		}))
	}
	b.ReportMetric(worst, "worst-s")
}
