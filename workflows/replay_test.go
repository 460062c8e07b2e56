package workflows_test

import (
	"compress/gzip"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/workflows"
)

type names []string

func (n *names) RegisterWorkflowWithOptions(_ any, o workflow.RegisterOptions) {
	*n = append(*n, o.Name)
}

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

// docs/upgrades.md says how the histories are recorded. None is ever replaced.
func TestTheHistoriesOfEachReleaseReplay(t *testing.T) {
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor()}, DisableDeadlockDetection: true,
	})
	require.NoError(t, err)
	workflows.Register(replayer)
	files, err := filepath.Glob("testdata/*/*.json.gz")
	require.NoError(t, err)
	var registered, replayed names
	for _, name := range files {
		packed, err := os.Open(name)
		require.NoError(t, err)
		text, err := gzip.NewReader(packed)
		require.NoError(t, err)
		history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
		require.NoError(t, errors.Join(err, packed.Close()))
		start := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		assert.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(quiet, history, worker.ReplayWorkflowHistoryOptions{
			OriginalExecution: workflow.Execution{ID: start.GetWorkflowId(), RunID: start.GetOriginalExecutionRunId()},
		}), name)
		replayed = append(replayed, start.GetWorkflowType().GetName())
	}
	workflows.Register(&registered)
	assert.Subset(t, replayed, registered)
}

func TestEachWorkflowRefusesTheInputOfALaterRelease(t *testing.T) {
	var registered names
	workflows.Register(&registered)
	require.Contains(t, registered, protocol.TableWorkflow)
	for _, name := range registered {
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(quiet)
		env := suite.NewTestWorkflowEnvironment()
		workflows.Register(env)
		env.ExecuteWorkflow(name, map[string]int{"format": ledger.Format + 1})
		assert.ErrorContains(t, env.GetWorkflowError(), "upgrade it", name)
	}
}
