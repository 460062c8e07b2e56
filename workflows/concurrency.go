package workflows

import (
	"go.temporal.io/sdk/workflow"
)

// uncancelled is for what must finish even though the workflow was cancelled.
func uncancelled(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}

// await blocks until a condition holds, through a cancellation too.
func await(ctx workflow.Context, condition func() bool) {
	_ = workflow.Await(uncancelled(ctx), condition) // fails only when cancelled
}

// taskGroup counts the tasks that a run has in flight. The run bounds them by waiting for room before it starts another.
type taskGroup struct {
	active int
}

func (g *taskGroup) start(ctx workflow.Context, task func(workflow.Context)) {
	g.active++
	workflow.Go(ctx, func(ctx workflow.Context) {
		task(ctx)
		g.active--
	})
}

// wait returns once all tasks have ended, even if the run was cancelled: one of them may be committing.
func (g *taskGroup) wait(ctx workflow.Context) {
	await(ctx, func() bool { return g.active == 0 })
}
