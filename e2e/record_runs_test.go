//go:build record

package e2e

import (
	"context"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
)

// This file has the scenarios that every kind of run shares.

// startFunc is starter.Ingest, starter.Compact or starter.Stream.
type startFunc func(context.Context, client.Client, pipeline.Table) (starter.Result, error)

// recordCancel cancels a run while an activity is held.
func (s *scenario) recordCancel(start startFunc, held *hold) {
	wait := s.begin(start)
	held.await()
	s.await("a commit", func() bool { return len(s.lastRun().calls("Commit", `"outcome":"committed"`)) > 0 })
	require.NoError(s, s.client.CancelWorkflow(s.Context(), held.run.ID, ""))
	wait()

	h := s.lastRun()
	require.NotZero(s, h.count(enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED))
	require.Equal(s, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED, h.last().GetEventType())
	s.save(h)
}

// recordPause pauses a run while an activity is held. summary is what the run must end with.
func (s *scenario) recordPause(start startFunc, held *hold, summary string) {
	wait := s.begin(start)
	held.await()
	s.steer(held.run.ID, "pause", nil)
	held.release()
	wait()

	h := s.lastRun()
	require.Len(s, h.calls("Relay"), 1)
	require.Contains(s, h.result(), summary)
	s.save(h)
}

// recordContinueAsNew does a run that has too much work for one history. The run that resumes must do an activity too.
func (s *scenario) recordContinueAsNew(start startFunc, activity, summary string) {
	require.Contains(s, s.run(start).result(), summary)
	runs := s.runsSoFar()
	require.Greater(s, len(runs), 1, "one history had room for it all")
	first, resumed := s.historyOf(runs[0]), s.historyOf(runs[1])
	require.Equal(s, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW, first.last().GetEventType())
	require.Contains(s, resumed.input(), `"resume":`)
	require.NotEmpty(s, resumed.calls(activity))
	s.save(first, resumed)
}
