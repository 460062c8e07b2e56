package workflows_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// faults stands in for the activities, to inject what a real worker or table cannot be made to do on cue.
// Package e2e runs these workflows for real.
type faults struct {
	process func(in protocol.ProcessInput, call int) error
	verdict func(call int) ledger.Outcome

	mu      sync.Mutex
	calls   map[ledger.Path]int
	commits int
	dead    []protocol.Failure
}

func (f *faults) processFile(in protocol.ProcessInput) (protocol.ProcessResult, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls[in.File.Path]++
	return protocol.ProcessResult{ID: string(in.File.Path), Rows: 1}, f.process(in, f.calls[in.File.Path])
}

func (f *faults) commit(in protocol.CommitInput) (result protocol.CommitResult, _ error) {
	for range in.Commits {
		verdict := ledger.Verdict{Outcome: ledger.Committed}
		if f.commits++; f.verdict != nil {
			verdict.Outcome = f.verdict(f.commits)
		}
		result.Verdicts = append(result.Verdicts, verdict)
	}
	return result, nil
}

func (f *faults) run(t *testing.T, files int, job protocol.Job) (result protocol.IngestResult, err error) {
	t.Helper()
	env := quietEnvironment()
	listed := protocol.ListResult{Shape: protocol.Shape{Base: "schema"}, Census: protocol.Census{Pending: files}}
	for i := range files {
		listed.Queue.Files = append(listed.Queue.Files, ledger.FileVersion{Path: ledger.Path(fmt.Sprint(i))})
	}
	f.calls = map[ledger.Path]int{}
	for name, a := range map[string]any{
		protocol.OpenTable:   func(protocol.OpenInput) (protocol.OpenResult, error) { return protocol.OpenResult{UUID: "u"}, nil },
		protocol.ListPending: func(protocol.ListInput) (protocol.ListResult, error) { return listed, nil },
		protocol.ProcessFile: f.processFile,
		protocol.Commit:      f.commit,
		protocol.DeadLetter: func(in protocol.DeadLetterInput) (protocol.DeadLetterResult, error) {
			f.dead = append(f.dead, in.Failure)
			return protocol.DeadLetterResult{}, nil
		},
	} {
		env.RegisterActivityWithOptions(a, activity.RegisterOptions{Name: name})
	}
	job.Concurrency, job.MaxAttempts, job.StopAfter = 4, 3, 3
	env.ExecuteWorkflow(protocol.IngestWorkflow, protocol.IngestInput{Format: ledger.Format, Job: job})
	err = env.GetWorkflowResult(&result)
	if stopped, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		require.NoError(t, stopped.Details(&result))
	}
	return result, err
}

func TestOnlyAFileThatKillsAWorkerAloneIsDeadLettered(t *testing.T) {
	f := faults{process: func(in protocol.ProcessInput, call int) error {
		switch {
		case in.File.Path == "1": // the killer
			return temporal.NewHeartbeatTimeoutError(protocol.Heartbeat{Alone: in.Alone})
		case call < 55: // beside it, or waiting to be alone; the test environment retries each call 10 times
			return temporal.NewHeartbeatTimeoutError()
		}
		return nil
	}}
	result, err := f.run(t, 3, protocol.Job{})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 1, 3}, []int{result.Files, result.Dead, f.dead[0].Attempts})
	assert.Equal(t, fault.Crash, f.dead[0].Kind)
}

func TestOnlyFailuresInARowAndForOneCauseStopARun(t *testing.T) {
	for kinds, dead := range map[string]int{"aa.aa.aa.": 6, "ababababa": 9, ".aaa.aaaa": 3} {
		f := faults{process: func(in protocol.ProcessInput, _ int) error {
			if kind := kinds[in.File.Path[0]-'0']; kind != '.' {
				return temporal.NewNonRetryableApplicationError("bad", protocol.ErrFile, nil,
					protocol.Failure{File: fault.File{Kind: fault.Schema, Column: string(kind)}})
			}
			return nil
		}}
		result, err := f.run(t, len(kinds), protocol.Job{})
		assert.Equal(t, dead, result.Dead, kinds)
		assert.Equal(t, dead == 3, err != nil, kinds)
	}
}

func TestAFileThatAnotherRunTookDoesNotCountTowardMaxFiles(t *testing.T) {
	f := faults{
		process: func(protocol.ProcessInput, int) error { return nil },
		verdict: func(call int) ledger.Outcome {
			return []ledger.Outcome{ledger.Taken, ledger.Lost, ledger.Committed}[call-1]
		},
	}
	result, err := f.run(t, 5, protocol.Job{MaxFiles: 1})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 1, 3}, []int{result.Files, result.Taken, result.Pending()})
	assert.Equal(t, map[ledger.Path]int{"0": 1, "1": 2}, f.calls)
}

func TestStagingThatKeepsVanishingEndsTheRun(t *testing.T) {
	f := faults{process: func(protocol.ProcessInput, int) error { return nil }, verdict: func(int) ledger.Outcome { return ledger.Lost }}
	result, err := f.run(t, 1, protocol.Job{})
	require.ErrorContains(t, err, "could not be committed")
	assert.Equal(t, []int{0, 1}, []int{result.Dead, result.Pending()})
}
