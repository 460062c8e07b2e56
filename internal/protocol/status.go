package protocol

import (
	"time"

	"github.com/millrace-io/millrace/internal/ledger"
)

// StatusInput starts a Status workflow, which has a worker look at a table's folders.
type StatusInput struct {
	Format       int `json:"format"`
	Registration `json:"registration"`
	Controls     ledger.Controls `json:"controls"`
	File         ledger.Path     `json:"file,omitempty"` // asks about this one, and nothing else
}

// Survey is what it found.
type Survey struct {
	Exists bool     `json:"exists"` // the table has receipts
	Found  Census   `json:"files"`
	Dead   Troubles `json:"deadFiles"`
	Data   Amount   `json:"dataFiles"`
	Small  Amount   `json:"smallFiles"`
	Untidy int      `json:"partitionsWithSmallFiles"` // that have two or more
	Fates  []Fate   `json:"fates,omitempty"`
	Errors []string `json:"errors,omitempty"` // what could not be looked at
}

// Fate is what became of one file.
type Fate struct {
	Source  string      `json:"source"`
	Path    ledger.Path `json:"path"`
	State   string      `json:"state"`
	Present bool        `json:"present"` // in the source, now
	ModTime time.Time   `json:"modified,omitzero"`
	Rows    int64       `json:"rows,omitempty"`
	Commit  string      `json:"commit,omitempty"`
	Cause   string      `json:"cause,omitempty"`
	Copy    string      `json:"copy,omitempty"`
}
