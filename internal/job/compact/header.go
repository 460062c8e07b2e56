package compact

import (
	"fmt"
	"maps"
	"slices"

	"github.com/millrace-io/millrace/internal/job/compact/merge"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// This file finds CSV and TSV files that seem to have a header which the job was not told of. A merge would turn all
// but the first of those headers into rows.

// suspectHeaders returns the files to leave, each with the reason. It judges a partition's files together, and those
// of each kind apart.
func suspectHeaders(files map[ledger.Path]sniffed) map[ledger.Path]error {
	var all []sniffed
	byKind := map[string][]sniffed{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if f := files[name]; f.traits.FirstLine != nil {
			all = append(all, f)
			byKind[f.Kind] = append(byKind[f.Kind], f)
		}
	}
	causes := map[ledger.Path]error{}
	for _, group := range slices.AppendSeq([][]sniffed{all}, maps.Values(byKind)) {
		header, count := sharedHeader(group)
		if header == nil {
			continue
		}
		cause := fmt.Errorf("%d files here start with the line %q: give --header-lines 1 if it is a header, "+
			"or --header-lines 0 if it is a row", count, header.Start)
		for _, f := range group {
			causes[f.Path] = cause
		}
	}
	return causes
}

// sharedHeader returns the first line of all files that have one, and their number. Since a header changes when a
// column is added, it also returns a line that only some share, unless that starts as a row does.
func sharedHeader(files []sniffed) (*merge.FirstLine, int) {
	counts := map[merge.FirstLine]int{}
	for _, f := range files {
		if line := *f.traits.FirstLine; line != (merge.FirstLine{}) {
			counts[line]++
		}
	}
	for _, f := range files {
		line := f.traits.FirstLine
		if counts[*line] > 1 && (len(counts) == 1 || !line.StartsWithNumber()) {
			return line, counts[*line]
		}
	}
	return nil, 0
}
