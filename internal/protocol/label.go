package protocol

import (
	"strings"
	"unicode"

	"github.com/millrace-io/millrace/internal/base/fault"
)

// Label makes text safe as a summary in the Web UI, which renders Markdown and allows 400 bytes.
func Label(text string) string {
	if text == "" {
		return ""
	}
	plain := strings.Map(func(r rune) rune {
		if r == '`' || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
	return "`" + fault.Clip(plain, 120) + "`"
}

// RunSummary is what the Web UI shows for a run of a job.
func RunSummary(job Job) string {
	return Label(job.Source.Root) + " into " + Label(job.Table.Name)
}

// CompactSummary is what the Web UI shows for a compaction.
func CompactSummary(job CompactJob) string { return "Compacts " + Label(job.Table.Name) }
