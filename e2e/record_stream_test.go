//go:build record

package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/pipeline"
	"github.com/millrace-io/millrace/starter"
)

// streams gives the table the source "lines", whose splits have two records each.
func (s *scenario) streams(settings pipeline.Stream, records ...string) {
	s.write("log", strings.Join(records, "\n")+"\n")
	settings.Source = "lines"
	s.table.Stream = &settings
}

func numberedRecords(n int) []string {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprintf(`{"seq": %d}`, i)
	}
	return records
}

// holdSplit holds the split that starts at a record.
func (s *scenario) holdSplit(first int) *hold {
	return s.hold("ReadSplit", fmt.Sprintf(`"splits":["%d `, first))
}

// Two batches have four splits each, of which the very first ends last.
func recordSeveralSplits(s *scenario) {
	s.streams(pipeline.Stream{Schema: "seq BIGINT", MaxRows: 8, Concurrency: 2}, numberedRecords(16)...)
	first := s.holdSplit(0)
	wait := s.begin(starter.Stream)
	first.await()
	s.await("the batch's last split", func() bool { return len(s.lastRun().calls("ReadSplit")) == 4 })
	first.release()
	wait()

	h := s.lastRun()
	require.Len(s, h.calls("ReadSplit"), 8)
	require.True(s, h.overtaken("ReadSplit"))
	require.Contains(s, h.result(), "took 16 rows in 2 commits")
	s.save(h)
}

func recordSplitsThatAddFields(s *scenario) {
	s.streams(pipeline.Stream{Options: map[string]any{"arrow": true}, Concurrency: 2},
		"0 seq", "1 a seq", "2 seq b", "3 seq", "4 seq", "5 seq")
	h := s.run(starter.Stream)
	require.Len(s, h.calls("ReadSplit"), 6, "each split is read again")
	require.Contains(s, h.result(), "took 6 rows in 1 commit")
	s.save(h)
}

// The first run narrows its batches down to a bad record, the second stops there at once, and the third passes it.
func recordStoppedStream(s *scenario) {
	records := numberedRecords(8)
	records[5] = `{"seq": "x"}`
	s.streams(pipeline.Stream{Schema: "seq BIGINT", Mode: "failfast", MaxRows: 8, Concurrency: 2}, records...)

	narrowed := s.run(starter.Stream)
	require.Contains(s, narrowed.failure(), "stopped at the record log/0/5")
	require.Len(s, narrowed.calls("Commit", `"stopped":`), 1)
	s.holdsOnce(5)

	again := s.run(starter.Stream)
	require.Equal(s, narrowed.failure(), again.failure())
	require.Empty(s, again.calls("Commit"))

	require.NoError(s, starter.Skip(s.Context(), s.client, s.name, "log/0/5"))
	passed := s.run(starter.Stream)
	require.Contains(s, passed.result(), "took 2 rows in 1 commit; 1 record skipped")
	s.save(narrowed, again, passed, s.tableHistory())
}

func recordStreamGap(s *scenario) {
	s.streams(pipeline.Stream{Schema: "seq BIGINT"}, numberedRecords(4)...)
	s.write("floor", "2")
	h := s.run(starter.Stream)
	require.Contains(s, h.failure(), "no longer has records")
	require.Len(s, h.calls("Commit", `"stopped":`), 1)
	s.save(h)
}

func recordPausedStream(s *scenario) {
	s.streams(pipeline.Stream{Schema: "seq BIGINT", MaxRows: 2}, numberedRecords(6)...)
	s.recordPause(starter.Stream, s.holdSplit(2), "paused; took 4 rows in 2 commits")
}

func recordCancelledStream(s *scenario) {
	s.streams(pipeline.Stream{Schema: "seq BIGINT", MaxRows: 4, Concurrency: 2}, numberedRecords(12)...)
	s.recordCancel(starter.Stream, s.holdSplit(4))
}

func recordStreamContinues(s *scenario) {
	s.streams(pipeline.Stream{Schema: "seq BIGINT", MaxRows: 1}, numberedRecords(88)...)
	s.recordContinueAsNew(starter.Stream, "ReadSplit", "took 88 rows in 88 commits")
}
