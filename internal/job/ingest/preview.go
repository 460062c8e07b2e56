package ingest

import (
	"context"
	"errors"
	"slices"

	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

const maxSampleFolders = 10

// PlanFromReceipts makes a run's plan with no Temporal, and writes nothing.
func PlanFromReceipts(ctx context.Context, s Stores, in protocol.ListInput) (Plan, error) {
	log := receipts.Log{Table: s.Table}
	state, err := log.Load(ctx)
	if errors.Is(err, receipts.ErrNoTable) {
		err = foreign.Guard(ctx, s.Table)
	}
	if err != nil {
		return Plan{}, err
	}
	return MakePlan(ctx, s, in, Ledger{state, log.PageReader(ctx, state.Folded)})
}

// Sample is what the beginnings of the first pending files show.
type Sample struct {
	Schema  *schema.Type
	Folders []string
	Trouble []protocol.Trouble
}

// TakeSample reads the header and the first block of a plan's first files.
func TakeSample(ctx context.Context, s Stores, job protocol.Job, plan Plan) Sample {
	var sample Sample
	for _, f := range plan.Pending[:min(len(plan.Pending), maxProbes)] {
		var folders []string
		file, err := open(ctx, s, protocol.ProcessInput{Job: job, File: f.File, Shape: plan.Shape})
		if err == nil {
			folders, err = file.SampleFolders()
			_ = file.Close() // only read from
		}
		if err != nil {
			sample.Trouble = append(sample.Trouble, protocol.Trouble{Path: f.Path, Cause: err.Error()})
		} else if len(folders) > 0 {
			plan.Shape.Schema = &file.Schema
		}
		for _, folder := range folders {
			if len(sample.Folders) < maxSampleFolders && !slices.Contains(sample.Folders, folder) {
				sample.Folders = append(sample.Folders, folder)
			}
		}
	}
	sample.Schema = plan.Shape.Schema
	return sample
}
