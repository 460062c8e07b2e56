// Package ledger is what a table remembers, and the pure rules by which a commit may change it.
//
// The Table workflow and the receipts both build a [State] with [State.Apply], so they cannot disagree. Everything
// here is stored, in histories and beside the data: a form only ever gains fields, and a change of meaning raises
// [Format].
package ledger

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Format is the version of receipts, folds, pages and workflow inputs.
const Format = 1

// CheckFormat refuses what a later release wrote.
func CheckFormat(what string, format int) error {
	switch {
	case format > Format:
		return fmt.Errorf("%s has format %d, and this Millrace reads up to %d: upgrade it", what, format, Format)
	case format < 1:
		return fmt.Errorf("%s has no format version, so Millrace did not write it", what)
	}
	return nil
}

// Path is a file's path under its source. A name need not be UTF-8, and JSON would alter one that is not, so each such
// byte is written as NUL, which no name holds, and two hex digits.
type Path string

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) {
	text := make([]byte, 0, len(p))
	for rest := string(p); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, "\x00%02x", rest[0])
		} else {
			text = append(text, rest[:size]...)
		}
		rest = rest[size:]
	}
	return text, nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), "\x00")
	for i, part := range parts[1:] {
		raw, err := hex.DecodeString(part[:min(len(part), 2)])
		if err != nil || len(raw) != 1 {
			return fmt.Errorf("the path %q has a bad escape", text)
		}
		parts[i+1] = string(raw) + part[2:]
	}
	*p = Path(strings.Join(parts, ""))
	return nil
}

// File is one version of a source file.
type File struct {
	Path    Path   `json:"path"`
	Size    int64  `json:"size"`
	Version string `json:"version"`
}

// Status is what became of a file.
type Status string

// The statuses. A file with no entry is pending.
const (
	Consumed Status = "consumed"
	Dead     Status = "dead"
	Retried  Status = "retried" // dead until an operator asked for another try, and so pending
)

// Entry is the last word on a file. Its source and its path are the file's identity.
type Entry struct {
	File
	Source string `json:"source,omitempty"`
	Status Status `json:"status"`
	Rows   int64  `json:"rows,omitempty"`
	Cause  string `json:"cause,omitempty"`
	Commit string `json:"commit,omitempty"`
	Copy   Path   `json:"copy,omitempty"` // in the dead-letter folder
	How    string `json:"how,omitempty"`  // [HowMoved] if that copy was to be the only one
}

// HowMoved marks a dead letter that was moved, and not copied.
const HowMoved = "moved"

// Moved reports whether the file was removed from its source when it was dead-lettered.
func (e Entry) Moved() bool { return e.How == HowMoved }

// Settles reports whether the entry leaves nothing to do for the file as it is now. A consumed file is never read
// again; a dead one is, once it changes.
func (e Entry) Settles(now File) bool {
	return e.Status == Consumed || e.Status == Dead && e.File == now
}

// Key is a file's identity.
type Key struct {
	Source string
	Path   Path
}

// Key returns the identity of the entry's file.
func (e Entry) Key() Key { return Key{e.Source, e.Path} }
