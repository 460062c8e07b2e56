// Package compact is the work of a compaction, apart from Temporal: it chooses partitions, plans their merges, and
// stages one merge. The activities and --dry-run both go through it.
package compact

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// CheckFolder returns an error unless a table is a folder.
func CheckFolder(ctx context.Context, table store.Store) error {
	info, err := table.Stat(ctx, "")
	switch {
	case err != nil:
		return fmt.Errorf("read the table's folder: %w", err)
	case !info.Dir:
		return fmt.Errorf("the table %s is not a folder", table.Location())
	}
	return nil
}

func newPlanner(table store.Store, in protocol.PlanInput) (p *planner, err error) {
	if in.Scan.Began.IsZero() {
		in.Scan.Began = time.Now()
	}
	p = &planner{PlanInput: in, Table: table, reached: in.Scan.After, columns: map[string]bool{}}
	p.choose, err = newChooser(in.Job, in.Scan.Began)
	return p, err
}

// scan plans the next partitions, and moves the scan on.
func (p *planner) scan(ctx context.Context) error {
	first := p.Scan.After == ""
	err := CheckFolder(ctx, p.Table)
	if err == nil {
		err = foreign.GuardAbove(ctx, p.Table)
	}
	if err == nil && first {
		p.Scan.Unmatched = p.Job.Where
		err = p.checkKeys(ctx)
	}
	if err == nil && first {
		err = p.checkBounds(ctx, root)
	}
	if err == nil {
		err = p.resume(ctx)
	}
	if p.Scan.After, p.Scan.Done = p.reached, err == nil; err != nil && !errors.Is(err, errPageFull) {
		return err
	}
	if p.Scan.Done {
		p.found.Unmatched = p.Scan.Unmatched
	}
	if first {
		return p.checkSortColumns(ctx)
	}
	return nil
}

// again plans partitions once more, and returns those that there was no room for.
func (p *planner) again(ctx context.Context) ([]ledger.Path, error) {
	todo := p.Again.Partitions
	for listed := []listing(nil); len(todo) > 0 && !p.full(); todo, listed = todo[1:], listed[1:] {
		if len(listed) == 0 {
			folders := make([]string, min(len(todo), store.Width(p.Table, 1)))
			for i := range folders {
				folders[i] = string(todo[i])
			}
			listed = p.listAll(ctx, folders)
		}
		err := listed[0].err
		if err == nil {
			err = p.plan(ctx, string(todo[0]), listed[0].entries, false)
		}
		if err != nil {
			if err := p.failed(ctx, string(todo[0]), err); err != nil {
				return nil, err
			}
		}
	}
	return todo, nil
}

// Plan plans a page of merges, and keeps their inputs' names in the staging folder of an ID. In a folder that has no
// receipts it writes nothing, so that a run with nothing to do leaves no trace there.
func Plan(ctx context.Context, table store.Store, in protocol.PlanInput, id string) (protocol.PlanResult, error) {
	var result protocol.PlanResult
	p, err := newPlanner(table, in)
	if p.run, p.anyWork = stage.RunOf(id), in.Job.Table.UUID == ""; err == nil && !p.anyWork {
		err = receipts.Log{Table: table}.Expect(ctx, in.Job.Table.UUID)
	}
	if err == nil && len(in.Again.Partitions) > 0 {
		result.Again, err = p.again(ctx)
		result.Relisted = p.relisted
	} else if err == nil {
		err = p.scan(ctx)
	}
	if p.Scan.Done && len(p.merges) == 0 {
		forgetBook(table, in.Job.Table.UUID, p.run)
	}
	switch result.Scan, result.Found = p.Scan, p.found; {
	case err != nil || len(p.merges) == 0:
		return result, err
	case p.anyWork:
		return protocol.PlanResult{NeedsTable: true}, nil
	}
	if err := p.keepRest(ctx, id); err != nil {
		return result, err
	}
	result.Scan = p.Scan
	var plans bytes.Buffer
	for _, m := range p.merges {
		result.Tasks = append(result.Tasks, protocol.Task{Partition: m.Partition, Plan: id, Offset: int64(plans.Len())})
		if err := json.NewEncoder(&plans).Encode(m.Plan); err != nil {
			return result, err
		}
	}
	return result, store.WriteFile(ctx, table, stage.Path(id, stage.PlanName), plans.Bytes())
}

// Preview is all that a run would begin with.
type Preview struct {
	Found  protocol.CompactResult
	Merges []Merge
	Left   []protocol.Trouble
	Empty  []protocol.Trouble
}

// Look plans a whole table, and writes nothing.
func Look(ctx context.Context, table store.Store, job protocol.CompactJob) (Preview, error) {
	p, err := newPlanner(table, protocol.PlanInput{Job: job})
	if p.whole = true; err == nil {
		err = foreign.Guard(ctx, table)
	}
	if err == nil {
		err = p.scan(ctx)
	}
	return Preview{p.found, p.merges, p.left, p.empty}, err
}

// Stage does one planned merge in the staging folder of an ID.
func Stage(ctx context.Context, table store.Store, in protocol.MergeInput, id string) (protocol.MergeResult, error) {
	if err := (receipts.Log{Table: table}).Expect(ctx, in.Job.Table.UUID); err != nil {
		return protocol.MergeResult{}, err
	}
	plan, err := readPlan(ctx, table, in.Task)
	if err != nil {
		return protocol.MergeResult{}, fmt.Errorf("read the run's plan: %w", err)
	}
	result, err := merge.Merger{Table: table, Job: in.Job, Memory: in.Memory}.Stage(ctx, id, plan)
	if err == nil { // a long merge gives another tool time to take the table over
		err = foreign.GuardRoot(ctx, table)
	}
	return result, err
}

func readPlan(ctx context.Context, table store.Store, task protocol.Task) (plan merge.Plan, err error) {
	in, err := table.Open(ctx, stage.Path(task.Plan, stage.PlanName))
	if err != nil {
		return plan, err
	}
	defer in.Close()
	err = json.NewDecoder(io.NewSectionReader(in, task.Offset, 1<<62)).Decode(&plan)
	return plan, err
}
