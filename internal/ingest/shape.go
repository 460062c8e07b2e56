package ingest

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/discover"
	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/foreign"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/partition"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/receipts"
	"github.com/millrace-io/millrace/internal/schema"
)

// maxProbes is how many headers are read to tell a mistake in the settings from an odd file.
const maxProbes = 100

// shapeOf settles how a run's rows are partitioned and typed. The table's word comes first: its ledger's, or else
// that of the files which another tool left there.
func shapeOf(ctx context.Context, s Stores, job protocol.Job, state ledger.State, pending []discover.Found,
) (protocol.Shape, error) {
	shape := protocol.Shape{Schema: state.Schema, Base: schema.Fingerprint(state.Schema)}
	var own ledger.Layout
	var begun *foreign.Table
	var err error
	switch {
	case state.Layout != nil:
		own = *state.Layout
	case len(pending) > 0:
		if begun, err = inspect(ctx, s, job); err != nil {
			return shape, err
		}
		if begun != nil {
			own.Terms, shape.Schema = begun.Keys, &begun.Schema
		}
	}
	if len(job.PartitionBy) > 0 {
		own.Terms = job.PartitionBy
	}
	spec, err := partition.Parse(own.Terms, cmp.Or(job.Timezone, own.Zone))
	if err != nil {
		return shape, fault.Settingsf("%v", err)
	}
	if shape.Layout.Terms = spec.Strings(); spec.UsesZone() {
		shape.Layout.Zone = spec.Zone.String()
	}
	if err := state.CheckLayout(shape.Layout); err != nil {
		return shape, fault.Settingsf("%v", err)
	}
	if begun != nil {
		if err := begun.Admit(s.Table, spec); err != nil {
			return shape, err
		}
	}
	return shape, probe(ctx, s, job, shape, pending)
}

func inspect(ctx context.Context, s Stores, job protocol.Job) (*foreign.Table, error) {
	begun, err := foreign.Inspect(ctx, s.Table, job.DeadLetter)
	if err != nil || begun == nil || begun.Own == "" {
		return begun, err
	}
	// The receipts are read after the files, in case another run has just written both.
	state, err := receipts.Log{Table: s.Table}.Load(ctx)
	if err != nil && !errors.Is(err, receipts.ErrNoTable) {
		return nil, err
	}
	if len(state.Sources) == 0 {
		return nil, fault.Settingsf("%s holds files that Millrace wrote (such as %s) but not their receipts, so their rows "+
			"would be loaded again: restore its %s folder, or say what is loaded with millrace adopt, or delete the table",
			job.Table.Location, begun.Own, receipts.Folder)
	}
	return begun, nil
}

// probe finds settings that suit no pending file, before they dead-letter one file after another. Partition terms are
// in doubt only until the table has rows; after that, a file that lacks their columns is the odd one.
func probe(ctx context.Context, s Stores, job protocol.Job, shape protocol.Shape, pending []discover.Found) error {
	if shape.Base != "" && job.SourceColumn == "" {
		return nil
	}
	var mistake error
	for _, f := range pending[:min(len(pending), maxProbes)] {
		_, in, err := open(ctx, s, protocol.ProcessInput{Job: job, File: f.File, Shape: shape})
		if err == nil {
			return in.Close()
		}
		if fault.AsFile(err) == nil && !errors.Is(err, ErrUnreadable) && !errors.Is(err, discover.ErrChanged) {
			return err
		}
		if bad := fault.AsFile(err); bad != nil && mistake == nil &&
			(bad.Kind == fault.Partition && shape.Base == "" || bad.Kind == fault.Schema) {
			mistake = fault.Settingsf("%s: %v", f.Path, bad)
		}
	}
	return mistake
}
