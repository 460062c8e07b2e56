package protocol

import (
	"slices"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/schema"
)

// MaxGroupSize is the size of commits, as JSON, past which no more join a request or a receipt.
const MaxGroupSize = 48 << 10

// Table says which table is meant.
type Table struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	UUID     string `json:"uuid,omitempty"` // known once the table has been opened

	SingleWriter bool `json:"singleWriter,omitempty"` // the user accepts a store with no create-if-absent
	Classic      bool `json:"classic,omitempty"`      // old readers must be able to read its files
}

// TableInput starts the Table workflow, and carries it through continue-as-new.
type TableInput struct {
	Format       int             `json:"format"`
	Name         string          `json:"name"`
	Registration                 // its location is where State is from
	State        *ledger.State   `json:"state,omitempty"`
	Blocked      string          `json:"blocked,omitempty"` // why the last Sync or Publish failed; State may then be behind
	Inbox        []ledger.Commit `json:"inbox,omitempty"`   // orders that hold already, but that no receipt has yet
	Notices      []Notice        `json:"notices,omitempty"` // the last few
	Runs         []string        `json:"runs,omitempty"`    // the IDs of those that may be under way
	Busy         bool            `json:"busy,omitempty"`    // in the answer to a query: it is still at work on a signal
}

// Controls are those of the receipts, and then of the inbox.
func (t TableInput) Controls() (c ledger.Controls) {
	if t.State != nil {
		c = t.State.Controls
	}
	for _, waiting := range t.Inbox {
		c = c.With(*waiting.Order)
	}
	return c
}

// Sources are those that have had a commit, and that of the last ingest.
func (t TableInput) Sources() (sources []ledger.Source) {
	if t.State != nil {
		sources = slices.Clone(t.State.Sources)
	}
	if t.Ingest != nil && !slices.Contains(sources, t.Ingest.Source) {
		sources = append(sources, t.Ingest.Source)
	}
	return sources
}

// PageInput starts a Page workflow.
type PageInput struct {
	Format int    `json:"format"`
	Page   []byte `json:"page"`
}

// OpenInput asks the Table workflow to catch up with the receipts.
type OpenInput struct {
	Table   Table        `json:"table"`
	Create  bool         `json:"create,omitempty"`
	Rebuild bool         `json:"rebuild,omitempty"` // start the workflows of missing pages again
	Sweep   []string     `json:"sweep,omitempty"`   // the keys of runs that have ended
	Run     string       `json:"run,omitempty"`     // the ID of the run that asks
	Jobs    Registration `json:"jobs,omitzero"`     // what that run does
}

// OpenResult describes an open table.
type OpenResult struct {
	UUID   string       `json:"uuid"` // empty if there is no table
	Schema *schema.Type `json:"schema,omitempty"`
	View   View         `json:"view,omitzero"`
}

// CommitInput asks the Table workflow for commits.
type CommitInput struct {
	Table   Table           `json:"table"`
	Commits []ledger.Commit `json:"commits"`
	Run     string          `json:"run,omitempty"`
	Knows   string          `json:"knows,omitempty"` // the fingerprint of the controls that the run goes by
}

// CommitResult has a verdict for each commit.
type CommitResult struct {
	Verdicts []ledger.Verdict `json:"verdicts"`
	View     View             `json:"view,omitzero"` // if the controls are others
}

// SyncInput is an [OpenInput] with what the Table workflow believes.
type SyncInput struct {
	OpenInput
	Bound    string           `json:"bound,omitempty"` // the location that the name stands for so far
	Position *ledger.Position `json:"position,omitempty"`
	Pages    []ledger.PageRef `json:"pages,omitempty"`
	Fold     bool             `json:"fold,omitempty"`
}

// SyncResult is the table's state by its receipts.
type SyncResult struct {
	Unchanged bool          `json:"unchanged,omitempty"`
	State     *ledger.State `json:"state,omitempty"` // nil if unchanged, or if there is no table
}

// PublishInput is the next receipt.
type PublishInput struct {
	Location string           `json:"location"`
	Position ledger.Position  `json:"position"`
	Commits  []ledger.Commit  `json:"commits"`
	Rechecks []ledger.Recheck `json:"rechecks,omitempty"`
	Pages    []ledger.PageRef `json:"pages,omitempty"` // given with Rechecks
}

// PublishResult is empty if the receipt was published.
type PublishResult struct {
	Outrun   bool                      `json:"outrun,omitempty"`
	Verdicts map[string]ledger.Verdict `json:"verdicts,omitempty"` // of the commits that kept it from being written
}

// RelayInput passes a signal on to a table.
type RelayInput struct {
	Table  Table  `json:"table"`
	Signal Signal `json:"signal"`
}

// ReviveInput asks for dead-lettered files to be made ready for another try.
type ReviveInput struct {
	Table Table            `json:"table"`
	Files []ledger.Pattern `json:"files"`
}

// ReviveResult is the commit that makes some of them pending.
type ReviveResult struct {
	Commit  ledger.Commit `json:"commit"`
	More    bool          `json:"more,omitempty"`
	Failure string        `json:"failure,omitempty"` // of the first file that stays dead
}

// TellInput asks for a table's listeners to be brought up to date.
type TellInput struct {
	Table     Table    `json:"table"`
	Listeners []string `json:"listeners"`
}
