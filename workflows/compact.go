package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// maxFailures is how many partitions in a row may fail to be merged before the cause is taken to concern them all.
const maxFailures = 20

// compaction takes a table a page of merges at a time. It plans the partitions that a page changed again before it
// goes on to others.
type compaction struct {
	visit
	protocol.Compaction
	job *protocol.CompactJob

	broken  map[ledger.Path]bool // partitions of this page that have failed
	active  int                  // merges started and not settled
	merging int                  // of those, the ones that hold a share of the memory
}

func compactWorkflow(ctx workflow.Context, in protocol.CompactInput) (protocol.CompactResult, error) {
	if err := checkFormat(in.Format); err != nil {
		return protocol.CompactResult{}, err
	}
	c := &compaction{visit: visit{table: &in.Job.Table, jobs: protocol.Registration{Compact: &in.Job}, listeners: in.Job.Listeners}, job: &in.Job}
	c.controls = &c.View
	c.identify(ctx, ledger.CompactJob, "", in.Resume != nil)
	progress := func() (protocol.CompactResult, error) { return c.Result, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.ProgressQuery, progress); err != nil {
		return c.Result, err
	}
	if in.Resume != nil {
		c.Compaction = *in.Resume
	}
	if c.listen(ctx); in.Resume == nil {
		c.fail(c.open(ctx, false, in.Sweep))
	}
	for !c.halted(ctx) && (!c.Scan.Done || len(c.Again.Partitions) > 0) && !c.pauses() {
		if historyFull(ctx, runEvents) {
			if c.leave(ctx); c.halted(ctx) {
				break
			}
			in.Resume, in.Sweep = &c.Compaction, nil
			return c.Result, workflow.NewContinueAsNewError(ctx, protocol.CompactWorkflow, in)
		}
		c.mergeAll(ctx, c.plan(ctx))
	}
	return c.end(ctx)
}

// pauses reports whether the run ends here for a pause. It does not go on after a resume, having left merges out.
func (c *compaction) pauses() bool {
	c.Result.Paused = c.Result.Paused || c.View.CompactPaused
	return c.Result.Paused
}

func (c *compaction) plan(ctx workflow.Context) []protocol.Task {
	if len(c.Again.Partitions) == 0 {
		c.Again.Skip = nil
	}
	in := protocol.PlanInput{Job: *c.job, Scan: c.Scan, Again: c.Again}
	plan, err := call[protocol.PlanResult](ctx, brief, protocol.PlanCompaction, "", in)
	switch {
	case err != nil:
		c.fail(err)
	case plan.NeedsTable:
		c.fail(c.open(ctx, true, nil))
	default:
		c.Scan, c.Again.Partitions, c.Untidy = plan.Scan, plan.Again, c.Untidy || len(plan.Tasks) > 0
		c.CountPlan(plan)
	}
	return plan.Tasks
}

func (c *compaction) mergeAll(ctx workflow.Context, tasks []protocol.Task) {
	share := c.job.Memory / int64(max(min(c.job.Concurrency, len(tasks)), 1))
	spoilt := map[ledger.Path]bool{} // partitions whose next plan would meet the same trouble
	c.broken = map[ledger.Path]bool{}
	for _, task := range tasks {
		if await(ctx, func() bool { return c.merging < c.job.Concurrency || c.halted(ctx) }); c.halted(ctx) || c.pauses() {
			break
		}
		if c.broken[task.Partition] {
			c.Result.Settled++
			continue
		}
		c.active, c.merging = c.active+1, c.merging+1
		workflow.Go(ctx, func(ctx workflow.Context) {
			if !c.merge(ctx, protocol.MergeInput{Job: *c.job, Task: task, Memory: share}) {
				spoilt[task.Partition] = true
			}
			c.active, c.Result.Settled = c.active-1, c.Result.Settled+1
			workflow.SetCurrentDetails(ctx, "So far: "+c.Result.Line())
		})
	}
	await(ctx, func() bool { return c.active == 0 })
	c.Again.Partitions = slices.DeleteFunc(c.Again.Partitions, func(p ledger.Path) bool { return spoilt[p] })
}

