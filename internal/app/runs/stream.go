package runs

import (
	"context"

	"github.com/millrace-io/millrace/internal/job/ingest/sql"

	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/job/ingest"
	"github.com/millrace-io/millrace/internal/job/stream"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/pipeline"
)

// Stream takes the backlog of a registered source into a table.
type Stream struct{ Job protocol.StreamJob }

var streamSection = section{
	key:   "stream",
	usual: timingKeys{every: pipeline.DefaultStreamEvery},
	given: func(t pipeline.Table) *timingKeys {
		if t.Stream == nil {
			return nil
		}
		return &timingKeys{every: t.Stream.Every, cron: t.Stream.Cron}
	},
	run: func(ctx context.Context, t pipeline.Table) (Run, error) { return NewStream(ctx, t) },
}

// NewStream checks the settings of a table that has a section for it.
func NewStream(ctx context.Context, t pipeline.Table) (*Stream, error) {
	job, err := settings.StreamJob(ctx, t)
	return &Stream{Job: job}, err
}

// Table implements [Run].
func (r *Stream) Table() *protocol.Table { return &r.Job.Table }

// Request implements [Run].
func (r *Stream) Request([]string) Request {
	table := r.Job.Table
	return Request{
		Workflow:     protocol.StreamWorkflow,
		Input:        protocol.StreamInput{Format: r.Job.InputVersion(), Job: r.Job},
		Queue:        protocol.IngestScheduleID(table.Name),
		Summary:      protocol.StreamSummary(r.Job),
		Memory:       r.Job.Memory,
		ScheduleID:   protocol.StreamScheduleID(table.Name),
		Does:         "streams " + r.Job.Name + " into " + table.Location,
		Registration: protocol.Registration{Location: table.Location},
	}
}

// CheckProgram implements [Run].
func (r *Stream) CheckProgram(ctx context.Context) error {
	if err := ingest.CheckHooks(r.Job.Transforms, "", r.Job.Listeners); err != nil {
		return err
	}
	if _, err := sql.Parse(r.Job.Select, r.Job.Where); err != nil {
		return err
	}
	return stream.Check(ctx, r.Job)
}

// Outcome implements [Kind].
func (*Stream) Outcome(result protocol.StreamResult) Outcome {
	return Outcome{Summary: result.Summary, Rows: result.Rows, Paused: result.Paused}
}
