package compact

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// maxInputs bounds a merge, and so its receipt and the time that its commit holds the table.
const maxInputs = 5000

// Candidate is a data file that is old enough to be merged.
type Candidate struct {
	ledger.FileVersion
	ModTime      time.Time
	Kind         string // only files of one kind are merged together
	MergedBefore bool   // an earlier run merged it
}

// IsSmall reports whether a job would merge a file of a size. Any two small files fit in one of the target size.
func IsSmall(size int64, job protocol.CompactJob) bool {
	return job.Files > 0 || size < job.TargetSize/2
}

// Group returns the merges for a partition's files, each with its inputs oldest first.
//
// A merged file can be far smaller than its inputs, so a run plans a partition again until nothing is left to do.
// The run after it then finds nothing either.
func Group(files []Candidate, job protocol.CompactJob) (merges [][]Candidate) {
	files = slices.DeleteFunc(slices.Clone(files), func(f Candidate) bool { return !IsSmall(f.Size, job) })
	slices.SortFunc(files, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), a.ModTime.Compare(b.ModTime), cmp.Compare(a.Path, b.Path))
	})
	for len(files) > 0 {
		n := 1
		for n < len(files) && files[n].Kind == files[0].Kind {
			n++
		}
		if job.Files > 0 {
			merges = append(merges, cutInto(files[:n], job.Files)...)
		} else {
			merges = append(merges, bySize(files[:n], job.TargetSize)...)
		}
		files = files[n:]
	}
	return merges
}

// bySize merges new files among themselves. What earlier runs made is taken in only once the files smaller than it
// outweigh it by half, so a growing partition's rows are rewritten a few times in all, not every night.
func bySize(files []Candidate, target int64) [][]Candidate {
	fresh := slices.DeleteFunc(slices.Clone(files), func(f Candidate) bool { return f.MergedBefore })
	if merges := cutAtSize(fresh, target); merges != nil {
		return merges
	}
	ascending := slices.SortedFunc(slices.Values(files), func(a, b Candidate) int { return cmp.Compare(a.Size, b.Size) })
	below := int64(0)  // the size of all files before this one
	limit := int64(-1) // the size of the largest file to take
	for i, f := range ascending {
		if i > 0 && 2*below >= 3*f.Size {
			limit = f.Size
		}
		below += f.Size
	}
	taken := slices.DeleteFunc(slices.Clone(files), func(f Candidate) bool { return f.Size > limit })
	return cutAtSize(taken, target)
}

// cutAtSize cuts files into stretches of at most the target size.
func cutAtSize(files []Candidate, target int64) (merges [][]Candidate) {
	for len(files) > 0 {
		n := 1
		size := files[0].Size
		for ; n < min(len(files), maxInputs) && size+files[n].Size <= target; n++ {
			size += files[n].Size
		}
		if n > 1 {
			merges = append(merges, files[:n])
		}
		files = files[n:]
	}
	return merges
}

// cutInto cuts files into a number of stretches of about one size. A stretch of one file stays as it is.
func cutInto(files []Candidate, outputs int) (merges [][]Candidate) {
	left := int64(0)
	for _, f := range files {
		left += f.Size + 1 // so that empty files are shared out too
	}
	for ; outputs > 0 && len(files) > outputs; outputs-- {
		n := 1
		size := files[0].Size + 1
		for ; n <= len(files)-outputs && size+(files[n].Size+1)/2 <= left/int64(outputs); n++ {
			size += files[n].Size + 1
		}
		merges = append(merges, cutAtSize(files[:n], size)...)
		files = files[n:]
		left -= size
	}
	return merges
}
