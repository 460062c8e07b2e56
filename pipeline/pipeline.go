// Package pipeline holds Millrace's settings, as a settings file and the command line spell them, and the hooks by
// which a program adds logic of its own.
//
// A zero value means the default. docs/settings.md describes each setting.
package pipeline

import "time"

// Settings is a settings file.
type Settings struct {
	Tables []Table `yaml:"tables"`

	// Group names the schedules that this file owns, where several files share a namespace.
	Group string `yaml:"group"`

	// Where Temporal is. A flag of the same name wins.
	StateDir  string `yaml:"state_dir"`
	Address   string `yaml:"address"`
	Namespace string `yaml:"namespace"`
	IP        string `yaml:"ip"`
	Port      *int   `yaml:"port"`
	UIPort    *int   `yaml:"ui_port"`

	MetricsPort *int     `yaml:"metrics_port"`
	Drain       Duration `yaml:"drain"`

	// AllowedHosts are host names that the Web UI and the metrics port answer for, besides their own addresses.
	AllowedHosts List `yaml:"allowed_hosts"`
}

// Table is one table, what feeds it and how it is kept tidy.
type Table struct {
	Name        string   `yaml:"name"`
	Location    string   `yaml:"location"`
	PartitionBy List     `yaml:"partition_by"`
	Timezone    string   `yaml:"timezone"`
	OnCommit    List     `yaml:"on_commit"`
	Ingest      *Ingest  `yaml:"ingest"`
	Compact     *Compact `yaml:"compact"`

	// SingleWriter accepts a store that has no create-if-absent. docs/stores.md says what is then not guarded.
	SingleWriter bool `yaml:"single_writer"`

	Stream *Stream `yaml:"stream"`

	// Encodings is "auto", or "classic" for files that Spark 2 and Hive 2 read.
	Encodings string `yaml:"encodings"`

	// OnMissing says what a run does if the table's folder has gone: "restart", the default, or "stop".
	OnMissing string `yaml:"on_missing"`
}

// Ingest takes the files of a folder into a table.
type Ingest struct {
	Source      string `yaml:"source"`
	SourceID    string `yaml:"source_id"`
	SourceMoved bool   `yaml:"source_moved"`

	// When a schedule runs it: one of the two, or else every minute.
	Every Duration `yaml:"every"`
	Cron  string   `yaml:"cron"`

	Format   string    `yaml:"format"`
	Include  List      `yaml:"include"`
	Exclude  List      `yaml:"exclude"`
	MinAge   *Duration `yaml:"min_age"` // nil for the default, since 0 takes every file at once
	Order    string    `yaml:"order"`
	MaxFiles int       `yaml:"max_files"`

	// With a pattern such as yyyy/MM/dd, a run lists the folders within the look-back, and all only once a full sweep is due.
	DatePattern string   `yaml:"date_pattern"`
	LookBack    Duration `yaml:"look_back"`
	FullSweep   Duration `yaml:"full_sweep"`

	Concurrency    int    `yaml:"concurrency"`
	MaxAttempts    int    `yaml:"max_attempts"`
	StopAfter      int    `yaml:"stop_after"`
	DeadLetter     string `yaml:"dead_letter"`
	DeadLetterMove bool   `yaml:"dead_letter_move"`

	FileSize     Size   `yaml:"file_size"`
	Memory       Size   `yaml:"memory"`
	Pack         bool   `yaml:"pack"`
	Widen        bool   `yaml:"widen"`
	SourceColumn string `yaml:"source_column"`
	Transform    List   `yaml:"transform"`
	Handler      string `yaml:"handler"`

	// For the format jsonl, as in a [Stream].
	Schema    string `yaml:"schema"`
	Mode      string `yaml:"mode"`
	EpochUnit string `yaml:"epoch_unit"`

	// The limits that only files have, and the others.
	MaxBlockSize        Size `yaml:"max_block_size"`
	MaxDecompressedSize Size `yaml:"max_decompressed_size"`
	MaxExpansion        int  `yaml:"max_expansion"`
	MaxWindowSize       Size `yaml:"max_window_size"`
	Limits              `yaml:",inline"`
}

// Stream takes the records of a registered source into a table. Package source says how to write one.
type Stream struct {
	Source   string         `yaml:"source"`
	SourceID string         `yaml:"source_id"`
	Options  map[string]any `yaml:"options"`

	// When a schedule runs it: one of the two, or else every ten seconds.
	Every Duration `yaml:"every"`
	Cron  string   `yaml:"cron"`

	Schema    string `yaml:"schema"` // an .avsc file or its text, or DDL such as "id BIGINT, tags ARRAY<STRING>"
	Mode      string `yaml:"mode"`
	EpochUnit string `yaml:"epoch_unit"`
	Columns   List   `yaml:"columns"`

	MaxRows     int  `yaml:"max_rows"`
	Concurrency int  `yaml:"concurrency"`
	FileSize    Size `yaml:"file_size"`
	Memory      Size `yaml:"memory"`
	Widen       bool `yaml:"widen"`
	Transform   List `yaml:"transform"`

	Limits `yaml:",inline"`
}

// The defaults of a stream, where they are not an ingest's.
const (
	DefaultStreamEvery = Duration(10 * time.Second)
	DefaultMaxRows     = 1_000_000
)

// Compact merges a table's small files.
type Compact struct {
	Warehouse string `yaml:"warehouse"` // makes the table's location a name, db.table

	// When a schedule runs it: one of the two, or else every night.
	Every Duration `yaml:"every"`
	Cron  string   `yaml:"cron"`

	From     string    `yaml:"from"`
	To       string    `yaml:"to"`
	LastDays int       `yaml:"last_days"`
	Where    List      `yaml:"where"`
	MinAge   *Duration `yaml:"min_age"` // nil for the default, since 0 takes every file at once

	Format      string `yaml:"format"`
	HeaderLines int    `yaml:"header_lines"` // -1 for none, which a settings file spells 0
	TargetSize  Size   `yaml:"target_size"`
	Files       int    `yaml:"files"`
	SortBy      List   `yaml:"sort_by"`
	Compression string `yaml:"compression"`

	Concurrency int  `yaml:"concurrency"`
	Memory      Size `yaml:"memory"`
}

// The defaults of a compaction. Its memory is [DefaultMemory].
const (
	DefaultCompactCron   = "0 3 * * *"
	DefaultCompactMinAge = Duration(10 * time.Minute)
	DefaultTargetSize    = Size(256 << 20)
)

// The defaults of an ingest.
const (
	DefaultEvery       = Duration(time.Minute)
	DefaultMinAge      = Duration(time.Minute)
	DefaultLookBack    = Duration(48 * time.Hour)
	DefaultFullSweep   = Duration(time.Hour)
	DefaultMaxAttempts = 3
	DefaultStopAfter   = 20
	DefaultFileSize    = Size(128 << 20)
	DefaultMemory      = Size(512 << 20)
)
