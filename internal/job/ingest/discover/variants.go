package discover

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/millrace-io/millrace/internal/format/compression"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// Files whose paths differ only in a compression's ending, such as a.json and a.json.zst, are variants of each other. They
// most likely hold the same rows, so a job takes only one, unless an --include names the other's ending. Plain and gzipped
// variants are the exception: tables exist that rely on both being taken.

const variantReason = "as another compression of a file that is loaded"

// splitEnding parts a path from its compression's ending, which may be empty.
func splitEnding(name ledger.Path) (stem ledger.Path, ending string) {
	stem = ledger.Path(compression.TrimEnding(string(name)))
	return stem, string(name[len(stem):])
}

func isPlainOrGzip(ending string) bool {
	return ending == "" || strings.EqualFold(ending, ".gz") || strings.EqualFold(ending, ".gzip")
}

// ConsumedVariant returns the consumed file for whose sake a job passes over another, or "" if there is none.
func (x *Index) ConsumedVariant(job protocol.Job, name ledger.Path) ledger.Path {
	if path.Ext(string(name)) == "" { // no --include could name its ending, and so take it after all
		return ""
	}
	stem, ending := splitEnding(name)
	for _, other := range x.endings {
		if other == ending || isPlainOrGzip(ending) && isPlainOrGzip(other) {
			continue
		}
		variant := stem + ledger.Path(other)
		if x.wasConsumed(variant) && !includesByEnding(job, string(name)) {
			return variant
		}
	}
	return ""
}

// noteEnding records that a consumed file ends as it does.
func (x *Index) noteEnding(name ledger.Path) {
	_, ending := splitEnding(name)
	at, known := slices.BinarySearch(x.endings, ending)
	if !known {
		x.endings = slices.Insert(x.endings, at, strings.Clone(ending))
	}
}

// wasConsumed reports whether this source, or one that overlaps it, has consumed a file at a path.
func (x *Index) wasConsumed(name ledger.Path) bool {
	key := x.keyOf(name)
	return x.marks[key]&statusBits == consumed || len(x.twins[key]) > 0
}

// passedVariants counts the variants that a job passes over, and names the first by path.
type passedVariants struct {
	count          int
	example, taken ledger.Path
}

func (p *passedVariants) add(name, taken ledger.Path) {
	p.count++
	if p.count == 1 || name < p.example {
		p.example = name
		p.taken = taken
	}
}

func (p *passedVariants) report(census *protocol.Census) {
	if p.count == 0 {
		return
	}
	glob := "*" + ledger.Escape(path.Ext(string(p.example)))
	remedy := fmt.Sprintf("if its rows are not those of %s, %s", protocol.Label(path.Base(string(p.taken))), includeRemedy(glob))
	census.Ignore(protocol.Ignored{Reason: variantReason, Count: p.count, Example: p.example, Remedy: remedy})
}

// dropWaitingVariants leaves one of the variants that wait together. Once that is consumed, the ledger keeps the others out.
func (s *Classifier) dropWaitingVariants() {
	chosen := s.chooseVariants()
	isPassedOver := func(f Found) bool {
		stem, ending := splitEnding(f.Path)
		taken := chosen[stem]
		if isPlainOrGzip(ending) || taken == f.Path || includesByEnding(s.Job, string(f.Path)) {
			return false
		}
		s.variants.add(f.Path, taken)
		return true
	}
	s.pending = slices.DeleteFunc(s.pending, isPassedOver)
	s.Young = slices.DeleteFunc(s.Young, isPassedOver)
}

// chooseVariants returns, by stem, a waiting file that is taken in any case, or else the first by path.
func (s *Classifier) chooseVariants() map[ledger.Path]ledger.Path {
	chosen := map[ledger.Path]ledger.Path{}
	for f := range s.waiting {
		stem, ending := splitEnding(f.Path)
		if !isPlainOrGzip(ending) && (chosen[stem] == "" || f.Path < chosen[stem]) {
			chosen[stem] = f.Path
		}
	}
	for f := range s.waiting {
		stem, ending := splitEnding(f.Path)
		if chosen[stem] != "" && (isPlainOrGzip(ending) || includesByEnding(s.Job, string(f.Path))) {
			chosen[stem] = f.Path
		}
	}
	return chosen
}

// waiting yields the pending files and the young ones.
func (s *Classifier) waiting(yield func(Found) bool) {
	for _, files := range [][]Found{s.pending, s.Young} {
		for _, f := range files {
			if !yield(f) {
				return
			}
		}
	}
}
