// Package fault says whose fault an error is, which decides what happens next.
//
// A [File] fault counts toward a file's attempts and ends in the dead-letter folder. A [Settings] fault ends the run
// and is never retried. Every other error is a fault of the surroundings and leaves files pending, so an error that
// nobody classified can never empty a source into the dead-letter folder.
package fault

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Kind groups the faults of files that have one cause.
type Kind string

// The kinds of file fault.
const (
	Corrupt     Kind = "corrupt"     // the bytes are not what the format says
	Unsupported Kind = "unsupported" // valid, but in a form that Millrace does not read
	Limit       Kind = "limit"       // larger than a documented limit
	Schema      Kind = "schema"      // a value does not fit the table's column
	Partition   Kind = "partition"   // no folder name can be made for a row
	Crash       Kind = "crash"       // reading it panics, or kills the worker
	Hook        Kind = "hook"        // a user's transform or handler fails on it
)

// File is a fault of one source file, or of what a stream has read.
type File struct {
	Kind   Kind   `json:"kind"`
	Column string `json:"column,omitempty"`
	Cause  string `json:"cause"`
	Block  int64  `json:"block"`            // counted from 1; 0 is the header
	Offset int64  `json:"offset"`           // the byte at which that block starts
	Line   int64  `json:"line,omitempty"`   // of a JSON file, counted from 1
	Record string `json:"record,omitempty"` // of a stream
	Row    int    `json:"-"`                // within the batch at hand, from which the block is found
}

// maxCause keeps a cause that quotes a file's own text from filling a history.
const maxCause = 2000

// Filef makes a fault of a file.
func Filef(kind Kind, format string, args ...any) *File {
	return &File{Kind: kind, Cause: Clip(fmt.Sprintf(format, args...), maxCause)}
}

// In names the column, and the row of the batch, that the fault is in.
func (f *File) In(column string, row int) *File {
	f.Column, f.Row = Clip(column, 200), row
	return f
}

func (f *File) Error() string {
	switch {
	case f.Line > 0:
		return fmt.Sprintf("line %d: %s", f.Line, f.Cause)
	case f.Block == 0:
		return f.Cause
	}
	return fmt.Sprintf("%s (block %d at byte %d)", f.Cause, f.Block, f.Offset)
}

// AsFile returns the file fault in err, or nil if there is none.
func AsFile(err error) *File {
	f, _ := errors.AsType[*File](err)
	return f
}

// At places a file fault in a block. Other errors pass through.
func At(err error, block, offset int64) error {
	if f := AsFile(err); f != nil && f.Block == 0 {
		f.Block, f.Offset = block, offset
	}
	return err
}

// Settings is a request that cannot work until the user changes it.
type Settings struct{ Message string }

// Settingsf makes a fault of the settings.
func Settingsf(format string, args ...any) error {
	return &Settings{Message: fmt.Sprintf(format, args...)}
}

func (s *Settings) Error() string { return s.Message }

// IsSettings reports whether err holds a fault of the settings.
func IsSettings(err error) bool {
	_, ok := errors.AsType[*Settings](err)
	return ok
}

// Clip shortens text to about limit bytes of valid UTF-8.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

var contextWords = strings.NewReplacer(
	context.Canceled.Error(), "the request was cut short before its answer came",
	context.DeadlineExceeded.Error(), "no answer came in time",
)

// Explain puts Go's words for an ended context, which tell a user nothing, into plain ones.
func Explain(message string) string { return contextWords.Replace(message) }
