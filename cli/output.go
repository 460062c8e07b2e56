package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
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

// printable keeps a file's name, or text from within a file, from steering the terminal.
func printable[T ~string](text T) string {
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

// print writes a command's result, as JSON if that was asked for.
func (a *app) print(result interface{ say() }) error {
	if a.json {
		return sayJSON(result)
	}
	result.say()
	return nil
}

// sayRows prints rows of cells as columns.
func sayRows(rows [][]string) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(out, strings.Join(row, "\t"))
	}
	_ = out.Flush() // as with any other line of the result
}

func withCommas(n int) string { return humanize.Comma(int64(n)) }

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

// textIf returns a part of a line that is there only under a condition.
func textIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
