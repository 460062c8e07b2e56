package format

import (
	"slices"

	"github.com/millrace-io/millrace/internal/base/fault"
	"github.com/millrace-io/millrace/internal/data/schema"
)

// The modes, which say what becomes of a bad record. They are named as in Spark.
const (
	Permissive    = "permissive"    // it becomes a row of nulls, with its text in the column _corrupt_record
	DropMalformed = "dropmalformed" // it is counted and left out
	FailFast      = "failfast"      // it fails its file, or stops its stream
)

// Options are the user's settings for reading files, or the records of a stream. They travel with a job and are stored
// with its table, so a new field must be left out of the JSON when it is not set.
type Options struct {
	// Format is read and written only by InputFormat and SetInput of protocol.Job, which know when it is left out.
	Format string `json:"format,omitempty"`

	Schema string      `json:"schema,omitempty"` // the text of an Avro schema, or DDL
	Mode   string      `json:"mode"`
	Epoch  schema.Unit `json:"epoch,omitempty"` // the unit of timestamps that are numbers

	Types       string    `json:"types,omitempty"`  // as [schema.ParseOverrides] takes them
	Rescue      bool      `json:"rescue,omitempty"` // see [Options.Rescues]
	RecordsPath string    `json:"path,omitempty"`   // where the rows are in each JSON value
	MaxBad      *BadLimit `json:"maxBad,omitempty"`

	Encoding        string   `json:"encoding,omitempty"`
	Delimiter       string   `json:"delimiter,omitempty"`
	Quote           string   `json:"quote,omitempty"`
	Header          *bool    `json:"header,omitempty"`
	Null            []string `json:"null,omitempty"`
	DateFormat      string   `json:"dateFormat,omitempty"`
	TimestampFormat string   `json:"timestampFormat,omitempty"`
	DecimalComma    *bool    `json:"decimalComma,omitempty"`
}

// The columns that Millrace adds to the rows of text formats.
const (
	CorruptColumn = "_corrupt_record" // the text of a bad record, in the permissive mode
	RescuedColumn = "_rescued"        // a JSON object of the values that fit no column, by their paths
)

// Rescues reports whether rows have a [RescuedColumn], so that a value which does not fit its column leaves the rest of its
// row alone. With a schema of the user's, fields that it lacks go there too.
func (o Options) Rescues() bool { return o.Rescue || o.Schema == "" }

// Given returns the flags of the options that are set, without their dashes.
func (o Options) Given() []string {
	var given []string
	for _, option := range []struct {
		flag  string
		isSet bool
	}{
		{"schema", o.Schema != ""},
		{"mode", o.Mode != ""},
		{"epoch-unit", o.Epoch != ""},
		{"types", o.Types != ""},
		{"rescue", o.Rescue},
		{"records", o.RecordsPath != ""},
		{"max-bad-records", o.MaxBad != nil},
		{"encoding", o.Encoding != ""},
		{"delimiter", o.Delimiter != ""},
		{"quote", o.Quote != ""},
		{"header", o.Header != nil},
		{"null", o.Null != nil},
		{"date-format", o.DateFormat != ""},
		{"timestamp-format", o.TimestampFormat != ""},
		{"decimal-comma", o.DecimalComma != nil},
	} {
		if option.isSet {
			given = append(given, option.flag)
		}
	}
	return given
}

// Only refuses all options but those that a format takes.
func (o Options) Only(formatName string, flags ...string) error {
	for _, flag := range o.Given() {
		if !slices.Contains(flags, flag) {
			return fault.Settingsf("the format %s takes no --%s: is --format right?", formatName, flag)
		}
	}
	return nil
}

// What a column can hold of a stream's record, besides its value.
const (
	TopicColumn     = "topic"
	PartitionColumn = "partition"
	OffsetColumn    = "offset"
	KeyColumn       = "key"
	TimeColumn      = "time"
)

// Column asks for one of those to be added to each row.
type Column struct {
	Name  string `json:"name"`
	Holds string `json:"holds"`
}
