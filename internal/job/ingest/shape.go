package ingest

import (
	"cmp"
	"context"
	"errors"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/partition"
	"github.com/millrace-io/millrace/internal/data/schema"
	"github.com/millrace-io/millrace/internal/job/ingest/discover"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/store"
	"github.com/millrace-io/millrace/internal/table/foreign"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/internal/table/receipts"
)

// maxProbes is how many headers are read to tell a mistake in the settings from an odd file.
const maxProbes = 100

// ShapeOf settles how rows are partitioned and typed. The table's word comes first: its ledger's, or else that of the
// files which another tool left there.
func ShapeOf(ctx context.Context, table store.Store, job protocol.Job, state ledger.State) (protocol.Shape, error) {
	return settle(ctx, table, job, state, true)
}

// shapeOf looks at the table's files only if there are rows to add.
func shapeOf(ctx context.Context, s Stores, job protocol.Job, state ledger.State, pending []discover.Found) (protocol.Shape, error) {
	if job.Handler != "" {
		if err := state.CheckZone(job.Timezone); err != nil {
			return protocol.Shape{}, fault.Settingsf("%v", err)
		}
		return protocol.Shape{Zone: zoneOf(job, state)}, nil
	}
	shape, err := settle(ctx, s.Table, job, state, len(pending) > 0)
	if err != nil {
		return shape, err
	}
	return shape, probe(ctx, s, job, shape, pending)
}

func zoneOf(job protocol.Job, state ledger.State) string {
	return cmp.Or(job.Timezone, state.TimeZone(), "UTC")
}

func settle(ctx context.Context, table store.Store, job protocol.Job, state ledger.State, look bool) (protocol.Shape, error) {
	shape := protocol.Shape{Schema: state.Schema, Base: schema.Fingerprint(state.Schema), Zone: zoneOf(job, state)}
	var own ledger.Layout
	var begun *foreign.Table
	var err error
	switch {
	case state.Layout != nil:
		own = *state.Layout
	case look:
		if begun, err = inspect(ctx, table, job); err != nil {
			return shape, err
		}
		if begun != nil {
			own.Terms, shape.Schema = begun.Keys, &begun.Schema
		}
	}
	if len(job.PartitionBy) > 0 {
		own.Terms = job.PartitionBy
	}
	spec, err := partition.Parse(own.Terms, shape.Zone)
	if err != nil {
		return shape, fault.Settingsf("%v", err)
	}
	if shape.Layout.Terms = spec.Strings(); spec.UsesZone() {
		shape.Layout.Zone = spec.Zone.String()
	}
	if err := cmp.Or(state.CheckLayout(shape.Layout), state.CheckZone(job.Timezone)); err != nil {
		return shape, fault.Settingsf("%v", err)
	}
	if begun != nil {
		err = begun.Admit(table, spec)
	}
	return shape, err
}

func inspect(ctx context.Context, table store.Store, job protocol.Job) (*foreign.Table, error) {
	begun, err := foreign.Inspect(ctx, table, job.DeadLetter)
	if err != nil || begun == nil || begun.Own == "" {
		return begun, err
	}
	// The receipts are read after the files, in case another run has just written both.
	state, err := receipts.Log{Table: table}.Load(ctx)
	if err != nil && !errors.Is(err, receipts.ErrNoTable) {
		return nil, err
	}
	if len(state.Sources)+len(state.Streams) == 0 {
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
		in, err := open(ctx, s, protocol.ProcessInput{Job: job, File: f.File, Shape: shape})
		if err == nil {
			return in.Close()
		}
		if fault.AsFile(err) == nil && !errors.Is(err, ErrUnreadable) && !errors.Is(err, ErrReadFailed) && !errors.Is(err, discover.ErrChanged) {
			return err
		}
		if bad := fault.AsFile(err); bad != nil && mistake == nil &&
			(bad.Kind == fault.Partition && shape.Base == "" || bad.Kind == fault.Schema) {
			mistake = fault.Settingsf("%s: %v", f.Path, bad)
		}
	}
	return mistake
}
