package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/millrace-io/millrace/internal/protocol"
)

// say prints a line of a command's result.
func say(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// note prints a line that is not part of the result.
func note(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func sayJSON(result any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	return out.Encode(result)
}

// plain keeps a file's name, or text from within a file, from steering the terminal.
func plain[T ~string](text T) string {
	var out strings.Builder
	for _, r := range string(text) {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func count[N int | int64](n N, noun string) string { return protocol.Count(n, noun) }

func size(bytes int64) string { return strings.Replace(humanize.IBytes(uint64(bytes)), "iB", "B", 1) }

// noteCensus names the files that a listing found to need a look.
func noteCensus(c protocol.Census) {
	for _, f := range c.Future.Named {
		note("dated in the future: %s: %s", plain(f.Path), plain(f.Cause))
	}
	for _, f := range c.Reused.Named {
		note("taken as a new file: %s: %s", plain(f.Path), plain(f.Cause))
	}
	for _, f := range c.Unlisted.Named {
		note("could not be listed: %s: %s", plain(f.Path), plain(f.Cause))
	}
	for _, path := range c.ChangedFiles {
		note("changed since it was consumed, and not read again: %s", plain(path))
	}
}

// sayIngested sums a run up in one line.
func sayIngested(o *outcome) {
	rest := o.Rest()
	switch {
	case o.Files > 0:
		say("%s: ingested %s, %s, into %s (%s) in %.1fs, %s rows/s%s", o.Table, count(o.Files, "file"), count(o.Rows, "row"),
			count(o.FilesWritten, "Parquet file"), size(o.BytesWritten), o.Seconds, humanize.Comma(int64(float64(o.Rows)/o.Seconds)), rest)
	case o.Found.Pending > 0:
		say("%s: ingested 0 files%s", o.Table, rest)
	case o.Stopped == "" && !o.Paused:
		say("%s: nothing to do%s", o.Table, rest)
	}
}

// noteTrouble names the files that need a look.
func noteTrouble(o *outcome) {
	if !o.BeganAgain.IsZero() {
		note("warning: %s", protocol.BeganAgainWords(o.Table, o.BeganAgain))
	}
	noteCensus(o.Found)
	for _, f := range o.DeadFiles {
		note("dead-lettered %s: %s\n  copy: %s", plain(f.Path), plain(f.Cause), plain(f.Copy))
	}
	if more := o.Dead - len(o.DeadFiles); more > 0 {
		note("and %d more; each has its report in the dead-letter folder", more)
	}
	for _, f := range o.BadFiles {
		note("bad records in %s, the first at %s", plain(f.Path), plain(f.Cause))
	}
	for _, f := range o.MostlyBad.Named {
		note("mostly bad records in %s: %s; status --check fails until millrace accept %s", plain(f.Path), f.Cause, o.Table)
	}
	for _, f := range slices.Concat(o.Unread, o.Unplaced.Named) {
		note("still pending %s: %s", plain(f.Path), plain(f.Cause))
	}
}
