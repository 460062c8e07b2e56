package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

const shownEntries = 5

// describe sets what the Web UI shows as the table's current details. That is Markdown, so all users' text is a label.
func (t *table) describe(ctx workflow.Context) {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, "- "+format+"\n", args...) }
	controls, word := t.controls, map[bool]string{true: "**paused**", false: "on"}
	line("Ingest is %s, compaction is %s.", word[controls.IngestPaused], word[controls.CompactPaused])
	if t.Blocked != "" {
		line("**Blocked:** %s", protocol.Label(t.Blocked))
	}
	if !controls.BeganAgain.IsZero() {
		line("**Began again** at %s, after it was gone or replaced. `millrace accept` takes that as meant.", controls.BeganAgain.Format(time.RFC3339))
	}
	for _, f := range t.Failures {
		line("**Failing:** %s of %s: %s", protocol.Count(f.Runs, "run"), protocol.Label(f.Job), protocol.Label(f.Cause))
	}
	if t.Missing != nil {
		line("**Gone:** the table at %s had %s.", protocol.Label(t.Location), protocol.Count(t.Missing.Head, "receipt"))
	} else if t.State == nil {
		line("There is no table at %s yet.", protocol.Label(t.Location))
	} else {
		line("The table at %s has %s.", protocol.Label(t.Location), protocol.Count(t.State.Head, "receipt"))
		if t.State.Schema != nil {
			line("It has %s, and is partitioned by %s.", protocol.Count(len(t.State.Schema.Fields), "column"), protocol.Label(t.State.Layout.String()))
		}
		for _, s := range t.State.Streams {
			line("The stream %s has given %s, and is at %s.", protocol.Label(s.ID), protocol.Count(s.Rows, "row"), protocol.Label(s.Offset))
			if s.Stopped != nil {
				line("**Stopped** %s: %s", protocol.Label(s.Stopped.Record), protocol.Label(s.Stopped.Cause))
			}
		}
		for _, e := range t.State.Recent[max(len(t.State.Recent)-shownEntries, 0):] {
			switch e.Status {
			case ledger.Consumed:
				line("Consumed %s, %s.", protocol.Label(string(e.Path)), protocol.Count(e.Rows, "row"))
			case ledger.Dead:
				line("**Dead-lettered** %s: %s", protocol.Label(string(e.Path)), protocol.Label(e.Cause))
			}
		}
	}
	for _, p := range controls.Skips[max(len(controls.Skips)-shownEntries, 0):] {
		line("%s %s.", map[bool]string{false: "Skips", true: "Does not skip"}[p.Undo], protocol.Label(string(p.Text)))
	}
	for _, n := range t.Notices[max(len(t.Notices)-shownEntries, 0):] {
		line("The signal %s was not carried out: %s", protocol.Label(n.Signal), protocol.Label(n.Reason))
	}
	text.WriteString("\nSignals: `pause`, `resume`, `skip` and `retry`. `millrace status` counts the files.")
	workflow.SetCurrentDetails(ctx, text.String())
}
