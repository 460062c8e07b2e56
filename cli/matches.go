package cli

import (
	"context"
	"strings"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// matches is the files that a skip or a retry means.
type matches struct {
	Matched   int                   `json:"matched"`
	States    map[string]int        `json:"states"`              // before a retry, and after a skip
	Unchanged []protocol.FileStatus `json:"unchanged,omitempty"` // the first ones that are consumed, or lost
	Unmatched []ledger.Path         `json:"unmatched,omitempty"`
	Errors    []string              `json:"errors,omitempty"`
}

// match returns nil for a table that has no source of files. A signal is sent whether or not its files can be counted.
func (c *connection) match(ctx context.Context, state protocol.TableInput, args []string) *matches {
	if len(state.Sources()) == 0 {
		return nil
	}
	var question protocol.StatusInput
	for _, arg := range args {
		if _, err := protocol.ParsePattern(spellFile(arg), state.Sources()); err != nil {
			return nil // the signal is refused, and says why
		}
		question.Files = append(question.Files, ledger.Path(spellFile(arg)))
	}
	if len(strings.Join(args, "")) > protocol.MaxSignalSize {
		return nil // likewise
	}
	survey, err := c.survey(ctx, state, question)
	if err != nil {
		return &matches{Errors: []string{err.Error()}}
	}
	m := &matches{States: survey.States, Unchanged: survey.Statuses, Unmatched: survey.Unmatched, Errors: survey.Errors}
	for _, n := range m.States {
		m.Matched += n
	}
	return m
}

func (m *matches) consumed() int {
	return m.States[protocol.FileConsumed] + m.States[protocol.FileChanged]
}

// words goes on from the line that says what was sent.
func (m *matches) words(signal string) string {
	if m == nil {
		return ""
	}
	var parts protocol.Tally
	if signal == ledger.Skip {
		parts.Add(m.States[protocol.FileSkipped], "skipped")
	} else {
		parts.Add(m.States[protocol.FileSkipped]+m.States[protocol.FileDead], "pending again")
		parts.Add(m.States[protocol.FilePending]+m.States[protocol.FileTooYoung]+m.States[protocol.FileUnknown], "pending already")
		parts.Add(m.States[protocol.FileLost], "lost")
	}
	parts.Add(m.consumed(), "consumed already")
	return ": " + count(m.Matched, "file") + " matched" + parts.String()
}

// sayUnaffected names what the signal has done nothing for.
func (m *matches) sayUnaffected(signal string) {
	if m == nil {
		return
	}
	for _, f := range m.Unchanged {
		if f.State == protocol.FileLost {
			say("  gone from both the source and the dead-letter folder: %s", printable(f.Path))
		} else {
			say("  consumed already, and its rows stay: %s", printable(f.Path))
		}
	}
	if more := m.consumed() + m.States[protocol.FileLost] - len(m.Unchanged); more > 0 {
		say("  and %s more", withCommas(more))
	}
	for _, text := range m.Unmatched {
		if signal == ledger.Skip {
			say("  no file matches %s yet; one that comes is skipped", printable(text))
		} else {
			say("  no file matches %s", printable(text))
		}
	}
	for _, cause := range m.Errors {
		note("the files could not all be counted: %s", printable(fault.Explain(cause)))
	}
}
