package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Interceptor lets Millrace's workflows see their signals in the order that they were sent, which the SDK's channels
// lose between names: without it, a resume that follows a pause closely could come first. It ignores other workflows.
func Interceptor() interceptor.WorkerInterceptor { return &ordering{} }

type ordering struct {
	interceptor.WorkerInterceptorBase
}

func (*ordering) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &postman{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}}
}

type postman struct {
	interceptor.WorkflowInboundInterceptorBase
	box mailbox
}

type mailboxKey struct{}

// reserved starts the names for whose channels the SDK panics.
const reserved = "__temporal_"

func (p *postman) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	return p.Next.ExecuteWorkflow(workflow.WithValue(ctx, mailboxKey{}, &p.box), in)
}

func (p *postman) HandleSignal(ctx workflow.Context, in *interceptor.HandleSignalInput) error {
	if strings.HasPrefix(workflow.GetInfo(ctx).WorkflowType.Name, protocol.Prefix) {
		p.box.letters = append(p.box.letters, letter{in.SignalName, len(in.Arg.GetPayloads())})
		if strings.HasPrefix(in.SignalName, reserved) {
			return nil
		}
	}
	return p.Next.HandleSignal(ctx, in)
}

// mailbox hands a workflow its signals of any name, one after another.
type mailbox struct {
	letters []letter
	busy    bool
}

type letter struct {
	name   string
	inputs int
}

// openMailbox calls handle for each signal until the workflow ends. handle must take it from the channel.
func openMailbox(ctx workflow.Context, handle func(workflow.Context, letter)) *mailbox {
	box, ordered := ctx.Value(mailboxKey{}).(*mailbox)
	if !ordered {
		box = &mailbox{}
	}
	for _, s := range [][2]string{ // the Web UI offers only the signals that have a channel
		{ledger.Pause, `Start no new file or merge. Input: none, "ingest" or "compact".`},
		{ledger.Resume, `End a pause. Input: none, "ingest" or "compact".`},
		{ledger.Skip, "Pass files over. Input: a path or a glob as a JSON string, or a list of them."},
		{ledger.Retry, "Make dead-lettered or skipped files pending. Input: as for skip."},
	} {
		workflow.GetSignalChannelWithOptions(ctx, s[0], workflow.SignalChannelOptions{Description: s[1]})
	}
	workflow.Go(uncancelled(ctx), func(ctx workflow.Context) {
		for {
			await(ctx, func() bool { return !box.idle(ctx) })
			if len(box.letters) == 0 { // the worker lacks the interceptor
				box.letters = []letter{{name: slices.Min(workflow.GetUnhandledSignalNames(ctx))}}
			}
			next := box.letters[0]
			box.letters, box.busy = box.letters[1:], true
			handle(ctx, next)
			box.busy = false
		}
	})
	return box
}

// idle reports whether the workflow may end, or continue as new, without losing a signal.
func (b *mailbox) idle(ctx workflow.Context) bool {
	return !b.busy && len(b.letters) == 0 && len(workflow.GetUnhandledSignalNames(ctx)) == 0
}

// read takes the signal as it was sent, since the SDK drops one that does not decode into the type asked for.
func (l letter) read(ctx workflow.Context) protocol.Signal {
	var raw converter.RawValue
	signal := protocol.Signal{Name: fault.Clip(l.name, 100)}
	if strings.HasPrefix(l.name, reserved) {
		return signal
	}
	switch ok := workflow.GetSignalChannel(ctx, l.name).ReceiveAsync(&raw); {
	case !ok:
		signal.Fault = "its input could not be decoded"
	case l.inputs > 1:
		signal.Fault = "it takes one input: give several files as one JSON list"
	case len(raw.Payload().GetData()) > protocol.MaxSignalSize && !strings.HasPrefix(l.name, protocol.Prefix):
		signal.Fault = fmt.Sprintf("its input has over %d KB: use a glob", protocol.MaxSignalSize>>10)
	default:
		signal.Input = raw.Payload().GetData()
	}
	return signal
}
