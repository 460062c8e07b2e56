package discover

import (
	"hash/maphash"

	"github.com/millrace-io/millrace/internal/ledger"
	"github.com/millrace-io/millrace/internal/location"
)

// Index is what a table's ledger says of one source's files. It holds hashes and no names, so that a million files take
// tens of megabytes. A path's has 128 bits, and the seeds are new each time.
type Index struct {
	seeds   [2]maphash.Seed
	marks   map[key]mark
	twins   map[key]twin
	sources []string
}

type key [2]uint64

// mark is a hash of a file's size and version, with its status in the lowest bits.
type mark uint64

const (
	consumed mark = 1 + iota
	dead
	statusBits mark = 3
)

// twin is a file that was consumed from another source, which overlaps this one.
type twin struct {
	version mark
	source  int
}

func (x *Index) keyOf(name ledger.Path) key {
	return key{maphash.String(x.seeds[0], string(name)), maphash.String(x.seeds[1], string(name))}
}

func (x *Index) versionOf(f ledger.File) mark {
	return mark(maphash.String(x.seeds[0], f.Version)^maphash.Comparable(x.seeds[1], f.Size)) &^ statusBits
}

// ReadIndex reads all of a ledger.
func ReadIndex(source ledger.Source, state ledger.State, pages ledger.PageReader) (*Index, error) {
	x := &Index{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, marks: map[key]mark{}, twins: map[key]twin{}}
	overlapping := map[string]int{}
	for i, s := range state.Sources {
		if x.sources = append(x.sources, s.ID); s.ID != source.ID && location.Overlap(s.Root, source.Root) {
			overlapping[s.ID] = i
		}
	}
	return x, state.Scan(0, pages, func(e ledger.Entry) {
		switch i, overlaps := overlapping[e.Source]; {
		case overlaps && e.Status == ledger.Consumed:
			if name, inside := location.Within(source.Root, location.Join(state.Sources[i].Root, string(e.Path))); inside {
				x.twins[x.keyOf(ledger.Path(name))] = twin{x.versionOf(e.File), i}
			}
		case e.Source != source.ID:
		case e.Status == ledger.Consumed:
			x.marks[x.keyOf(e.Path)] = x.versionOf(e.File) | consumed
		case e.Status == ledger.Dead:
			x.marks[x.keyOf(e.Path)] = x.versionOf(e.File) | dead
		default:
			delete(x.marks, x.keyOf(e.Path))
		}
	})
}

// lookUp returns the status of a file's entry, or 0, and whether the entry is of another version.
func (x *Index) lookUp(f ledger.File) (status mark, changed bool) {
	m := x.marks[x.keyOf(f.Path)]
	return m & statusBits, m&^statusBits != x.versionOf(f)
}

// twinOf returns another source that consumed a file just as it is now, if one did.
func (x *Index) twinOf(f ledger.File) string {
	if t, found := x.twins[x.keyOf(f.Path)]; found && t.version == x.versionOf(f) {
		return x.sources[t.source]
	}
	return ""
}
