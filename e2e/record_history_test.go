//go:build record

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/worker"
)

// history is the events of one run of a workflow. Its methods leave the prefix "millrace." off names, and give payloads as
// JSON, since those two forms stay the same from release to release.
type history []*historypb.HistoryEvent

func (w *world) fetchHistory(c client.Client, id, runID string) history {
	var h history
	events := c.GetWorkflowHistory(w.Context(), id, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		require.NoError(w, err)
		h = append(h, event)
	}
	return h
}

func (h history) start() *historypb.WorkflowExecutionStartedEventAttributes {
	return h[0].GetWorkflowExecutionStartedEventAttributes()
}

func (h history) last() *historypb.HistoryEvent { return h[len(h)-1] }

func (h history) workflowType() string {
	return strings.TrimPrefix(h.start().GetWorkflowType().GetName(), protocol.Prefix)
}

func (h history) input() string { return payloadText(h.start().GetInput()) }

// result is empty unless the run has completed.
func (h history) result() string {
	return payloadText(h.last().GetWorkflowExecutionCompletedEventAttributes().GetResult())
}

// failure is empty unless the run has failed.
func (h history) failure() string {
	return h.last().GetWorkflowExecutionFailedEventAttributes().GetFailure().GetMessage()
}

func (h history) count(kind enumspb.EventType) int {
	n := 0
	for _, event := range h {
		if event.GetEventType() == kind {
			n++
		}
	}
	return n
}

// signals are the names of those that the run received, in order.
func (h history) signals() []string {
	var names []string
	for _, event := range h {
		if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal != nil {
			names = append(names, strings.TrimPrefix(signal.GetSignalName(), protocol.Prefix))
		}
	}
	return names
}

// activityCall is one activity in a history, with all its attempts.
type activityCall struct {
	name             string
	input, result    string
	scheduled, ended int64 // the IDs of those events
}

// calls returns the activities of a name whose input or result has each of the texts.
func (h history) calls(name string, texts ...string) []*activityCall {
	var all []*activityCall
	byID := map[int64]*activityCall{}
	for _, event := range h {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			call := &activityCall{name: scheduled.GetActivityType().GetName(), input: payloadText(scheduled.GetInput()), scheduled: event.GetEventId()}
			byID[call.scheduled] = call
			all = append(all, call)
		}
		if completed := event.GetActivityTaskCompletedEventAttributes(); completed != nil {
			call := byID[completed.GetScheduledEventId()]
			call.result = payloadText(completed.GetResult())
			call.ended = event.GetEventId()
		}
	}
	return slices.DeleteFunc(all, func(call *activityCall) bool {
		lacks := func(text string) bool { return !strings.Contains(call.input+call.result, text) }
		return call.name != protocol.Prefix+name || slices.ContainsFunc(texts, lacks)
	})
}

// overtaken reports whether an activity of a name completed after one that was scheduled later.
func (h history) overtaken(name string) bool {
	calls := h.calls(name)
	for i := 1; i < len(calls); i++ {
		if calls[i].ended != 0 && calls[i].ended < calls[i-1].ended {
			return true
		}
	}
	return false
}

func payloadText(payloads *commonpb.Payloads) string {
	var text strings.Builder
	for _, payload := range payloads.GetPayloads() {
		text.Write(payload.GetData())
	}
	return text.String()
}

// blanked are the fields that name the recording machine, or are random and take room. No replay reads them.
var blanked = map[*regexp.Regexp]string{
	regexp.MustCompile(`"(identity|requestId|buildId)":"[^"]*"`):           `"$1":""`,
	regexp.MustCompile(`"taskId":"\d+"`):                                   `"taskId":"0"`,
	regexp.MustCompile(`"name":"[^"]*",("kind":"TASK_QUEUE_KIND_STICKY")`): `"name":"sticky",$1`,
}

// keepHistory writes a history to a new file, once it has seen that the code which made it replays it in that form.
func (w *world) keepHistory(name string, h history) {
	encoded, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&historypb.History{Events: h})
	require.NoError(w, err)
	var compact bytes.Buffer
	require.NoError(w, json.Compact(&compact, encoded))
	text := compact.Bytes()
	for field, blank := range blanked {
		text = field.ReplaceAll(text, []byte(blank))
	}

	kept, err := client.HistoryFromJSON(bytes.NewReader(text), client.HistoryJSONOptions{})
	require.NoError(w, err)
	replayer, err := sdkworker.NewWorkflowReplayerWithOptions(sdkworker.WorkflowReplayerOptions{
		Plugins: []sdkworker.Plugin{worker.Plugin(worker.Options{})}, DisableDeadlockDetection: true,
	})
	require.NoError(w, err)
	quiet := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	require.NoError(w, replayer.ReplayWorkflowHistoryWithOptions(quiet, kept, sdkworker.ReplayWorkflowHistoryOptions{
		OriginalExecution: workflow.Execution{ID: h.start().GetWorkflowId(), RunID: h.start().GetOriginalExecutionRunId()},
	}), name)

	w.keep(name, func(out io.Writer) error {
		_, err := out.Write(text)
		return err
	})
}
