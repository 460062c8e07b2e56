package protocol

import (
	"slices"

	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file keeps a compaction's "files after" true while others add files to a partition, or remove some. Each time
// the partition is planned again, its listing is held against what the run's own merges would have left.

// Holding is the data files of a partition.
type Holding struct {
	Partition ledger.Path `json:"partition"`
	Amount
}

func (c *CompactProgress) expectedIn(partition ledger.Path) *Amount {
	for i := range c.Expected {
		if c.Expected[i].Partition == partition {
			return &c.Expected[i].Amount
		}
	}
	return nil
}

// CountPlan adds what a page of the plan found.
func (c *CompactProgress) CountPlan(plan PlanResult) {
	c.Result.Include(plan.Found)
	c.Result.Planned += len(plan.Tasks)
	for _, change := range plan.Found.Changes {
		c.Expected = append(c.Expected, Holding{change.Partition, change.Before})
	}
	for _, listed := range plan.Relisted {
		expected := c.expectedIn(listed.Partition)
		if expected == nil { // the run began under a release that expected nothing
			c.Expected = append(c.Expected, listed)
			continue
		}
		arrived := listed.Files - expected.Files
		c.Result.Arrived += arrived
		c.Result.addAfter(listed.Partition, arrived, listed.Bytes-expected.Bytes)
		*expected = listed.Amount
	}
	// Only a partition that has a merge ahead, or waits for its plan, is listed again.
	c.Expected = slices.DeleteFunc(c.Expected, func(h Holding) bool {
		return !slices.Contains(plan.Again, h.Partition) && !slices.ContainsFunc(plan.Tasks, func(t Task) bool { return t.Partition == h.Partition })
	})
}

// CountMerge counts a merge that was committed.
func (c *CompactProgress) CountMerge(partition ledger.Path, inputs Amount, size int64) {
	c.Result.Merges++
	c.Result.addAfter(partition, 1-inputs.Files, size-inputs.Bytes)
	if expected := c.expectedIn(partition); expected != nil {
		expected.Add(1-inputs.Files, size-inputs.Bytes)
	}
}

func (r *CompactResult) addAfter(partition ledger.Path, files int, bytes int64) {
	r.After.Add(files, bytes)
	for i := range r.Changes {
		if r.Changes[i].Partition == partition {
			r.Changes[i].After.Add(files, bytes)
		}
	}
}

// FilesMerged is the number of inputs of all committed merges.
func (r CompactResult) FilesMerged() int {
	return r.Before.Files + r.Arrived - r.After.Files + r.Merges
}
