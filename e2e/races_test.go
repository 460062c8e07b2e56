package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/internal/app/tableclient"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/stage"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

// awaitRunning returns the ID of a workflow of a type, once Temporal lists one.
func (w *world) awaitRunning(c client.Client, workflow string) (id string) {
	w.await(workflow, func() bool {
		for _, found := range listWorkflows(w, c, "WorkflowType = '"+workflow+"' AND ExecutionStatus = 'Running'") {
			id = found.GetWorkflowId()
		}
		return id != ""
	})
	return id
}

func (w *world) execution(c client.Client, id string) *workflowpb.WorkflowExecutionInfo {
	described, err := c.DescribeWorkflowExecution(w.Context(), id, "")
	require.NoError(w, err)
	return described.GetWorkflowExecutionInfo()
}

func TestAOneOffRunSharesNoQueueWithOtherRuns(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	c, p := w.host(), w.ingest("--concurrency=1")
	w.awaitDataFiles(1)
	p.kill()
	pollers := func(queue string) []string {
		all, err := tableclient.Pollers(t.Context(), c, queue, patience)
		require.NoError(t, err)
		return all
	}
	assert.Len(t, pollers(protocol.TableID("out")), 1, "the host serves only its own table")
	assert.Empty(t, pollers(protocol.IngestScheduleID("out")))
	assert.Empty(t, pollers(protocol.CompactScheduleID("out")))
	id := w.awaitRunning(c, protocol.IngestWorkflow)
	assert.Equal(t, id, w.execution(c, id).GetTaskQueue())
}

func TestTheNextCommandEndsAKilledRunAndSweepsItsStaging(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	p := w.ingest("--concurrency=1")
	w.awaitDataFiles(1)
	p.kill()
	c := w.host()
	id := w.awaitRunning(c, protocol.IngestWorkflow)
	w.write("out/"+stage.Path(stage.NewID(protocol.RunKey(id)), ".left"), "x")
	w.ingest().exits(0)
	assert.Equal(t, enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, w.execution(c, id).GetStatus())
	assert.Empty(t, kit.Tree(t, w.path("out/"+stage.Root)))
	w.holdsOnce(files * rows)
}

func TestAHostWaitsForItsGuests(t *testing.T) {
	w := newWorld(t)
	w.landMany(files, rows)
	host := w.serve(`tables: [{location: idle, ingest: {source: nowhere, cron: "0 0 29 2 *"}}]`)
	guest := w.ingest("--concurrency=1")
	w.awaitDataFiles(1)
	guest.signal(syscall.SIGSTOP)
	host.signal(syscall.SIGTERM)
	w.await("the host to find its guest", func() bool { return strings.Contains(host.stderr.String(), "waiting for other Millrace commands") })
	guest.signal(syscall.SIGCONT).exits(0)
	host.exits(0)
	w.holdsOnce(files * rows)
}

func TestAPageThatTemporalLostIsRebuilt(t *testing.T) {
	const adopted = 600 // with these names, enough for a fold
	w := newWorld(t)
	for i := range adopted {
		w.land(fmt.Sprint(strings.Repeat("n", 200), i, ".avro"), i, 1)
	}
	c := w.host()
	w.do("adopt", "in", "out", "--before=2030-01-01")
	w.ingest().exits(0)
	require.NoError(t, c.TerminateWorkflow(t.Context(), w.awaitRunning(c, protocol.PageWorkflow), "", "test"))
	w.ingest().exits(0).says(fmt.Sprint("nothing to do; ", adopted, " consumed before"))
	assert.Empty(t, w.dataFiles())
}
