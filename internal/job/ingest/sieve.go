package ingest

import (
	"fmt"
	"hash/maphash"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/millrace-io/millrace/internal/table/ledger"
)

// sieves holds, by a page's ID and its table's roots, the sorted hashes of its paths. A page never changes, so they never go stale. Without
// them a backfill would read all pages that it has written again for each batch of files. They take 20 MB at most.
var (
	sieves, _ = lru.New[string, []uint32](256) // the size is valid
	sieveSeed = maphash.MakeSeed()
)

// A hash that two paths share costs a page's reading, and nothing else.
func sift(name ledger.Path) uint32 { return uint32(maphash.String(sieveSeed, string(name))) }

// scanFor is [ledger.State.Scan] that may leave out the entries of all but some files.
func (l Ledger) scanFor(files []ledger.File, since int64, visit func(ledger.Entry)) error {
	wanted := make([]uint32, len(files))
	for i, f := range files {
		wanted[i] = sift(f.Path)
	}
	for _, ref := range l.Pages {
		key := fmt.Sprint(ref.ID, l.Roots)
		sieve, known := sieves.Get(key)
		if ref.Last <= since || known && !slices.ContainsFunc(wanted, func(h uint32) bool { _, has := slices.BinarySearch(sieve, h); return has }) {
			continue
		}
		sieve = nil
		err := ledger.State{Pages: []ledger.PageRef{ref}, Roots: l.Roots}.Scan(since, l.Read, func(e ledger.Entry) {
			sieve = append(sieve, sift(e.Path))
			visit(e)
		})
		if err != nil {
			return err
		}
		slices.Sort(sieve)
		sieves.Add(key, sieve)
	}
	return ledger.State{Recent: l.Recent, Roots: l.Roots}.Scan(since, nil, visit)
}
