package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
)

// This file is a run's side of signals, and what it tells its listeners.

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
