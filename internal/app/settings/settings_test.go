package settings_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace-io/millrace/internal/app/runs"
	"github.com/millrace-io/millrace/internal/app/settings"
	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/protocol"
	"github.com/millrace-io/millrace/internal/table/ledger"
	"github.com/millrace-io/millrace/pipeline"
)

func table(location string, in pipeline.Ingest) pipeline.Table {
	if in.Source == "" {
		in.Source = "/no/landing"
	}
	return pipeline.Table{Location: location, Ingest: &in}
}

func TestDefaults(t *testing.T) {
	all, err := runs.Schedules(t.Context(), []pipeline.Table{table("/no/my table", pipeline.Ingest{})})
	require.NoError(t, err)
	require.Len(t, all, 1)
	assert.Equal(t, runs.Timing{Every: time.Minute}, all[0].Timing)
	assert.Equal(t, protocol.IngestInput{Format: 1, Job: protocol.Job{
		Table: protocol.Table{Name: "my_table", Location: "/no/my table"}, Source: ledger.Source{ID: "default", Root: "/no/landing"},
		PartitionBy: []string{}, MinAge: time.Minute, Concurrency: 4, MaxAttempts: 3, StopAfter: 20,
		DeadLetter: "/no/my table/_millrace/dead-letter", FileSize: 128 << 20, Memory: 512 << 20,
	}}, all[0].Input)
}

func TestCronZones(t *testing.T) {
	berlin := table("/no/a", pipeline.Ingest{Cron: "0 3 * * 7"})
	tokyo := table("/no/b", pipeline.Ingest{Cron: "CRON_TZ=Asia/Tokyo @daily"})
	berlin.Timezone = "Europe/Berlin"
	tokyo.Timezone = "Europe/Berlin"
	all, err := runs.Schedules(t.Context(), []pipeline.Table{berlin, tokyo})
	require.NoError(t, err)
	assert.Equal(t, []string{"0 3 * * 7", "Europe/Berlin", "@daily", "Asia/Tokyo"}, []string{all[0].Cron, all[0].Zone, all[1].Cron, all[1].Zone})
}

func TestMistakes(t *testing.T) {
	for want, in := range map[string]pipeline.Ingest{
		"cannot be a name":            {SourceID: "a/b"},
		"is not a pattern":            {Include: pipeline.List{"[a"}},
		`format "orc"`:                {Format: "orc"},
		`order "size"`:                {Order: "size"},
		"cannot be negative":          {MaxFiles: -1},
		"between 1 and 32":            {Concurrency: 33},
		"at least 1KB":                {FileSize: 128},
		"at least 128MB":              {Concurrency: 8, Memory: 64 << 20},
		"lies in the table":           {Source: "/no/t/in"},
		"lies in the dead-letter":     {DeadLetter: "/no/landing"},
		"readers would trip":          {DeadLetter: "/no/t/dead"},
		"for Millrace's own files":    {DeadLetter: "/no/t/_millrace/staging"},
		"would delete the only copy":  {DeadLetterMove: true},
		"ftp:// locations are not":    {Source: "ftp://bucket"},
		"need a date-pattern":         {Source: "in", LookBack: 1},
		"the month is MM":             {Source: "in", DatePattern: "yyyy/mm/dd"},
		"whole number of seconds":     {Every: pipeline.Duration(time.Millisecond)},
		"not both":                    {Every: pipeline.DefaultEvery, Cron: "* * * * *"},
		"is not an expression":        {Cron: "61 * * * *"},
		`unknown time zone "Nowhere"`: {Cron: "CRON_TZ=Nowhere * * * * *"},
		"needs the new column's name": {SourceColumn: "--dry-run"},
	} {
		_, err := runs.Schedules(t.Context(), []pipeline.Table{table("/no/t", in)})
		assert.ErrorContains(t, err, want)
		assert.True(t, fault.IsSettings(err))
	}
	for want, other := range map[string]string{"two tables have this name": "/no/other/t", "overlaps": "/no/t/sub"} {
		_, err := runs.Schedules(t.Context(), []pipeline.Table{table("/no/t", pipeline.Ingest{}), table(other, pipeline.Ingest{})})
		assert.ErrorContains(t, err, want)
	}
}

