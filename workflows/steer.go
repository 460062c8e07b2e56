package workflows

import (
	"encoding/json"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// This file is a run's side of signals, and what it tells others: listeners and metrics.

// tellEvery is how often, at most, a long run tells the listeners of its commits.
const tellEvery = 10 * time.Second

// listen passes an operator's signals on to the table, so that they do the same wherever they are sent.
func (v *visit) listen(ctx workflow.Context) {
	v.told = workflow.Now(ctx)
	v.mail = openMailbox(ctx, func(ctx workflow.Context, l letter) {
		var news protocol.News
		signal := l.read(ctx)
		if l.name == protocol.ControlsSignal && json.Unmarshal(signal.Input, &news) == nil {
			skips := v.controls.Controls
			for _, order := range news.Orders {
				skips = skips.With(order)
			}
			news.Skips = skips.Skips
			v.obey(news.View, true)
			return
		}
		in := protocol.RelayInput{Table: *v.table, Signal: signal}
		if _, err := call[any](ctx, patient, protocol.Relay, signal.Name, in); err != nil {
			v.fail(err)
		}
	})
}

// obey takes the later of two views. Of two from one moment, the one that was pushed knows more.
func (v *visit) obey(view protocol.View, pushed bool) {
	if view.At.After(v.controls.At) || pushed && view.At.Equal(v.controls.At) {
		*v.controls, v.views = view, v.views+1
	}
}

// leave is the last thing that a run does, also before it continues as new.
func (v *visit) leave(ctx workflow.Context) {
	await(ctx, func() bool { return v.mail.idle(ctx) })
}

// tell has the listeners told of all commits that they have not heard of, whichever run made them.
func (v *visit) tell(ctx workflow.Context) error {
	if len(v.listeners) == 0 || v.table.UUID == "" || ctx.Err() != nil {
		return nil
	}
	v.telling = true
	defer func() { v.telling, v.told = false, workflow.Now(ctx) }()
	_, err := call[any](ctx, brief, protocol.TellListeners, "", protocol.TellInput{Table: *v.table, Listeners: v.listeners})
	return err
}

func (v *visit) metrics(ctx workflow.Context) client.MetricsHandler {
	return workflow.GetMetricsHandler(ctx).WithTags(map[string]string{"table": v.table.Name})
}

// measureEnd records how a run of a job ended.
func (v *visit) measureEnd(ctx workflow.Context, paused bool) {
	m, now := v.metrics(ctx), float64(workflow.Now(ctx).Unix())
	m.Gauge("millrace_last_run_timestamp_seconds").Update(now)
	m.Gauge("millrace_paused").Update(map[bool]float64{true: 1}[paused])
	failed := m.Counter("millrace_failed_runs")
	if failed.Inc(0); v.failure != nil && ctx.Err() == nil {
		failed.Inc(1)
	} else if !paused && ctx.Err() == nil {
		m.Gauge("millrace_last_success_timestamp_seconds").Update(now)
	}
}

// reportRecords logs the records that did not simply become rows.
func (v *visit) reportRecords(ctx workflow.Context, records protocol.RecordTally) {
	if !records.Notable() {
		return
	}
	var rest protocol.Tally
	rest.AddRecords(records)
	fields := []any{"table", v.table.Name, "found", strings.Join(rest, ", ")}
	if bad := records.Example; bad != nil {
		fields = append(fields, "example", strings.TrimSpace(bad.Record+" "+bad.Error()))
	}
	workflow.GetLogger(ctx).Warn("records do not fit the schema", fields...)
}
