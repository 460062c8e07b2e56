package protocol

import (
	"time"

	"github.com/millrace-io/millrace/internal/fault"
	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/limits"
	"github.com/millrace-io/millrace/internal/schema"
)

// Job is an ingest's settings, checked, with every default filled in and every location resolved.
type Job struct {
	Table          Table         `json:"table"`
	Source         ledger.Source `json:"source"`
	SourceMoved    bool          `json:"sourceMoved,omitempty"`
	PartitionBy    []string      `json:"partitionBy,omitempty"` // empty for the table's own
	Timezone       string        `json:"timezone,omitempty"`    // empty for the table's own, or else UTC
	Include        []string      `json:"include,omitempty"`
	Exclude        []string      `json:"exclude,omitempty"`
	MinAge         time.Duration `json:"minAge"`
	ByPath         bool          `json:"byPath,omitempty"`
	MaxFiles       int           `json:"maxFiles,omitempty"` // 0 for all
	Concurrency    int           `json:"concurrency"`
	MaxAttempts    int           `json:"maxAttempts"`
	StopAfter      int           `json:"stopAfter"`
	DeadLetter     string        `json:"deadLetter"`
	DeadLetterMove bool          `json:"deadLetterMove,omitempty"`
	FileSize       int64         `json:"fileSize"`
	Memory         int64         `json:"memory"`
	Pack           bool          `json:"pack,omitempty"`
	Widen          bool          `json:"widen,omitempty"`
	SourceColumn   string        `json:"sourceColumn,omitempty"`
	Transforms     []string      `json:"transforms,omitempty"`
	Handler        string        `json:"handler,omitempty"`
	Listeners      []string      `json:"listeners,omitempty"`
	Dates          *Dates        `json:"dates,omitempty"`
	Records        *Records      `json:"records,omitempty"` // nil for Avro files
	Limits         limits.Limits `json:"limits,omitzero"`   // 0 for a default
}

// ForStatus leaves out the schema, which would take room in the Table workflow.
func (j Job) ForStatus() *Job {
	if j.Records != nil {
		j.Records = &Records{Mode: j.Records.Mode}
	}
	return &j
}

// Dates says how a source's folders are named after times, so that most runs list only the recent ones.
type Dates struct {
	Pattern   string        `json:"pattern"`
	LookBack  time.Duration `json:"lookBack"`
	FullSweep time.Duration `json:"fullSweep"`
}

// Adoption picks the files that an earlier job loaded.
type Adoption struct {
	List    string    `json:"list,omitempty"`    // a text file of paths, on the machine of the run
	OldRoot string    `json:"oldRoot,omitempty"` // what those paths start with, if not the source
	Before  time.Time `json:"before,omitzero"`
}

// IngestInput starts an Ingest or an Adopt workflow, and carries it through continue-as-new.
type IngestInput struct {
	Format   int       `json:"format"`
	Job      Job       `json:"job"`
	Adoption *Adoption `json:"adoption,omitempty"` // for Adopt
	Sweep    []string  `json:"sweep,omitempty"`    // the keys of orphaned runs
	Resume   *Run      `json:"resume,omitempty"`
}

// Run is how far a run has come.
type Run struct {
	Shape  Shape        `json:"shape"`
	Queue  Queue        `json:"queue"`
	Loose  Queue        `json:"loose,omitzero"` // files to take again, each by itself, which come first
	Result IngestResult `json:"result"`
	Streak Streak       `json:"streak"`
	View   View         `json:"view,omitzero"`
	Untidy bool         `json:"untidy,omitempty"` // it may have left something in staging
}

// Streak counts files in a row that failed for one cause.
type Streak struct {
	Cause string `json:"cause,omitempty"`
	Count int    `json:"count,omitempty"`
}

// Shape is what a run's files are cast to and partitioned by.
type Shape struct {
	Layout ledger.Layout `json:"layout"`
	Schema *schema.Type  `json:"schema,omitempty"` // the table's, or that of the files that another tool wrote there
	Base   string        `json:"base,omitempty"`   // the fingerprint of the schema in the ledger
}

// Queue is the pending files: a page of them, and where the rest are.
type Queue struct {
	Files   []ledger.File `json:"files,omitempty"`
	Checked int64         `json:"checked"` // the head at which Files were pending
	Rest    *Cursor       `json:"rest,omitempty"`
}

// Cursor points into a listing that was spilled to staging.
type Cursor struct {
	ID      string `json:"id"`
	Offset  int64  `json:"offset"`
	Checked int64  `json:"checked"` // the head at which the listing was made
}

// Census counts a source's matching files by state, as a run found them.
type Census struct {
	Pending      int           `json:"pending"`
	PendingBytes int64         `json:"pendingBytes"`
	Oldest       time.Time     `json:"oldestPending,omitzero"` // when that file was modified
	Skipped      int           `json:"skipped"`
	TooYoung     int           `json:"tooYoung"`
	Consumed     int           `json:"consumed"`
	Dead         int           `json:"dead"`
	Changed      int           `json:"changed"`                // since they were consumed
	ChangedFiles []ledger.Path `json:"changedFiles,omitempty"` // the first few
	Other        int           `json:"other"`                  // files that do not match, and are not hidden
	RecentOnly   bool          `json:"recentOnly,omitempty"`   // only the folders within the look-back were listed
	Late         int           `json:"late,omitempty"`         // of the pending files, those outside these folders
}

