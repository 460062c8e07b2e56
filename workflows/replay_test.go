package workflows_test

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/workflows"
)

type names []string

func (n *names) RegisterWorkflowWithOptions(_ any, o workflow.RegisterOptions) {
	*n = append(*n, o.Name)
}

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

// histories returns the files of recorded histories. CONTRIBUTING.md says how they are made. None is ever replaced.
func histories(t *testing.T) []string {
	files, err := filepath.Glob("testdata/*/*.json.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	return files
}

func readHistory(t *testing.T, file string) *historypb.History {
	packed, err := os.Open(file)
	require.NoError(t, err)
	defer packed.Close()
	text, err := gzip.NewReader(packed)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}

func TestTheHistoriesOfEachReleaseReplay(t *testing.T) {
	for _, file := range histories(t) {
		t.Run(strings.TrimSuffix(strings.TrimPrefix(file, "testdata/"), ".json.gz"), func(t *testing.T) {
			replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
				Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor()}, DisableDeadlockDetection: true,
			})
			require.NoError(t, err)
			workflows.Register(replayer)

			history := readHistory(t, file)
			start := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
			require.NoError(t, replayer.ReplayWorkflowHistoryWithOptions(quiet, history, worker.ReplayWorkflowHistoryOptions{
				OriginalExecution: workflow.Execution{ID: start.GetWorkflowId(), RunID: start.GetOriginalExecutionRunId()},
			}))
		})
	}
}

func TestEachWorkflowHasARecordedHistory(t *testing.T) {
	var registered, recorded names
	workflows.Register(&registered)
	for _, file := range histories(t) {
		start := readHistory(t, file).GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
		recorded = append(recorded, start.GetWorkflowType().GetName())
	}
	assert.Subset(t, recorded, registered)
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
		env.ExecuteWorkflow(name, map[string]int{"format": protocol.LatestInput + 1})
		assert.ErrorContains(t, env.GetWorkflowError(), "upgrade it", name)
	}
}