// merge stages and commits one merge. It reports whether its partition may be planned again.
func (c *compaction) merge(ctx workflow.Context, in protocol.MergeInput) bool {
	partition := in.Task.Partition
	staged, err := call[protocol.MergeResult](ctx, perMerge, protocol.CompactPartition, string(partition), in)
	if c.merging--; err != nil {
		c.failed(ctx, partition, err, 1)
		return false
	}
	c.Result.Changed += staged.Changed
	c.Result.Left.Join(staged.Left)
	remembered := len(staged.Left.Named) == staged.Left.Count && protocol.Fits(c.Again.Skip)
	for i := 0; remembered && i < len(staged.Left.Named); i++ {
		c.Again.Skip = append(c.Again.Skip, staged.Left.Named[i].Path)
	}
	if staged.ID == "" || c.halted(ctx) {
		c.planAgain(partition) // for any merges that this page had no room for
		return remembered && staged.Changed == 0 && staged.Left.Count > 0
	}
	switch verdict, err := c.commit(ctx, ledger.Commit{ID: staged.ID, Merged: staged.Merged}); {
	case verdict.Outcome == ledger.Refused:
		c.failed(ctx, partition, err, 0) // the cause lies in its own folder
	case err != nil:
		c.fail(err)
	case verdict.Outcome != ledger.Committed:
		c.Result.Changed += staged.Inputs.Files
	default:
		c.Streak = 0
		c.metrics(ctx).Counter("millrace_merges").Inc(1)
		c.metrics(ctx).Counter("millrace_merged_files").Inc(int64(staged.Inputs.Files))
		c.CountMerge(partition, staged.Inputs, staged.Size)
		c.planAgain(partition)
		return remembered
	}
	return false
}

func (c *compaction) planAgain(partition ledger.Path) {
	if !slices.Contains(c.Again.Partitions, partition) {
		c.Again.Partitions = append(c.Again.Partitions, partition)
	}
}

// failed gives a partition up, and lets the others go on unless the cause concerns them too. streak is what it adds to that.
func (c *compaction) failed(ctx workflow.Context, partition ledger.Path, err error, streak int) {
	if kind := typeOf(err); ctx.Err() != nil || kind == protocol.ErrSettings || kind == protocol.ErrBlocked {
		c.fail(err)
		return
	}
	if c.broken[partition] {
		return
	}
	c.broken[partition] = true
	cause := fault.Clip(messageOf(err), maxCause)
	c.Result.Failed.Add(protocol.Trouble{Path: partition, Cause: cause})
	if c.Streak += streak; c.Streak >= maxFailures {
		c.fail(fmt.Errorf("stopped because %d partitions in a row failed. The last was %q: %s", c.Streak, partition, cause))
	}
}

func (c *compaction) end(ctx workflow.Context) (protocol.CompactResult, error) {
	if c.Untidy {
		c.sweep(ctx)
	}
	r, log := &c.Result, workflow.GetLogger(ctx)
	for _, f := range r.Left.Named {
		log.Warn("left alone", "table", c.table.Name, "file", string(f.Path), "cause", f.Cause)
	}
	for _, f := range r.Failed.Named {
		log.Warn("not compacted", "table", c.table.Name, "partition", string(f.Path), "cause", f.Cause)
	}
	for _, f := range r.Empty.Named {
		log.Info("passed over an empty file", "table", c.table.Name, "file", string(f.Path))
	}
	for _, term := range r.Unmatched {
		log.Warn("where matches no partition", "table", c.table.Name, "where", term)
	}
	if r.Merges > 0 {
		log.Info(protocol.CompactLogMessage, "table", c.table.Name, "filesBefore", r.Before.Files, "filesAfter", r.After.Files)
	}
	if r.Failed.Count > 0 {
		c.fail(fmt.Errorf("%d of the partitions could not be compacted; none of their rows is lost", r.Failed.Count))
	}
	c.fail(c.tell(ctx))
	c.reportEnd(ctx, r.Paused)
	r.Summary = r.Line()
	workflow.SetCurrentDetails(ctx, r.Summary)
	c.measureEnd(ctx, r.Paused)
	err := c.verdict(ctx, r, &r.Stopped)
	return *r, err
}
