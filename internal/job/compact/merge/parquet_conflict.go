package merge

import (
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/format/parquet/concat"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/stage"
)

// attemptCompatible merges the first run of inputs that can be one file, and cuts the plan down to those. The inputs
// before that run are noted as left alone. Those after it wait for the partition's next plan. If there is no such run,
// the plan ends with no inputs.
func (m Merger) attemptCompatible(ctx context.Context, id string, plan *Plan, result *protocol.MergeResult) (stage.DataFile, error) {
	for {
		file, err := m.attempt(ctx, id, *plan)
		conflict, found := errors.AsType[*concat.Conflict](err)
		if !found {
			return file, err
		}
		var left []ledger.FileVersion
		switch {
		case conflict.Input >= 2:
			plan.Inputs = plan.Inputs[:conflict.Input]
		case len(plan.Inputs) > 2:
			left = plan.Inputs[:1]
			plan.Inputs = plan.Inputs[1:]
		default:
			left = plan.Inputs
			plan.Inputs = nil
		}
		for _, in := range left {
			result.Left.Add(Trouble(in.Path, conflict))
		}
		if plan.Inputs == nil {
			return stage.DataFile{}, nil
		}
	}
}
