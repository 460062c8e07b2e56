// Package runs describes each kind of run once, for all who start one: a schedule, package starter and the commands.
//
// A kind is a type that implements [Kind], in a file of its own. One that a settings file can schedule also has an entry
// in sections. What the run then does is in package workflows.
package runs

import (
	"context"

	"github.com/millrace-io/millrace/internal/protocol"
)

// Run is a job, already checked, that can be started.
type Run interface {
	// Table points into the job. A one-off run changes the name there if another table has it.
	Table() *protocol.Table

	// Request says how the run is started. sweep has the keys of orphaned runs, whose staged files it is to remove.
	Request(sweep []string) Request

	// CheckProgram returns an error if this program lacks a hook or a source that the job names. Only a process that
	// will do the work asks.
	CheckProgram(ctx context.Context) error
}

// Kind is a [Run] whose workflow returns a Result.
type Kind[Result any] interface {
	Run

	// Outcome sums up a result, which is partial if the run could not finish.
	Outcome(Result) Outcome
}

// Request is what Temporal is given to start a run, and what that run needs.
type Request struct {
	Workflow string
	Input    any    // a schedule is compared by the hash of its JSON
	Queue    string // that the table's workers poll for it; a one-off run has its own instead
	Summary  string // for the Web UI
	Memory   int64

	// For a kind that can be scheduled.
	ScheduleID   string
	Does         string                // what serve prints about it
	Registration protocol.Registration // what status needs to know before the first run
}

// Outcome is what every kind of run can say about its end.
type Outcome struct {
	Summary string
	Files   int   // consumed, or merged
	Rows    int64 // consumed
	Failed  int   // files that were dead-lettered, or could not be merged
	Paused  bool
}
