package format

import (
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