// Add counts the files of another source too.
func (c *Census) Add(o Census) {
	if c.Pending == 0 || o.Pending > 0 && o.Oldest.Before(c.Oldest) {
		c.Oldest = o.Oldest
	}
	c.Pending, c.PendingBytes, c.Skipped, c.TooYoung = c.Pending+o.Pending, c.PendingBytes+o.PendingBytes, c.Skipped+o.Skipped, c.TooYoung+o.TooYoung
	c.Consumed, c.Dead, c.Changed, c.Other = c.Consumed+o.Consumed, c.Dead+o.Dead, c.Changed+o.Changed, c.Other+o.Other
	c.ChangedFiles = append(c.ChangedFiles, o.ChangedFiles[:min(len(o.ChangedFiles), MaxListed-len(c.ChangedFiles))]...)
}

// ListInput asks for a job's pending files.
type ListInput struct {
	Job      Job       `json:"job"`
	Adoption *Adoption `json:"adoption,omitempty"`
}

// ListResult is the start of a run.
type ListResult struct {
	Shape  Shape  `json:"shape"`
	Queue  Queue  `json:"queue"`
	Census Census `json:"census"`
	Moved  bool   `json:"moved,omitempty"` // the source's new root has yet to be committed
}

// ReadInput asks for the next page of a listing.
type ReadInput struct {
	Table  Table  `json:"table"`
	Source string `json:"source"`
	Cursor Cursor `json:"cursor"`
}

// ReadResult is that page.
type ReadResult struct {
	Queue Queue `json:"queue"`
	Taken int   `json:"taken,omitempty"` // files left out because they have been settled since the listing
}

// ProcessInput asks for one file to be staged.
type ProcessInput struct {
	Job    Job         `json:"job"`
	File   ledger.File `json:"file"`
	Shape  Shape       `json:"shape"`
	Memory int64       `json:"memory"` // this file's share

	Alone   bool `json:"alone,omitempty"`   // the worker must read no other file meanwhile
	Crashes int  `json:"crashes,omitempty"` // how often the file has killed a worker
}

// ProcessResult refers to a file's staged rows.
type ProcessResult struct {
	Changed bool         `json:"changed,omitempty"` // the file is not the one listed, or is gone; nothing is staged
	ID      string       `json:"id,omitempty"`
	Rows    int64        `json:"rows"`
	Files   int          `json:"files"`
	Bytes   int64        `json:"bytes"`
	Writes  string       `json:"writes,omitempty"` // the fingerprint of the staged files' schema
	Schema  *schema.Type `json:"schema,omitempty"` // that schema, if it is not the one given
	Records RecordTally  `json:"records,omitzero"`
}

// PackInput asks for small files to be staged together.
type PackInput struct {
	Job    Job           `json:"job"`
	Files  []ledger.File `json:"files"`
	Shape  Shape         `json:"shape"`
	Memory int64         `json:"memory"`
}

// PackResult refers to the staged rows of all of them, or of none.
type PackResult struct {
	ProcessResult
	FileRows []int64   `json:"fileRows,omitempty"`
	BadFiles []Trouble `json:"filesWithBadRecords,omitempty"`
	Failed   string    `json:"failed,omitempty"` // why they must be taken one by one
}

// Heartbeat is what ProcessFile tells Temporal, and its own next attempt.
type Heartbeat struct {
	Rows     int64 `json:"rows"`
	Bytes    int64 `json:"bytes"`
	Alone    bool  `json:"alone,omitempty"`    // the worker is reading this file and no other
	Faults   int   `json:"faults,omitempty"`   // attempts that failed through the file
	Setbacks int   `json:"setbacks,omitempty"` // attempts that failed through the surroundings
}

// Failure is why a file is given up on.
type Failure struct {
	fault.File
	Attempts int `json:"attempts"`
}

// DeadLetterInput asks for a file to be copied to the dead-letter folder, or, after that, removed from its source.
type DeadLetterInput struct {
	Job     Job         `json:"job"`
	File    ledger.File `json:"file"`
	Failure Failure     `json:"failure"`
}

// DeadLetterResult says where the copy is.
type DeadLetterResult struct {
	Changed bool        `json:"changed,omitempty"` // the file is not the one that failed; nothing was copied
	Copy    ledger.Path `json:"copy,omitempty"`
}

// MaxListed is how many files of one kind a result names.
const MaxListed = 20

// Trouble is a file that a run did not consume.
type Trouble struct {
	Path  ledger.Path `json:"path"`
	Cause string      `json:"cause"`
	Copy  string      `json:"copy,omitempty"`
}

// IngestResult is what a run did, or has done so far.
type IngestResult struct {
	Summary      string      `json:"summary,omitempty"` // once it has ended
	Paused       bool        `json:"paused,omitempty"`  // it stopped, or never began, because the table is paused
	Found        Census      `json:"found"`
	Files        int         `json:"files"` // consumed or adopted
	Rows         int64       `json:"rows"`
	BytesRead    int64       `json:"bytesRead"`
	FilesWritten int         `json:"filesWritten"`
	BytesWritten int64       `json:"bytesWritten"`
	Dead         int         `json:"dead"`
	DeadFiles    []Trouble   `json:"deadFiles,omitempty"`
	Unreadable   int         `json:"unreadable"`
	Unread       []Trouble   `json:"unreadableFiles,omitempty"`
	Waiting      int         `json:"waiting"` // changed or vanished during the run
	Taken        int         `json:"taken"`   // by another run
	Skipped      int         `json:"skipped"` // during the run
	Stopped      string      `json:"stopped,omitempty"`
	Records      RecordTally `json:"records,omitzero"`
	BadFiles     []Trouble   `json:"filesWithBadRecords,omitempty"`
}

// Pending is how many of the files found pending still are.
func (r IngestResult) Pending() int { return r.Found.Pending - r.Files - r.Dead - r.Taken - r.Skipped }