func TestCompactDefaults(t *testing.T) {
	all, err := runs.Schedules(t.Context(), []pipeline.Table{{Location: "Logs.Clicks", Compact: &pipeline.Compact{
		Warehouse: "/no/warehouse", Where: pipeline.List{"dt=1, hour=2", "city=Bonn,Rhein"}, SortBy: pipeline.List{"a b, ts DESC", "c:asc"},
	}}})
	require.NoError(t, err)
	require.Len(t, all, 1)
	assert.Equal(t, runs.Timing{Cron: "0 3 * * *", Zone: "UTC"}, all[0].Timing)
	assert.Equal(t, protocol.CompactInput{Format: 1, Job: protocol.CompactJob{
		Table: protocol.Table{Name: "logs.clicks", Location: "/no/warehouse/logs.db/clicks"}, Format: "parquet",
		Where:      []string{"dt=1", "hour=2", "city=Bonn,Rhein"},
		SortBy:     []protocol.SortTerm{{Column: "a b"}, {Column: "ts", Descending: true}, {Column: "c"}},
		TargetSize: 256 << 20, MinAge: 10 * time.Minute, Concurrency: 2, Memory: 512 << 20,
	}}, all[0].Input)
}

func TestHeaderLinesOfZeroDifferFromNone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "millrace.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`tables:
  -
  - {location: /no/a, compact: &none {format: text, header_lines: 0}}
  - {location: /no/b, compact: {format: text}}
  - {location: /no/c, compact: {<<: *none, header_lines: 2}}
  - {location: /no/d, compact: {<<: *none, format: parquet}}
`), 0o666))
	loaded, err := pipeline.Load(file)
	require.NoError(t, err)
	require.Len(t, loaded.Tables, 4)
	for i, want := range []protocol.CompactJob{{NoHeader: true}, {}, {HeaderLines: 2}, {NoHeader: true}} {
		job, err := settings.CompactJob(t.Context(), loaded.Tables[i])
		require.NoError(t, err)
		assert.Equal(t, want, protocol.CompactJob{HeaderLines: job.HeaderLines, NoHeader: job.NoHeader})
	}

	require.NoError(t, os.WriteFile(file, []byte("tables: [{location: t, compact: {header_lines: -1}}]"), 0o666))
	_, err = pipeline.Load(file)
	assert.ErrorContains(t, err, "header_lines cannot be negative")
}

func TestCompactMistakes(t *testing.T) {
	for want, in := range map[string]pipeline.Compact{
		"it must be db.table":           {Warehouse: "/no"},
		`"2024-02-30" is not a date`:    {From: "2024-02-30"},
		`"05/06/2024" is not a date`:    {To: "05/06/2024"},
		"lies after":                    {From: "20240521", To: "2024-05-20"},
		"from or last-days":             {From: "20240521", LastDays: 1},
		"target-size or files":          {TargetSize: 1 << 20, Files: 1},
		"at least 1KB":                  {TargetSize: 256},
		"cannot be negative":            {Files: -1},
		"not a term such as hour=10":    {Where: pipeline.List{"hour>=10"}},
		"is not a list":                 {SortBy: pipeline.List{"a,,b"}},
		"sort-by needs Parquet":         {Format: "text", SortBy: pipeline.List{"a"}},
		"header-lines needs the format": {HeaderLines: 1},
		`format "orc"`:                  {Format: "orc"},
		"for text it can be bzip2":      {Format: "text", Compression: "brotli"},
		"at least 16MB":                 {Memory: 1 << 20},
		"every or cron":                 {Every: pipeline.DefaultEvery, Cron: "@daily"},
	} {
		_, err := runs.Schedules(t.Context(), []pipeline.Table{{Location: "/no/t", Compact: &in}})
		assert.ErrorContains(t, err, want)
		assert.True(t, fault.IsSettings(err))
	}
	_, err := runs.Schedules(t.Context(), []pipeline.Table{{Location: "/no/t"}})
	assert.ErrorContains(t, err, "no ingest, stream or compact")
}
