package protocol

import (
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
}

// TableInput starts the Table workflow, and carries it through continue-as-new.
type TableInput struct {
	Format   int           `json:"format"`
	Name     string        `json:"name"`
	Location string        `json:"location,omitempty"` // where State is from
	State    *ledger.State `json:"state,omitempty"`
	Blocked  string        `json:"blocked,omitempty"` // why the last Sync or Publish failed; State may then be behind
}

// PageInput starts a Page workflow.
type PageInput struct {
	Format int    `json:"format"`
	Page   []byte `json:"page"`
}

// OpenInput asks the Table workflow to catch up with the receipts.
type OpenInput struct {
	Table   Table    `json:"table"`
	Create  bool     `json:"create,omitempty"`
	Rebuild bool     `json:"rebuild,omitempty"` // start the workflows of missing pages again
	Sweep   []string `json:"sweep,omitempty"`   // the keys of runs that have ended
}

// OpenResult describes an open table.
type OpenResult struct {
	UUID   string       `json:"uuid"` // empty if there is no table
	Schema *schema.Type `json:"schema,omitempty"`
}

// CommitInput asks the Table workflow for commits.
type CommitInput struct {
	Table   Table           `json:"table"`
	Commits []ledger.Commit `json:"commits"`
}

// CommitResult has a verdict for each commit.
type CommitResult struct {
	Verdicts []ledger.Verdict `json:"verdicts"`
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
