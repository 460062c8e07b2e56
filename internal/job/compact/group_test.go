package compact_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
)

// candidates makes files, oldest first. A negative size stands for a file that an earlier run merged.
func candidates(sizes ...int64) (files []compact.Candidate) {
	for i, size := range sizes {
		files = append(files, compact.Candidate{
			FileVersion: ledger.FileVersion{Path: ledger.Path(fmt.Sprint(i)), Size: max(size, -size)}, ModTime: time.Unix(int64(i), 0), MergedBefore: size < 0,
		})
	}
	return files
}

func sizesOf(merges [][]compact.Candidate) (all [][]int64) {
	for _, merge := range merges {
		var sizes []int64
		for _, f := range merge {
			sizes = append(sizes, f.Size)
		}
		all = append(all, sizes)
	}
	return all
}

func TestPack(t *testing.T) {
	for name, c := range map[string]struct {
		outputs int
		sizes   []int64
		want    [][]int64
	}{
		"one file":                          {0, []int64{1}, nil},
		"small files, in order":             {0, []int64{3, 1, 0, 2}, [][]int64{{3, 1, 0, 2}}},
		"half the target is not small":      {0, []int64{50, 49, 200, 1}, [][]int64{{49, 1}}},
		"up to the target":                  {0, []int64{40, 40, 20, 1, 49, 49, 5}, [][]int64{{40, 40, 20}, {1, 49, 49}}},
		"new files leave merged ones alone": {0, []int64{-10, 20, 20}, [][]int64{{20, 20}}},
		"one late file":                     {0, []int64{-10, 1}, nil},
		"peers are merged":                  {0, []int64{-40, -4, -5, -4}, [][]int64{{4, 5, 4}}},
		"and then what they outweigh":       {0, []int64{-20, -15, -16, 1}, [][]int64{{20, 15, 16, 1}}},
		"one output":                        {1, []int64{500, 1, 0}, [][]int64{{500, 1, 0}}},
		"even outputs":                      {3, []int64{5, 5, 5, 5, 5, 5}, [][]int64{{5, 5}, {5, 5}, {5, 5}}},
		"large files stay":                  {3, []int64{-500, -500, -500, 1, 1}, [][]int64{{500, 1, 1}}},
		"no output is empty":                {3, []int64{1, 1, 1, 900}, [][]int64{{1, 1}}},
		"few enough":                        {3, []int64{1, 1, 1}, nil},
	} {
		merges := compact.Group(candidates(c.sizes...), protocol.CompactJob{TargetSize: 100, Files: c.outputs})
		assert.Equal(t, c.want, sizesOf(merges), name)
	}
}

func TestPackKeepsKindsApartAndMergesBounded(t *testing.T) {
	files := candidates(1, 2, 3, 4, 5)
	files[1].Kind, files[3].Kind, files[4].Kind = "b", "b", "c"
	assert.Equal(t, [][]int64{{1, 3}, {2, 4}}, sizesOf(compact.Group(files, protocol.CompactJob{TargetSize: 100})))

	merges := compact.Group(candidates(make([]int64, 12_000)...), protocol.CompactJob{Files: 1})
	assert.Equal(t, []int{5000, 5000, 2000}, []int{len(merges[0]), len(merges[1]), len(merges[2])})
}

// night does what a run does, with merged files of a part of their inputs' size, and returns the bytes that it wrote.
func night(files []compact.Candidate, job protocol.CompactJob, shrink int64) (after []compact.Candidate, written int64) {
	for merges := compact.Group(files, job); merges != nil; merges = compact.Group(files, job) {
		for _, merge := range merges {
			merged := compact.Candidate{FileVersion: ledger.FileVersion{Path: merge[0].Path + "m"}, ModTime: merge[len(merge)-1].ModTime}
			for _, f := range merge {
				if f.Version == "" { // new, and so not compressed well yet
					f.Size /= shrink
				}
				merged.Size, merged.Version = merged.Size+f.Size, "merged"
			}
			files = append(slices.DeleteFunc(files, func(f compact.Candidate) bool { return slices.Contains(merge, f) }), merged)
			written += merged.Size
		}
	}
	for i := range files {
		files[i].MergedBefore = files[i].Version != ""
	}
	return files, written
}

func TestASecondRunDoesNothing(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes := make([]int64, 1+random.IntN(80))
		for i := range sizes {
			sizes[i] = random.Int64N(1<<random.IntN(12)) * []int64{1, 1, -1}[random.IntN(3)]
		}
		job := protocol.CompactJob{TargetSize: 1000, Files: random.IntN(4)}
		before := candidates(sizes...)
		for i := range before {
			before[i].Version = map[bool]string{true: "merged"}[before[i].MergedBefore]
		}
		after, _ := night(before, job, 1+random.Int64N(10))
		require.Empty(t, compact.Group(after, job), "seed %d", seed)
		if job.Files > 0 {
			require.Len(t, after, min(job.Files, len(sizes)), "seed %d", seed)
		}
	}
}

func TestAGrowingPartitionIsNotRewrittenEachNight(t *testing.T) {
	var files []compact.Candidate
	var total, written int64
	for day := range 365 {
		fresh := candidates(slices.Repeat([]int64{100}, 10)...)
		for i := range fresh {
			fresh[i].Path += ledger.Path(fmt.Sprint("-", day))
		}
		var tonight int64
		files, tonight = night(append(files, fresh...), protocol.CompactJob{TargetSize: 1 << 30}, 4)
		total, written = total+250, written+tonight
		require.LessOrEqual(t, len(files), 12)
	}
	assert.Less(t, written, 8*total, "each night's rewriting would come to 183 times")
}
