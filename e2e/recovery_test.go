package e2e

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

const files, rows = 40, 300

func TestKilledInMidRun(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	p := w.ingest(byHourAndSensor, "--concurrency=2")
	w.awaitDataFiles(10)
	p.kill()
	require.Less(t, len(w.seqs()), files*rows)
	w.ingest(byHourAndSensor, "--concurrency=2").exits(0)
	w.holdsOnce(files * rows)
	assert.Empty(t, kit.Tree(t, w.path("out/_millrace/staging")))
}

func TestKilledAndTheStateFolderDeleted(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	for _, done := range []int{1, 20, 45} {
		p := w.ingest(byHourAndSensor, "--concurrency=1")
		w.awaitDataFiles(done)
		p.kill()
		require.Less(t, len(w.seqs()), files*rows, "the kill came in mid-run")
		w.remove(stateDir)
	}
	w.ingest(byHourAndSensor).exits(0)
	w.holdsOnce(files * rows)
	w.remove(stateDir)
	w.ingest().exits(0).says("nothing to do")
}

func TestADeletedTableIsFilledAgainAndARestoredOneCatchesUp(t *testing.T) {
	w := newWorld(t)
	w.landMany(4, rows)
	w.ingest(byHourAndSensor).exits(0)
	w.remove("out")
	w.ingest("--max-files=2").exits(0)
	require.NoError(t, os.CopyFS(w.path("backup"), os.DirFS(w.path("out"))))
	w.ingest().exits(0)
	w.holdsOnce(4 * rows)

	w.remove("out")
	require.NoError(t, os.Rename(w.path("backup"), w.path("out")))
	w.ingest().exits(0).says("ingested 2 files")
	w.holdsOnce(4 * rows)

	w.remove("out/_millrace")
	w.ingest().exits(2).warns("but not their receipts")
	w.start("adopt", "in", "out", "--before=2030-01-01").exits(0)
	w.land("new.avro", 4, rows)
	w.ingest().exits(0)
	w.holdsOnce(5 * rows)
}

func TestCtrlCStopsCleanly(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	p := w.ingest("--concurrency=1", "--json")
	w.awaitDataFiles(2)
	p.signal(syscall.SIGINT).exits(1).warns("interrupted")
	w.holdsOnce(p.number("rows"))
	assert.Empty(t, kit.Tree(t, w.path("out/_millrace/staging")))
	w.ingest().exits(0)
	w.holdsOnce(files * rows)
}

func TestOverlappingRuns(t *testing.T) {
	for name, second := range map[string]string{"one Temporal": stateDir, "two Temporals": "other-state"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.landMany(files, rows)
			w.write("hold-0", "")
			a := w.ingest(byHourAndSensor, "--json", "--transform=gate")
			b := w.ingest(byHourAndSensor, "--json", "--transform=gate", "--state-dir", second)
			w.await("both to read the first file", func() bool {
				seen := w.lines("seen")
				return slices.Contains(seen, fmt.Sprint("0 ", a.cmd.Process.Pid)) && slices.Contains(seen, fmt.Sprint("0 ", b.cmd.Process.Pid))
			})
			w.remove("hold-0")
			assert.Equal(t, files, a.exits(0).number("files")+b.exits(0).number("files"))
			assert.Equal(t, files, a.number("taken")+b.number("taken"), "each found all files pending")
			w.holdsOnce(files * rows)
			assert.Empty(t, kit.Tree(t, w.path("out/_millrace/staging")))
		})
	}
}

func TestTheTableWorkflowIsTerminatedCancelledAndReset(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	c, id := w.host(), protocol.TableID("out")
	p := w.ingest("--concurrency=1")
	w.awaitDataFiles(2)
	require.NoError(t, c.TerminateWorkflow(t.Context(), id, "", "test"))
	w.awaitDataFiles(8)
	require.NoError(t, c.CancelWorkflow(t.Context(), id, ""))
	w.awaitDataFiles(16)
	_, err := c.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id}, Reason: "test", WorkflowTaskFinishEventId: 4,
	})
	require.NoError(t, err)
	require.Less(t, len(w.dataFiles()), files, "the reset came in mid-run")
	p.exits(0).says(fmt.Sprint("ingested ", files, " files"))
	w.holdsOnce(files * rows)
}

func TestAGuestEndsWithItsHost(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	host := w.serve(`tables: [{location: idle, ingest: {source: nowhere, cron: "0 0 29 2 *"}}]`)
	p := w.ingest("--concurrency=1")
	w.awaitDataFiles(1)
	host.kill()
	p.exits(1).warns("hosted Temporal has ended")
}

func listWorkflows(t testing.TB, c client.Client, query string) (all []*commonpb.WorkflowExecution) {
	t.Helper()
	listed, err := c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1000})
	require.NoError(t, err)
	for _, e := range listed.GetExecutions() {
		all = append(all, e.GetExecution())
	}
	return all
}
