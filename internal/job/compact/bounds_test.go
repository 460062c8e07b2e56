package compact_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/job/compact"
	"github.com/millrace-io/millrace/internal/protocol"
	kit "github.com/millrace-io/millrace/internal/testkit"
)

func TestBoundsApplyAcrossTheLeadingTimeKeys(t *testing.T) {
	for _, c := range []struct{ from, to, inside, outside string }{
		{
			"2013010102", "2013010103", "dt=20130101/hour=02 dt=20130101/hour=3",
			"dt=20130101/hour=01 dt=20130101/hour=04 dt=20130101/hour=20 dt=20130102/hour=02 dt=20130101/hour=__HIVE_DEFAULT_PARTITION__",
		},
		{
			"2013-01-01 22", "2013-01-03T01", "dt=2013-01-01/HR=22/c=x dt=2013-01-02/HR=00/c=x dt=2013-01-03/HR=1/c=x",
			"dt=2013-01-01/HR=21/c=x dt=2013-01-03/HR=2/c=x",
		},
		{
			"2024-05-20", "20240520", "year=2024/month=5/day=20",
			"year=2024/month=5/day=2 year=2024/month=5/day=21 year=2024/month=12/day=20 year=2023/month=5/day=20",
		},
		{
			"20231231", "2024.01.01", "y=2023/m=12/d=31/h=00 y=2024/m=01/d=01/h=23",
			"y=2023/m=12/d=30/h=23 y=2023/m=01/d=31/h=00 y=2024/m=01/d=02/h=00",
		},
		{"202405", "202406", "year=2024/month=05 year=2024/month=06", "year=2024/month=04 year=2024/month=07 year=2025/month=05"},
		{"2024", "2024", "month=202401 month=202412", "month=202312 month=202501"},
		{"", "2024-02-29", "event_year=2024/eventMonth=2/day_of_month=29", "event_year=2024/eventMonth=3/day_of_month=1"},
		{"2024-05-20", "", "year=2024/month=2024-05/dt=2024-05-20", "year=2024/month=2024-05/dt=2024-05-19"},
		{"20240520", "", "year=2024/dt=20240520", "year=2024/dt=20240519"},
		{"2024-05-20T10:30", "", "dt=20240520/hour=10/minute=30 dt=20240520/hour=11/minute=0", "dt=20240520/hour=10/minute=29"},
		// A finer bound is exact where it falls between partitions.
		{"2024052000", "2024-05-21T23:59:59", "dt=20240520/shard=1 dt=20240521/shard=1", "dt=20240519/shard=1 dt=20240522/shard=1"},
		{"2024-02-01", "2024-02-29", "month=2024-02", "month=2024-01 month=2024-03"},
		{"2024052010", "", "dt=20240521", "dt=20240519"},
	} {
		require.NoError(t, compact.CheckBounds(c.from, c.to))
		plan, err := look(t, textTable(t, strings.Fields(c.inside+" "+c.outside)...), protocol.CompactJob{From: c.from, To: c.to})
		require.NoError(t, err)
		assert.ElementsMatch(t, strings.Fields(c.inside), partitionsOf(plan))
		assert.Empty(t, plan.Left)
	}
}

func TestABoundInsideAPartitionIsRefused(t *testing.T) {
	for _, c := range []struct{ from, to, partition, unit string }{
		{"2024052010", "", "dt=20240520", "day"},
		{"", "2024052010", "dt=20240520/shard=10", "day"},
		{"", "2024052010", "dt=20240520/region=eu/hour=10", "day"},
		{"", "2024052010", "dt=20240520/HIVE_UNION_SUBDIR_1", "day"},
		{"", "2024-05-20T10:00", "dt=20240520/hour=10", "hour"},
		{"", "2024-02-28", "year=2024/month=02", "month"},
		{"2024-05-20", "", "year=2024/month=05/day_of_week=3", "month"},
		{"2024-05-20", "", "year=2024/week_of_month=3", "year"},
		{"2024-05-20", "", "year=2024/day=140", "year"},
		{"2024-05-20", "", "year=2024/shop=202406", "year"},
	} {
		_, err := look(t, textTable(t, c.partition), protocol.CompactJob{From: c.from, To: c.to})
		require.ErrorContains(t, err, fmt.Sprintf("%s: it stands for a whole %s, and the bound %s", c.partition, c.unit, c.from+c.to))
		assert.True(t, fault.IsSettings(err))
	}
}

func TestTheLastBoundIsRefusedBeforeTheFirstPageIsMerged(t *testing.T) {
	partitions := []string{"dt=20240521/shard=1"}
	for i := range 150 {
		partitions = append(partitions, fmt.Sprint("dt=20240520/shard=", i))
	}
	table, in := planInput(t, textTable(t, partitions...))
	in.Job.To = "2024052110"
	_, err := compact.Plan(t.Context(), table, in, "run-0")
	require.ErrorContains(t, err, "cannot be applied exactly")
}

func TestStraysUnderABoundAreNamed(t *testing.T) {
	root := textTable(t, "dt=20240520", "dt=20240520/hour=10", "dt=20240520/hour=24", "dt=20240520/hour=old")
	plan, err := look(t, root, protocol.CompactJob{From: "2024052005"})
	require.NoError(t, err)
	assert.Equal(t, []string{"dt=20240520/hour=10"}, partitionsOf(plan))
	assert.Equal(t, []string{"dt=20240520/hour=24", "dt=20240520/hour=old", "dt=20240520"}, pathsOf(plan.Left))
}

func TestBoundsThatAreOnlyPartlyATimeAreRefused(t *testing.T) {
	for _, bound := range []string{"2024-05-20T25", "2024-05-20_eu", "2024-05-20T10:00+02:00", "2024-05-20 10:00:00-0700"} {
		assert.ErrorContains(t, compact.CheckBounds("", bound), bound)
	}
	assert.ErrorContains(t, compact.CheckBounds("2024052011", "2024-05-20T10"), "lies after")
	assert.NoError(t, compact.CheckBounds("2024052011", "2024-05-20"))
}

func TestWhereTakesNoMoreThanItNames(t *testing.T) {
	root := textTable(t, "dt=2024-05-20_eu/hour=10", "dt=2024-05-20_us/hour=10")
	for value, want := range map[string]int{"20240520": 2, "2024-05": 2, "2024-05-20_eu": 1, "2024052010": 0} {
		assert.Len(t, planned(t, root, protocol.CompactJob{Where: []string{"dt=" + value}}), want, value)
	}
}

func TestAWhereThatMatchesNothingIsNamed(t *testing.T) {
	var partitions []string
	for i := range 150 { // more than a page
		partitions = append(partitions, fmt.Sprintf("a=%03d/b=1", i))
	}
	root := textTable(t, append(partitions, "a=149/b=2")...)
	kit.Put(t, filepath.Join(root, "a=000/b=3/_SUCCESS"), 0, nil)
	table, in := planInput(t, root)
	in.Job.Where = []string{"B=01", "b=2", "b=3", "b=4"}
	var result protocol.CompactResult
	for page := 0; !in.Scan.Done; page++ {
		plan, err := compact.Plan(t.Context(), table, in, fmt.Sprint("run-", page))
		require.NoError(t, err)
		result.Include(plan.Found)
		in.Scan = plan.Scan
	}
	assert.Equal(t, []string{"b=3", "b=4"}, result.Unmatched)
	assert.Contains(t, result.Line(), "--where b=4 matches no partition")
}
