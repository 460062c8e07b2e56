//go:build record

package e2e

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/stretchr/testify/require"

	kit "github.com/millrace-io/millrace/internal/testkit"
	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
)

// compacts gives the table partitions of two small files each.
func (s *scenario) compacts(partitions, concurrency int) {
	s.scatter(partitions, 2)
	s.table.Compact = &pipeline.Compact{Concurrency: concurrency}
}

func (s *scenario) holdMerge(partition int) *hold {
	return s.hold("CompactPartition", fmt.Sprintf(`/hour=%d"`, partition))
}

// The first merge ends last, and one partition has a file that cannot be merged.
func recordConcurrentMerges(s *scenario) {
	s.compacts(6, 3)
	kit.Put(s, s.path("out/dt=20240520/hour=3/damaged.parquet"), 0, []byte("no Parquet"))
	first := s.holdMerge(0)
	wait := s.begin(starter.Compact)
	first.await()
	s.await("the last merge", func() bool { return len(s.lastRun().calls("Commit", "/hour=5/")) > 0 })
	first.release()
	wait()

	h := s.lastRun()
	require.True(s, h.overtaken("CompactPartition"))
	require.Contains(s, h.result(), "merged 12 files into 6; 1 left alone")
	s.save(h, s.tableHistory())
}

// An input goes after the merge has its receipt. To open that gap, a folder in the place of the merge's outcome makes
// the first attempt of Publish fail right after it has written the receipt.
func recordVoidedMerge(s *scenario) {
	s.compacts(2, 1)
	firstAttempt, secondAttempt := s.hold("Publish", "/hour=0/"), s.hold("Publish", "/hour=0/")
	wait := s.begin(starter.Compact)

	firstAttempt.await()
	var publish struct {
		Position struct{ Head int }
		Commits  []struct{ ID string }
	}
	require.NoError(s, json.Unmarshal([]byte(firstAttempt.input), &publish))
	receipt := fmt.Sprintf("out/_millrace/log/%012d", publish.Position.Head+1)
	outcome := receipt + "." + publish.Commits[0].ID
	require.NoError(s, os.Mkdir(s.path(outcome), 0o777))
	firstAttempt.release()

	secondAttempt.await()
	require.FileExists(s, s.path(receipt))
	s.remove("out/dt=20240520/hour=0/part-0.parquet")
	s.remove(outcome)
	secondAttempt.release()
	wait()

	require.Equal(s, []string{"void"}, s.lines(outcome))
	h, table := s.lastRun(), s.tableHistory()
	require.Len(s, h.calls("Commit", `"outcome":"lost"`), 1)
	require.Contains(s, h.result(), "merged 2 files into 1; 2 left for the next run")
	require.Len(s, table.calls("Publish", `"outrun":true`), 1)
	s.save(h, table)
}

func recordPausedCompaction(s *scenario) {
	s.compacts(4, 1)
	s.recordPause(starter.Compact, s.holdMerge(1), "paused; merged 4 files into 2")
}

func recordCancelledCompaction(s *scenario) {
	s.compacts(3, 1)
	s.recordCancel(starter.Compact, s.holdMerge(1))
}

// A compaction continues as new only between two plans, which have up to 100 merges each.
func recordCompactionContinues(s *scenario) {
	s.compacts(403, 2)
	s.recordContinueAsNew(starter.Compact, "CompactPartition", "merged 806 files into 403")
}
